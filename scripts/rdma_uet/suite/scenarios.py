# SPDX-License-Identifier: GPL-2.0-or-later
"""Scenarios: scripts in tests/guest that run on every node of a fabric and report many cases.

A scenario has one line `# fabric: OPTIONS`, or several lines `# fabric LABEL: OPTIONS`, and is
run once for each. As in TAP, it prints `ok NAME`, `not ok NAME` or `ok NAME # SKIP REASON`, each
after that case's diagnostics. A diagnostic `# retry: REASON` says that the case had to start again.
A scenario must run to its last line, after which the copy that the nodes run prints a marker.

A file `reruns.toml` runs scenarios again on other fabrics; tests/guest/README.md describes it.
"""

import dataclasses
import re
import shlex
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from rdma_uet.build.sources import Snapshot
from rdma_uet.fabric import config, launch
from rdma_uet.program import CHECKOUT, Error
from rdma_uet.suite import requests
from rdma_uet.suite.report import Report, Step

_FOLDER = "tests/guest"
_INTERPRETERS = {".sh": "bash", ".py": "python3"}
_HEADER = re.compile(r"^# fabric(?: (\S+))?:(.*)$", re.MULTILINE)
_USES_HELPERS = re.compile(r"^(\. lib/scenario\.sh|(from|import) scenario\b)", re.MULTILINE)
_RESULT = re.compile(r"(ok|not ok) (\S.*?)(?: # SKIP\b(.*))?")
_RETRY = re.compile(r"\[\d+\] # retry: (.*)")
_DONE = "# done testing"
_ENDINGS = {
    ".sh": f"\nstatus=$?; printf '\\n{_DONE}\\n'; exit $status\n",
    ".py": f"\nprint('\\n{_DONE}', flush=True)\n",
}
_DEFAULT_TIMEOUT = "--timeout=600"
_LINES_SHOWN = 60


@dataclasses.dataclass(frozen=True)
class _Run:
    """One boot for a scenario."""

    path: Path
    options: tuple[str, ...]
    full: bool
    # The cases, or groups of them, that do not apply to this fabric, each with the reason.
    left_out: Mapping[str, str] = dataclasses.field(default_factory=dict)


def steps(*more: str) -> list[Step]:
    """A step named guest/NAME, or guest/NAME/LABEL, for each run of each scenario.

    NAME is that of the scenario's file. Its folder only sorts it by subject.
    `more` are launcher options that follow each scenario's own.
    """
    runs = dict(_own_runs())
    runs |= dict(_reruns(runs))
    return [Step(name, partial(_run, name, run, more)) for name, run in runs.items()]


def _own_runs() -> Iterator[tuple[str, _Run]]:
    for path in sorted((CHECKOUT / _FOLDER).rglob("*"), key=lambda x: x.name):
        if path.suffix in _INTERPRETERS:
            headers = _HEADER.findall(text := path.read_text())
            if not headers and _USES_HELPERS.search(text):
                raise Error(f"{path} has no '# fabric:' line")
            for label, options in headers:
                name = f"guest/{path.stem}/{label}".rstrip("/")
                yield name, _Run(path, (_DEFAULT_TIMEOUT, *shlex.split(options)), is_long(name))


def _reruns(runs: Mapping[str, _Run]) -> Iterator[tuple[str, _Run]]:
    for path in sorted((CHECKOUT / _FOLDER).glob("*/reruns.toml")):
        for label, rerun in tomllib.loads(path.read_text()).items():
            if not (first := runs.get(f"guest/{rerun['step']}")):
                raise Error(f"{path}: there is no step guest/{rerun['step']}")
            options = (*first.options, *shlex.split(rerun["options"]))
            again = dataclasses.replace(first, options=options, left_out=rerun.get("skip", {}))
            yield f"guest/{path.parent.name}/{label}", again


def is_long(step: str) -> bool:
    """Whether a step is named `full`, `full-NAME` or `full_NAME`, and so left out by default."""
    return bool(re.search(r"/full([-_][^/]+)?$", step))


@dataclasses.dataclass(frozen=True)
class _Result:
    """One node's report of one case, and the output that preceded it."""

    passed: bool
    skip_reason: str | None
    output: list[str]

    def retries(self) -> list[str]:
        """The reason for each retry."""
        return [retry[1] for line in self.output if (retry := _RETRY.fullmatch(line))]


