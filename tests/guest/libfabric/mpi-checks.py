# SPDX-License-Identifier: GPL-2.0-or-later
"""An MPI program that checks its data: `two-sided` or `one-sided`, then sizes in bytes."""

import random
import sys
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
me, ranks = world.rank, range(world.size)
right, left = (me + 1) % world.size, (me - 1) % world.size
# A prime length, so that data which lands in the wrong place never looks right.
PERIOD = 1021


def repeated(unit, size):
    return (unit * (size // PERIOD + 1))[:size]


def unit_of(source, target):
    """Values so low that the sum of all ranks' fits a byte."""
    choices = range(256 // world.size)
    return bytes(random.Random(source * 100 + target).choices(choices, k=PERIOD))


def block(source, target, size):
    return repeated(unit_of(source, target), size)


def point_to_point(size):
    received, status = bytearray(size), MPI.Status()
    world.Sendrecv(block(me, right, size), right, 1, received, left, 1)
    assert received == block(left, me, size)

    # This one is synchronous, comes before its receive, and is found with wildcards.
    request = world.Issend(block(me, left, size), left, tag=100 + me)
    message = world.Mprobe(status=status)
    assert (status.source, status.tag, status.Get_count()) == (right, 100 + right, size)
    message.Recv(received)
    assert received == block(right, me, size)
    request.Wait()
    world.Barrier()


def collectives(size):
    total = bytearray(size)
    world.Allreduce([block(me, 0, size), MPI.UINT8_T], [total, MPI.UINT8_T])
    sums = bytes(map(sum, zip(*(unit_of(rank, 0) for rank in ranks), strict=True)))
    assert total == repeated(sums, size)

    received = bytearray(size * world.size)
    world.Alltoall(b"".join(block(me, rank, size) for rank in ranks), received)
    for rank in ranks:
        assert received.startswith(block(rank, me, size), rank * size)


def put_and_get(size):
    window, fetched = MPI.Win.Allocate(size + 1, comm=world), bytearray(size)
    data = block(me, right, size)
    window.Fence()
    window.Put(data, right, 1)
    window.Fence()
    assert bytes(window.tomemory())[1:] == block(left, me, size)
    window.Get(fetched, left, 1)
    window.Fence()
    assert fetched == block((left - 1) % world.size, left, size)
    window.Free()


def atomics():
    """All ranks draw tickets from rank 0, add to its sum, and race for its last word."""
    words, one, old = array("q", [0, 0, -1]), array("q", [1]), array("q", [0])
    window, tickets = MPI.Win.Create(words, 8, comm=world), []
    window.Lock(0, MPI.LOCK_SHARED)
    for _ in range(10):
        window.Fetch_and_op(one, old, 0, 0)
        window.Accumulate(array("q", [me]), 0, 1)
        window.Flush(0)
        tickets.append(old[0])
    window.Compare_and_swap(array("q", [me]), array("q", [-1]), old, 0, 2)
    window.Unlock(0)
    assert sorted(world.allreduce(tickets)) == list(range(10 * world.size))
    found = world.allgather(old[0])
    assert found.count(-1) == 1
    assert me or list(words) == [10 * world.size, 10 * sum(ranks), found.index(-1)]
    window.Free()


assert world.size > 1
kinds = {"two-sided": (point_to_point, collectives), "one-sided": (put_and_get,)}
for length in map(int, sys.argv[2:]):
    for check in kinds[sys.argv[1]]:
        check(length)
if sys.argv[1] == "one-sided":
    atomics()
