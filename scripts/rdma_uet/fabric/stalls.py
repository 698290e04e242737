# SPDX-License-Identifier: GPL-2.0-or-later
"""The times when a node did not run, for which it must not be blamed.

Whatever is watched gives regular heartbeats, and a long gap between two of them is a stall. That
covers every cause alike, including a stall of the launcher itself, which then sees no heartbeat.
"""

import math
import time
from collections.abc import Iterable

HEARTBEAT_SECONDS = 1
# A time limit waits this long for each stall, so that it still ends a node that never runs again.
LONGEST_STALL = 120
_SHORTEST_STALL = 2 * HEARTBEAT_SECONDS


def now() -> float:
    """The host's time. Like an emulated guest's TSC, it goes on while the host is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Stalls:
    """The gaps in one series of heartbeats. One thread may add heartbeats while another reads."""

    def __init__(self) -> None:
        self._last_beat = now()
        self._past: list[tuple[float, float]] = []

    def heartbeat(self) -> None:
        """End the present stall, if there is one."""
        if (moment := now()) - self._last_beat > _SHORTEST_STALL:
            self._past.append((self._last_beat, moment))
        self._last_beat = moment

    def end(self) -> None:
        """No more heartbeats are expected."""
        self.heartbeat()
        self._last_beat = math.inf

    def is_stalled(self) -> bool:
        """Whether the next heartbeat is overdue."""
        return now() - self._last_beat > _SHORTEST_STALL

    def intervals(self) -> list[tuple[float, float]]:
        """When each stall began and ended. The last may still be going on."""
        last, moment = self._last_beat, now()
        return [*self._past, *([(last, moment)] if moment - last > _SHORTEST_STALL else [])]

    def seconds_since(self, start: float) -> float:
        """How much of the time from then until now was stalled."""
        return _length((max(began, start), ended) for began, ended in self.intervals())


def clock(watched: Iterable[Stalls]) -> float:
    """The time for deadlines. It stands still while any of these is stalled, up to the bound."""
    intervals = (interval for stalls in watched for interval in stalls.intervals())
    lost = _length((began, min(ended, began + LONGEST_STALL)) for began, ended in intervals)
    return now() - lost


def _length(intervals: Iterable[tuple[float, float]]) -> float:
    """The time that is in at least one of the intervals."""
    total, reached = 0.0, -math.inf
    for began, ended in sorted(intervals):
        total += max(0, ended - max(began, reached))
        reached = max(reached, ended)
    return total
