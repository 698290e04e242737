# SPDX-License-Identifier: GPL-2.0-or-later
"""Finds the way of running a perftest program that suits Soft-RoCE best.

Its transport runs in kernel threads, which share the node's CPU with the program that polls.
Whether it pays to get the program out of their way depends on the host.
"""

from collections.abc import Callable

from rdma_uet.bench.figures import RIVAL, Figure, Sample
from rdma_uet.bench.pair import Pair

# Takes a sample with the program's name and first options, a size, a pair and --seconds.
Probe = Callable[[str, int, Pair, int], list[Sample]]

_SLEEPING_ON_EVENTS = ("ib_send_lat", "ib_read_lat")


def tuned(
    probe: Probe, figure: Figure, tool: str, size: int, pair: Pair, seconds: int
) -> list[Sample]:
    """Soft-RoCE's first round is the best of all ways, and its later rounds keep to that way."""
    if pair.name != RIVAL:
        return probe(tool, size, pair, seconds)
    if figure.name in pair.best_commands:
        return probe(pair.best_commands[figure.name], size, pair, seconds)

    ways = [tool, f"chrt --idle 0 {tool}"]
    if tool in _SLEEPING_ON_EVENTS:
        ways.append(f"{tool} --events")
    taken = {way: probe(way, size, pair, seconds) for way in ways}
    pick = min if figure.is_time else max
    best = pick(ways, key=lambda way: taken[way][0].value)
    pair.best_commands[figure.name] = best
    return taken[best]
