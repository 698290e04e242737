# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest's kernel writes to its serial console."""

import re
from collections import deque
from collections.abc import Iterable
from typing import TextIO

_FAULT = re.compile(
    r"\] (------------\[ cut here|WARNING: |BUG: |Oops: |Kernel panic|watchdog: BUG: "
    r"|\[ BUG: |INFO: trying to register non-static key)"
)
_OUT_OF_MEMORY = re.compile(r"\] Out of memory|deadlocked on memory")
_LINES_KEPT = 20000
_TAIL_LINES = 30
_CONTEXT_LINES = 5
_FAULT_LINES = 150


class Console:
    """The latest lines, and the first report of an oops, warning or panic."""

    def __init__(self, rank: int, log: TextIO | None) -> None:
        self.lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self.fault_lines: list[str] = []
        self.panicked = False
        self._out_of_memory = False
        self._rank = rank
        self._log = log

    def add(self, line: str) -> None:
        """Take note of a line."""
        self.lines.append(line)
        if self._log:
            print(line, file=self._log, flush=True)
        self.panicked |= "] Kernel panic" in line
        self._out_of_memory |= bool(_OUT_OF_MEMORY.search(line))
        if not self.fault_lines and _FAULT.search(line):
            self.fault_lines = list(self.lines)[-1 - _CONTEXT_LINES :]
        elif 0 < len(self.fault_lines) < _FAULT_LINES:
            self.fault_lines.append(line)

    def fault(self) -> str:
        """The kernel's report, if it made one."""
        return self._prefixed(self.fault_lines)

    def memory_hint(self) -> str:
        """Words to follow the cause of a failure."""
        return ", after the guest ran out of memory; see --memory" if self._out_of_memory else ""

    def tail(self) -> str:
        """The kernel's latest messages."""
        return self._prefixed(list(self.lines)[-_TAIL_LINES:])

    def _prefixed(self, lines: Iterable[str]) -> str:
        return "\n".join(f"[{self._rank}] {line}" for line in lines)
