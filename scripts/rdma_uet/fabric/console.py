# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest's kernel writes to its serial console."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from typing import TextIO

_FAULT = re.compile(
    r"\] (------------\[ cut here|WARNING: |BUG: |Oops: |Kernel panic|watchdog: BUG: "
    r"|\[ BUG: |INFO: trying to register non-static key)"
)
_LOCKUP = re.compile(r"\] (?:watchdog: BUG: soft|BUG: workqueue) lockup - .* stuck for (\d+)s!")
# The soft lock-up detector counts in units of 2^30 ns.
_LOCKUP_UNIT = 1.074
# The kernel's threshold is 20 s, and a healthy CPU resets the watchdog every 4 s.
_LOCKUP_SECONDS = 15
_OUT_OF_MEMORY = re.compile(r"\] Out of memory|deadlocked on memory")
_LINES_KEPT = 20000
_TAIL_LINES = 30
_CONTEXT_LINES = 5
_FAULT_LINES = 150


class Console:
    """The latest lines, and the first report of an oops, warning, panic or lock-up.

    `unscheduled` tells for how many of so many latest seconds the host did not run the guest.
    """

    def __init__(
        self, rank: int, log: TextIO | None, unscheduled: Callable[[float], float]
    ) -> None:
        self.lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self.fault_lines: list[str] = []
        self.panicked = False
        self._out_of_memory = False
        self._rank = rank
        self._log = log
        self._unscheduled = unscheduled

    def add(self, line: str) -> None:
        """Take note of a line."""
        self.lines.append(line)
        if self._log:
            print(line, file=self._log, flush=True)
        self.panicked |= "] Kernel panic" in line
        self._out_of_memory |= bool(_OUT_OF_MEMORY.search(line))
        if not self.fault_lines and _FAULT.search(line):
            if stall := self._stall_behind(line):
                self.add(
                    f"fabric: that is no fault: the host did not run this node for {stall:.0f} s"
                )
                return
            self.fault_lines = list(self.lines)[-1 - _CONTEXT_LINES :]
        elif 0 < len(self.fault_lines) < _FAULT_LINES:
            self.fault_lines.append(line)

    def fault(self) -> str:
        """The kernel's report, if it made one."""
        return self._prefixed(self.fault_lines)

    def memory_hint(self) -> str:
        """Advice to append to a failure's message, if the guest ran out of memory."""
        return ", after the guest ran out of memory; see --memory" if self._out_of_memory else ""

    def tail(self) -> str:
        """The kernel's latest messages."""
        return self._prefixed(list(self.lines)[-_TAIL_LINES:])

    def _stall_behind(self, line: str) -> float:
        """The length of the stall that explains a report of a lock-up, or 0.

        A real lock-up is reported again and again with a growing time, so no stall can hide it.
        """
        if not (lockup := _LOCKUP.search(line)):
            return 0
        stall = self._unscheduled(int(lockup[1]) * _LOCKUP_UNIT)
        return stall if int(lockup[1]) - stall < _LOCKUP_SECONDS else 0

    def _prefixed(self, lines: Iterable[str]) -> str:
        return "\n".join(f"[{self._rank}] {line}" for line in lines)
