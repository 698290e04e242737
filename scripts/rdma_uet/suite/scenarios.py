# SPDX-License-Identifier: GPL-2.0-or-later
"""Scenarios: scripts in tests/guest that run on every node of a fabric and report many cases.

A scenario has one line `# fabric: OPTIONS`, or several lines `# fabric LABEL: OPTIONS`, and is
run once for each. It prints `ok NAME` or `not ok NAME`, each after that case's diagnostics.
"""

import dataclasses
import re
import shlex
import tempfile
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
_RESULT = re.compile(r"(ok|not ok) (\S.*)")
_DEFAULT_TIMEOUT = "--timeout=600"
_LINES_SHOWN = 60


def steps(*more: str) -> list[Step]:
    """A step named guest/NAME, or guest/NAME/LABEL, for each run of each scenario.

    `more` are launcher options that follow each scenario's own.
    """
    found = []
    for path in sorted((CHECKOUT / _FOLDER).glob("*/*"), key=lambda x: x.name):
        if path.suffix in _INTERPRETERS:
            headers = _HEADER.findall(text := path.read_text())
            if not headers and _USES_HELPERS.search(text):
                raise Error(f"{path} has no '# fabric:' line")
            for label, options in headers:
                name = f"guest/{path.stem}/{label}".rstrip("/")
                arguments = [_DEFAULT_TIMEOUT, *shlex.split(options), *more]
                found.append(Step(name, partial(_run, name, path, arguments)))
    return found


def is_long(step: str) -> bool:
    """Whether a step is named `full`, `full-NAME` or `full_NAME`, and so left out by default."""
    return bool(re.search(r"/full([-_][^/]+)?$", step))


class Cases:
    """Merges the nodes' reports. A case passes if it does on every node that reports it."""

    def __init__(self, step: str, nodes: int, report: Report) -> None:
        self._step = step
        self._report = report
        self._pending: dict[str, list[tuple[bool, list[str]]]] = {}
        self._output: list[list[str]] = [[] for _ in range(nodes)]
        self.seen = False

    def on_line(self, rank: int, _stream: str, data: bytes) -> None:
        """A sink for the launcher."""
        line = data.decode(errors="replace")
        if not (result := _RESULT.fullmatch(line)):
            self._output[rank].append(f"[{rank}] {line}")
            return
        self.seen = True
        verdicts = self._pending.setdefault(result[2], [])
        verdicts.append(
            (result[1] == "ok", [*self._output[rank][-_LINES_SHOWN:], f"[{rank}] {line}"])
        )
        self._output[rank].clear()
        if len(verdicts) == len(self._output):
            self._conclude(result[2])

    def finish(self) -> str:
        """Count the cases that only some nodes reported, and return what belongs to no case."""
        for name in list(self._pending):
            self._conclude(name)
        return "\n".join(line for lines in self._output for line in lines[-_LINES_SHOWN:])

    def _conclude(self, name: str) -> None:
        verdicts = self._pending.pop(name)
        detail = "\n".join(line for _, lines in verdicts for line in lines)
        self._report.case(f"{self._step}/{name}", all(ok for ok, _ in verdicts), detail)


def _run(step: str, path: Path, options: list[str], report: Report) -> None:
    fabric = config.parse(options)
    cases = Cases(step, fabric.nodes, report)
    chosen = "\n".join(report.chosen_within(step))
    command = ["env", f"SCENARIO_CASES={chosen}", "PYTHONPATH=/mnt/share/lib"]
    command += [f"SCENARIO_FULL={'1' if is_long(step) else ''}"]
    command += [_INTERPRETERS[path.suffix], f"{path.parent.name}/{path.name}"]
    with tempfile.TemporaryDirectory() as scratch:
        Snapshot.of(_FOLDER).mirror(Path(scratch))
        share = Path(scratch, _FOLDER)
        try:
            with launch.boot(dataclasses.replace(fabric, share=share), cases.on_line) as booted:
                statuses = booted.run(command, requests.serving(booted, share, cases.on_line))
        except Error as error:
            raise Error(str(error), f"{cases.finish()}\n{error.detail}") from error
    rest = cases.finish()
    if any(statuses):
        raise Error(f"the scenario broke off; the nodes' exit statuses are {statuses}", rest)
    if not cases.seen:
        raise Error("the scenario reported no case", rest)
