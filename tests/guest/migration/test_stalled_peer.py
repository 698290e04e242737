# SPDX-License-Identifier: GPL-2.0-or-later
"""Checked RC and UET transfers outlive a peer that stalls for longer than all their timers."""

import os
import signal
import time
import unittest

import migrations
from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config

# RC and UET give up after 2 s, and a UET target forgets a silent initiator after 8 s.
SECONDS = 9


class StalledPeer(unittest.TestCase):
    def test_transfers_go_on(self):
        lines = []

        def host_stalls():
            pid = fabric.nodes[1].vm.process.pid
            os.kill(pid, signal.SIGSTOP)
            time.sleep(SECONDS)
            os.kill(pid, signal.SIGCONT)

        def debugger_stops():
            fabric.qmp(0, "stop")
            time.sleep(SECONDS / 3)
            fabric.qmp(0, "cont")

        def on_line(rank, _stream, data):
            lines.append(f"[{rank}] {data.decode()}")

        # The first barrier is the program's own.
        actions = dict(enumerate([host_stalls, debugger_stops], 2))
        with launch.boot(Config(memory=256, timeout=300), on_line) as fabric:
            fabric.on_barrier = lambda number: actions.get(number, list)()
            statuses = fabric.run(
                ["bash", "-e", "-c", migrations.PROGRAM, "bash", str(len(actions))]
            )

        output = "\n".join(lines)
        self.assertEqual(statuses, [0, 0], output)
        self.assertEqual(output.count("] ok checked-traffic/transfer"), 2, output)
