# SPDX-License-Identifier: GPL-2.0-or-later
"""A node that does not run is not at fault, a real lock-up is, and a dead node looks dead."""

import dataclasses
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import closing, suppress
from unittest import mock

from commands import FABRIC, TIMEOUT, CommandTest, children
from rdma_uet.build import module, rootfs
from rdma_uet.fabric import launch, stalls
from rdma_uet.fabric.config import Config
from rdma_uet.fabric.console import Console
from rdma_uet.fabric.network import NETWORK_OFFSET, Address
from rdma_uet.fabric.running import Fabric
from rdma_uet.program import Error
from rdma_uet.qmp import Monitor

# The stall outlasts both the time limit and the guest's watchdog, which is twice its setting.
LIMIT, STALL, WATCHDOG = 15, 17, 4
BUSY = "echo started; until [[ -e go ]]; do :; done"
LOCKUP = "[ 40.0] watchdog: BUG: soft lockup - CPU#0 stuck for {}s! [bash:1]"


def setUpModule() -> None:
    launch.platform(Config())


class Accounting(CommandTest):
    def setUp(self) -> None:
        self.now = 0
        self.enterContext(mock.patch.object(stalls, "now", lambda: self.now))

    def live(self, seconds: int, *running: stalls.Stalls) -> None:
        for _ in range(seconds):
            self.now += 1
            for each in running:
                each.heartbeat()

    def test_clock_stands_while_any_node_is_stalled(self) -> None:
        both = one, two = stalls.Stalls(), stalls.Stalls()
        self.live(10, one, two)
        self.live(20, one)
        self.assertEqual(stalls.clock(both), 10)
        self.live(20)
        self.live(10, one, two)
        self.assertEqual(stalls.clock(both), 19)
        self.assertEqual((one.seconds_since(0), two.seconds_since(41)), (21, 10))

    def test_clock_goes_on_after_the_bound_and_after_the_end(self) -> None:
        stuck, ended = stalls.Stalls(), stalls.Stalls()
        ended.end()
        self.live(150)
        self.assertEqual((stalls.clock([stuck]), stalls.clock([ended])), (30, 150))

    def test_only_a_stall_of_its_length_explains_a_lockup(self) -> None:
        for line, stall, fault in (
            (LOCKUP.format(32), 30, False),
            (LOCKUP.format(300), 320, False),
            ("[ 9.0] BUG: workqueue lockup - pool cpus=0 nice=0 stuck for 61s!", 60, False),
            (LOCKUP.format(22), 0, True),
            (LOCKUP.format(5), 0, True),
            (LOCKUP.format(22), 3, True),
            (LOCKUP.format(58), 30, True),
            ("[ 9.0] BUG: unable to handle page fault", 30, True),
        ):
            console = Console(0, None, lambda _seconds, stall=stall: stall)
            console.add(line)
            self.assertEqual(bool(console.fault()), fault, (line, stall))

    def test_monitor_waits_by_its_clock(self) -> None:
        near, far = socket.socketpair()
        readings = iter([0, 60, 59, 60, 60])
        with far, self.assertRaisesRegex(TimeoutError, "no answer in 60 s"):
            Monitor(near, clock=lambda: next(readings))
        self.assertEqual(list(readings), [])


class Nodes(CommandTest):
    def test_whole_host_stalls(self) -> None:
        options = ["--nodes=1", f"--timeout={LIMIT}", f"--kernel-arg=watchdog_thresh={WATCHDOG}"]
        options += ["--accel=tcg", f"--share={self.folder}"]
        command = [FABRIC, "run", *options, "--", "bash", "-c", f"{BUSY}; sleep 1"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as launcher:
            self.addCleanup(launcher.kill)
            self.assertEqual(launcher.stdout.readline(), "[0] started\n")
            processes = [launcher.pid, *children(launcher.pid, "qemu")]
            for pid in processes:
                os.kill(pid, signal.SIGSTOP)
            try:
                time.sleep(STALL)
            finally:
                for pid in reversed(processes):
                    os.kill(pid, signal.SIGCONT)
            (self.folder / "go").touch()
            self.assertEqual(launcher.wait(TIMEOUT), 0)

    def test_stopped_node_goes_on_and_a_real_lockup_is_reported(self) -> None:
        with module.test_tree(rootfs.rootfs()) as tree:
            shutil.copy(tree.path / module.TEST_FOLDER / "lockup.ko", self.folder)
        arguments = (f"watchdog_thresh={WATCHDOG}",)
        config = Config(("rdma-uet",), share=self.folder, kernel_args=arguments, lockdep=False)
        lines = []
        with (
            self.assertRaisesRegex(Error, "node 0: the guest's kernel reported a fault") as caught,
            launch.boot(config, lambda _rank, _stream, line: lines.append(line)) as fabric,
        ):
            node = fabric.nodes[0]
            # A program that never sleeps, since an idle CPU resets the watchdog when it wakes.
            fabric.start(["bash", "-c", "echo started; exec timeout 3 sha1sum /dev/zero"])
            self.assertTrue(fabric.wait_until(lambda: lines, TIMEOUT))
            node.vm.process.send_signal(signal.SIGSTOP)
            fabric.loop.after(STALL, lambda: node.vm.process.send_signal(signal.SIGCONT))
            self.assertEqual(fabric.finish(LIMIT), [124])

            fabric.qmp(0, "stop")
            fabric.loop.after(STALL, lambda: fabric.qmp(0, "cont"))
            self.assertEqual(fabric.run(["true"], timeout=LIMIT), [0])

            fabric.run(["insmod", "lockup.ko"], timeout=TIMEOUT)
        self.assertRegex(caught.exception.detail, r"soft lockup .*\[insmod")

    def test_dead_node_leaves_no_socket(self) -> None:
        """A dead node's UDP port is released, so the host refuses what is sent there."""
        qemu = self.folder / "qemu"
        qemu.write_text("#!/bin/sh\nexec sleep 1000\n")
        qemu.chmod(0o755)
        host = f"127.12.{os.getpid() >> 8 & 255}.{os.getpid() % 254 + 1}"
        config = Config(("rdma-uet",) * 3, ports=2, listen=Address(host, 4789))

        def is_free(rank: int) -> list[bool]:
            return [can_bind((host, 4789 + rank + offset)) for offset in (0, NETWORK_OFFSET)]

        with closing(Fabric(config, launch.show)) as fabric:
            fabric.power_on(dataclasses.replace(launch.platform(config), qemu=qemu))
            fabric.nodes[0].kill()
            fabric.nodes[1].vm.process.kill()
            self.assertRaisesRegex(
                Error, "node 1: QEMU was killed", fabric.wait_until, bool, TIMEOUT
            )
            self.assertEqual([*map(is_free, range(3))], [[True] * 2, [True] * 2, [False] * 2])


def can_bind(address: tuple[str, int]) -> bool:
    with socket.socket(type=socket.SOCK_DGRAM) as probe, suppress(OSError):
        probe.bind(address)
        return True
    return False