class Cases:
    """Merges the nodes' reports. A case passes only if every node reports that it did."""

    def __init__(self, step: str, nodes: int, report: Report) -> None:
        self._step = step
        self._report = report
        # For each case, and for each node, the reports that wait for those of the other nodes.
        self._pending: dict[str, list[list[_Result]]] = {}
        self._output: list[list[str]] = [[] for _ in range(nodes)]
        self._unfinished = set(range(nodes))

    def on_line(self, rank: int, _stream: str, data: bytes) -> None:
        """A sink for the launcher."""
        line = data.decode(errors="replace")
        if line == _DONE:
            self._unfinished.discard(rank)
        elif line:
            self._output[rank].append(f"[{rank}] {line}")
        if match := _RESULT.fullmatch(line):
            verdict, name, skip_reason = match.groups()
            queues = self._pending.setdefault(name, [[] for _ in self._output])
            queues[rank].append(_Result(verdict == "ok", skip_reason, self._output[rank]))
            self._output[rank] = []
            self._unfinished.add(rank)
            if all(queues):
                self._conclude(name)

    def finish(self) -> str:
        """Fail the cases that some node never reported, and return what belongs to no case."""
        for name, queues in self._pending.items():
            while any(queues):
                self._conclude(name)
        return "\n".join(line for lines in self._output for line in lines[-_LINES_SHOWN:])

    def check_end(self, statuses: list[int]) -> None:
        """Raise Error unless every node ran the scenario to its end."""
        rest = self.finish()
        if any(statuses):
            raise Error(f"the scenario broke off; the nodes' exit statuses are {statuses}", rest)
        if self._unfinished:
            raise Error(f"node {min(self._unfinished)} ended the scenario early", rest)
        if not self._pending:
            raise Error("the scenario reported no case", rest)

    def _conclude(self, name: str) -> None:
        queues, case = self._pending[name], f"{self._step}/{name}"
        missing = [f"node {n} never reported this case" for n, x in enumerate(queues) if not x]
        results = [queue.pop(0) for queue in queues if queue]
        # The nodes retry together, so each of them tells of the same retries.
        for reason in max((x.retries() for x in results), key=len):
            self._report.retry(case, reason)
        passed = not missing and all(x.passed for x in results)
        if passed and (reasons := [x.skip_reason for x in results if x.skip_reason is not None]):
            self._report.skip(case, reasons[0].strip())
        else:
            detail = [line for x in results for line in x.output[-_LINES_SHOWN:]]
            self._report.case(case, passed, "\n".join(detail + missing))


def mark_endings(folder: Path) -> None:
    """Make each scenario below a folder print the marker at its end. One may run the others."""
    for suffix, ending in _ENDINGS.items():
        for path in folder.rglob(f"*{suffix}"):
            if _HEADER.search(text := path.read_text()):
                path.write_text(text + ending)


def _run(step: str, run: _Run, more: tuple[str, ...], report: Report) -> None:
    fabric = config.parse([*run.options, *more])
    cases = Cases(step, fabric.nodes, report)
    chosen = "\n".join(report.chosen_within(step))
    command = ["env", f"SCENARIO_CASES={chosen}", "PYTHONPATH=/mnt/share/lib"]
    command += [f"SCENARIO_FULL={'1' if run.full else ''}"]
    command += ["SCENARIO_LEFT_OUT=" + "\n".join(run.left_out)]
    command += [_INTERPRETERS[run.path.suffix], str(run.path.relative_to(CHECKOUT / _FOLDER))]
    with tempfile.TemporaryDirectory() as scratch:
        Snapshot.of(_FOLDER).mirror(Path(scratch))
        share = Path(scratch, _FOLDER)
        mark_endings(share)
        try:
            with launch.boot(dataclasses.replace(fabric, share=share), cases.on_line) as booted:
                statuses = booted.run(command, requests.serving(booted, share, cases.on_line))
        except Error as error:
            raise Error(str(error), f"{cases.finish()}\n{error.detail}") from error
    cases.check_end(statuses)
    for name, reason in run.left_out.items():
        if report.wants(f"{step}/{name}"):
            report.skip(f"{step}/{name}", reason)
