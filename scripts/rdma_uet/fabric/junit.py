# SPDX-License-Identifier: GPL-2.0-or-later
"""A run as a JUnit report, with a test case for each node."""

import re
import shlex
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

_LINES_KEPT = 1000
_LONGEST_LINE = 1000
_LONGEST_NAME = 200
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _clean(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


@dataclass(frozen=True)
class Verdict:
    """How a node ended: "failure", "error", "skipped", or nothing for success."""

    kind: str = ""
    message: str = ""
    detail: str = ""
    seconds: float = 0


class Report:
    """Collects the end of each node's output."""

    def __init__(self, ranks: Sequence[int], command: Sequence[str]) -> None:
        self._name = _clean(shlex.join(command))[:_LONGEST_NAME]
        self._began = time.monotonic()
        self._output: dict[int, dict[str, deque[str]]] = {
            rank: {tag: deque(maxlen=_LINES_KEPT) for tag in ("system-out", "system-err")}
            for rank in ranks
        }

    def on_line(self, rank: int, stream: str, line: bytes) -> None:
        """A sink for the launcher, which records a line of a node's output."""
        text = _clean(line[:_LONGEST_LINE].decode(errors="replace"))
        self._output[rank]["system-out" if stream == "stdout" else "system-err"].append(text)

    def write(self, file: Path, verdicts: Mapping[int, Verdict]) -> None:
        """Write the file."""
        kinds = [verdict.kind for verdict in verdicts.values()]
        totals = {
            "tests": str(len(kinds)),
            "failures": str(kinds.count("failure")),
            "errors": str(kinds.count("error")),
            "time": f"{time.monotonic() - self._began:.3f}",
        }
        top = Element("testsuites", totals)
        skipped = str(kinds.count("skipped"))
        suite = SubElement(top, "testsuite", totals, name=self._name, skipped=skipped)
        for rank, verdict in verdicts.items():
            names = {"classname": self._name, "name": f"node{rank}"}
            case = SubElement(suite, "testcase", names, time=f"{verdict.seconds:.3f}")
            if verdict.kind:
                result = SubElement(case, verdict.kind, message=_clean(verdict.message))
                result.text = _clean(verdict.detail)
            for tag, lines in self._output[rank].items():
                SubElement(case, tag).text = "".join(f"{line}\n" for line in lines)
        indent(top)
        ElementTree(top).write(file, encoding="utf-8", xml_declaration=True)
