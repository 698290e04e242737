# SPDX-License-Identifier: GPL-2.0-or-later
"""An MPI program that checks all-reduce and all-to-all, at eager and rendezvous sizes."""

import sys
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
ranks = range(world.size)


def block(turn, source, target, count):
    start = turn * 1000 + source * 100 + target * 10
    return array("q", range(start, start + count))


def check(turn, count):
    total = array("q", bytes(8 * count))
    world.Allreduce(block(turn, world.rank, 0, count), total)
    assert list(total) == [
        sum(x) for x in zip(*(block(turn, r, 0, count) for r in ranks), strict=True)
    ]

    sent = sum((block(turn, world.rank, r, count) for r in ranks), array("q"))
    received = array("q", bytes(8 * len(sent)))
    world.Alltoall(sent, received)
    assert received == sum((block(turn, r, world.rank, count) for r in ranks), array("q"))


assert world.size > 1
for turn in range(int(sys.argv[1])):
    for count in (1, 500, 8192):
        check(turn, count)
