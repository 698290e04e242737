# SPDX-License-Identifier: GPL-2.0-or-later
"""Node 1 migrates again and again while checked RC, and on rdma-uet UET, transfers run."""

import unittest
from dataclasses import dataclass

from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config
from rdma_uet.fabric.migration import migrate
from rdma_uet.program import Error

# Each barrier is a migration, and the transfers must go on before and after it.
PROGRAM = """
    await_progress() {
        for _ in 1 2 3; do
            rm -f /tmp/progress
            until [[ -e /tmp/progress ]]; do [[ -d /proc/$! ]]; sleep 0.1; done
        done
    }
    checked-traffic "${@:2}" &
    await_progress
    for ((i = 0; i < $1; i++)); do
        fabric-barrier
        await_progress
    done
    fabric-barrier
    touch /tmp/stop
    wait $!
"""


@dataclass(frozen=True)
class Card:
    """What differs between the kinds of card."""

    fabric: Config
    transports: tuple[str, ...]
    # A property with which the destination refuses the node, and what it then says.
    mismatch: str
    complaint: str


RDMA_UET = Card(
    Config(memory=256, timeout=1800),
    (),
    "rdma-uet.uet-crc=off",
    "nic0: properties: uet-crc is 0 here, and was 1",
)
CONNECTX3 = Card(
    Config(nics=("connectx3",) * 2, programs=True, memory=384, timeout=1800),
    ("rc",),
    "connectx3.max-contexts=100",
    "nic0: properties: max-contexts is 100 here",
)


def check(test: unittest.TestCase, times: int, card: Card = RDMA_UET) -> None:
    """A card of another kind refuses the node, and then the node migrates `times` times."""
    lines = []
    moves = []
    pids = set()

    def refuse():
        with test.assertRaisesRegex(Error, "node 1 did not migrate"):
            migrate(fabric, 1, "-global", card.mismatch)

    def move():
        moves.append(migrate(fabric, 1))
        pids.add(fabric.nodes[1].vm.process.pid)

    def on_line(rank, _stream, data):
        lines.append(f"[{rank}] {data.decode()}")

    # The first barrier is the program's own, and the last is before it stops.
    actions = dict(enumerate([refuse, *[move] * times], 2))
    with launch.boot(card.fabric, on_line) as fabric:
        fabric.on_barrier = lambda number: actions.get(number, list)()
        statuses = fabric.run(
            ["bash", "-e", "-c", PROGRAM, "bash", str(len(actions)), *card.transports]
        )

    output = "\n".join(lines)
    test.assertEqual(statuses, [0, 0], output)
    test.assertEqual(output.count("] ok checked-traffic/transfer"), 2, output)
    test.assertIn(card.complaint, output)
    test.assertEqual(len(pids), times)
    print(*(line for line in lines if " rounds " in line), *moves, sep="\n")
