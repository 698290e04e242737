# SPDX-License-Identifier: GPL-2.0-or-later
"""A node sleeps or is paused while its peer sends to it."""

import time
import unittest
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config

PRELUDE = """
    await() { until "$@" >/dev/null 2>&1; do sleep 0.05; done; }
    has_gid() { grep -q ffff: /sys/class/infiniband/$FABRIC_DEV/ports/1/gids/*; }
    flood() { ping -q -f -l 200 -s 8000 -w 120 "$1" >/dev/null 2>&1 & }
"""

# Node 0 runs $1 with a program waiting on the card, and node 1 sends to it all the while.
SLEEP = """
    state() { ip -oneline address show $FABRIC_NETDEV; cat /sys/kernel/debug/rdma_uet/*/objects; }
    same() { [[ $(state) == "$before" ]]; }
    before=$(state)
    rm -f /tmp/waiter
    if ((FABRIC_RANK == 0)); then
        await-reset >/tmp/waiter &
        await grep -q ready /tmp/waiter
    else
        ping -q -i 0.05 -w 120 node0 >/dev/null 2>&1 &
    fi
    fabric-barrier
    if ((FABRIC_RANK == 0)); then
        eval "$1"
        wait $!
        await same
        await has_gid
    fi
    fabric-barrier
    await ping -c 1 -W 1 node$((1 - FABRIC_RANK))
    fabric-pair 'rping -s -V -C 3' 'rping -c -V -C 3 -a node0'
    if dmesg --level err,crit | grep -E "rdma_uet|$FABRIC_NETDEV"; then exit 1; fi
"""

# With test_resume, the kernel writes its image and then restores it, as a new kernel would.
HIBERNATE = """
    modprobe brd rd_nr=1 rd_size=400000
    mkswap /dev/ram0
    swapon /dev/ram0
    cat /sys/block/ram0/dev >/sys/power/resume
    echo test_resume >/sys/power/disk
    echo disk >/sys/power/state
"""

# Node 0 fills its send queue toward a node that is not running.
HELD_BACK = """
    if ((FABRIC_RANK == 0)); then
        ping -c 1 node1
        dmesg --clear
        flood node1
    fi
    fabric-barrier
    fabric-barrier
    if ((FABRIC_RANK == 0)); then
        kill $!
        await ping -c 1 -W 1 node1
        if dmesg | grep -E "rdma_uet|$FABRIC_NETDEV"; then exit 1; fi
    fi
"""
# Longer than Linux's usual time-out for a send queue, which is five seconds.
PAUSE_SECONDS = 7
PATIENCE = 300


class Suspend(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        resources = ExitStack()
        cls.addClassCleanup(resources.close)
        cls.fabric = resources.enter_context(launch.boot(Config(timeout=PATIENCE)))

    @contextmanager
    def running(self, script: str, *arguments: str) -> Iterator[None]:
        self.lines = lines = []
        command = ["bash", "-e", "-c", PRELUDE + script, "bash", *arguments]
        self.fabric.start(command, lambda rank, _, data: lines.append(f"[{rank}] {data.decode()}"))
        yield
        self.assertEqual(self.fabric.finish(), [0, 0], "\n".join(lines))

    def test_to_ram(self) -> None:
        def suspended() -> bool:
            return self.fabric.qmp(0, "query-status")["status"] == "suspended"

        def frames_sent() -> int:
            (port,) = self.fabric.qmp(1, "qom-get", path="nic0", property="port-states")
            return port["counters"]["tx_packets"]

        def poll(condition) -> None:
            deadline = time.monotonic() + PATIENCE
            while not self.fabric.wait_until(condition, 0.1):
                if self.fabric.nodes[0].status is not None:
                    self.assertEqual(self.fabric.finish(), [0, 0], self.lines)
                self.assertLess(time.monotonic(), deadline, self.lines)

        with self.running(SLEEP, "echo mem >/sys/power/state"):
            poll(suspended)
            before = frames_sent()
            poll(lambda: frames_sent() > before)
            self.fabric.qmp(0, "system_wakeup")

    def test_to_disk(self) -> None:
        with self.running(SLEEP, HIBERNATE):
            pass

    def test_paused_peer(self) -> None:
        """A send queue that the wire holds back is no fault of the card's."""
        barriers = []
        self.fabric.on_barrier = barriers.append
        with self.running(HELD_BACK):
            self.fabric.wait_until(lambda: barriers)
            self.fabric.qmp(1, "stop")
            self.fabric.wait_until(lambda: False, PAUSE_SECONDS)
            self.fabric.qmp(1, "cont")
