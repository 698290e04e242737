# SPDX-License-Identifier: GPL-2.0-or-later
"""`fabric up` and the commands that go with it, on two fabrics at once and without privileges."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import tempfile
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from commands import FABRIC, TIMEOUT, UNPRIVILEGED, CommandTest, Finished, children, run
from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config
from rdma_uet.qmp import Monitor

NAMES = ("default", "other")
SMALL = ("--accel=tcg", "--memory=256", "--timeout=1200")


def has_ended(pidfd: int) -> bool:
    return bool(select.select([pidfd], [], [], TIMEOUT)[0])


class Up(CommandTest):
    """The tests run in the order of their names. Those that end a fabric use the other, last."""

    @classmethod
    def setUpClass(cls) -> None:
        launch.platform(Config(accel="tcg"))
        # Too long for the address of a socket.
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="deep" * 30)))
        cls.command = [*UNPRIVILEGED, "env", f"XDG_RUNTIME_DIR={cls.home}", FABRIC]

        def up(name: str) -> Finished:
            cls.addClassCleanup(cls.fabric, "down", f"--name={name}")
            timed = ("--ports=2", "--fault=0.5s link-down 0 port=2") if name == "other" else ()
            return cls.fabric("up", f"--name={name}", f"--pcap={cls.home / name}", *SMALL, *timed)

        with ThreadPoolExecutor() as pool:
            for done in pool.map(up, NAMES):
                assert done.returncode == 0, done.stderr

    @classmethod
    def fabric(cls, *arguments: str, stdin: str = "") -> Finished:
        return run(*cls.command, *arguments, input=stdin)

    def bash(self, name: str, program: str) -> None:
        self.assert_succeeded(self.fabric("shell", f"--name={name}", "--", "bash", "-ec", program))

    def vms(self, name: str) -> list[int]:
        pids = re.findall(r"QEMU (\d+)", self.fabric("status", f"--name={name}").stdout)
        return [self.pidfd(int(pid)) for pid in pids]

    def pidfd(self, pid: int) -> int:
        descriptor = os.pidfd_open(pid)
        self.addCleanup(os.close, descriptor)
        return descriptor

    def test_1_status(self) -> None:
        done = self.fabric("status")
        self.assert_succeeded(done)
        self.assertEqual(re.findall(r"(?m)^(\w+): up", done.stdout), list(NAMES))
        self.assertEqual(len(re.findall(r"node1 +running +rdma-uet +10.77.1.2 ", done.stdout)), 2)

    def test_1_monitor(self) -> None:
        (folder,) = re.findall(r"QMP: (.*)/nodeR", self.fabric("status", "--name=default").stdout)
        with contextlib.chdir(folder), Monitor("node1.qmp") as monitor:
            self.assertEqual(monitor.run("query-name"), {"name": "node1"})

    def test_1_refusals(self) -> None:
        self.assert_refused(self.fabric("up"), "'default' is up already")
        self.assert_refused(self.fabric("shell", "2"), "no node 2")
        self.assert_refused(self.fabric("fault", "kill", "2"), "no node 2")
        self.assert_refused(self.fabric("fault", "inject", "melt"), "melt")
        self.assert_refused(self.fabric("up", "--name=x", "--device-opts=a=b", *SMALL), ".a'")

    def test_1_neither_sees_the_frames_of_the_other(self) -> None:
        markers = dict(zip(NAMES, ("c0ffee", "decade"), strict=True))
        for name, marker in markers.items():
            self.bash(name, f"ping -c1 -p {marker} ff02::1%$FABRIC_NETDEV; ping -c1 -w60 node1")
        for name in NAMES:
            for node in ("node0", "node1"):
                frames = (self.home / name / f"{node}.pcap").read_bytes()
                seen = [x for x, marker in markers.items() if bytes.fromhex(marker * 4) in frames]
                self.assertEqual(seen, [name])

    def test_1_command_with_pipes(self) -> None:
        text = "".join(f"{number}\n" for number in range(40000))
        program = 'cat; echo "$FABRIC_RANK $0" >&2; exit 5'
        done = self.fabric("shell", "1", "--", "sh", "-c", program, "a 'b',\"c\"", stdin=text)
        self.assertEqual((done.returncode, done.stderr), (5, "1 a 'b',\"c\"\n"))
        self.assertEqual(done.stdout, text)

    def test_1_terminal(self) -> None:
        near, far = os.openpty()
        self.addCleanup(os.close, near)
        self.addCleanup(os.close, far)
        before = termios.tcgetattr(far)

        def resize(rows: int, columns: int) -> None:
            fcntl.ioctl(near, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

        def expect(keys: bytes, answer: bytes) -> None:
            os.write(near, keys)
            screen = b""
            while answer not in screen:
                self.assertTrue(select.select([near], [], [], TIMEOUT)[0], screen)
                screen += os.read(near, 4096)

        resize(30, 100)
        command = ["setsid", "--ctty", *self.command, "shell", "1"]
        shell = self.enterContext(subprocess.Popen(command, stdin=far, stdout=far, stderr=far))
        self.addCleanup(shell.kill)
        expect(b"", b"node1:")
        expect(b"stty size\r", b"30 100")
        resize(40, 120)
        expect(b"until stty size | grep ^40; do :; done\r", b" 120")
        expect(b"sh -c 'echo $((6 * 7))nd; exec sleep 1000'\r", b"42nd")
        expect(b"\x03", b"node1:")
        os.write(near, b"exit\r")
        self.assertEqual(shell.wait(TIMEOUT), 130)
        self.assertEqual(termios.tcgetattr(far), before)

    def test_2_faults_by_the_clock_and_by_hand(self) -> None:
        carrier = "until grep {} /sys/class/net/$FABRIC_NETDEV2/carrier; do sleep 0.05; done"
        self.bash("other", carrier.format(0))
        self.assert_succeeded(self.fabric("fault", "--name=other", "link-up", "0"))
        self.bash("other", carrier.format(1))

    def test_3_panic_is_kept_for_status(self) -> None:
        vms = self.vms("other")
        done = self.fabric("shell", "--name=other", stdin="echo c >/proc/sysrq-trigger\n")
        self.assert_refused(done, "the node has gone")
        self.assertEqual([has_ended(vm) for vm in vms], [True, True])
        done = self.fabric("down", "--name=other")
        self.assertEqual(done.returncode, 1)
        self.assertIn("sysrq triggered crash", done.stderr)
        self.assert_refused(self.fabric("status", "--name=other"), "no fabric 'other'")

    def test_4_down(self) -> None:
        vms = self.vms("default")
        self.assert_succeeded(self.fabric("down"))
        self.assertEqual(select.select(vms, [], [], 0)[0], vms)
        self.assertEqual(len(vms), 2)

    def boot_for_ever(self) -> tuple[subprocess.Popen, int]:
        """`up`, and its one VM."""
        command = [*self.command, "up", "--nodes=1", "--qemu-arg=-S", *SMALL]
        up = self.enterContext(subprocess.Popen(command))
        self.addCleanup(up.kill)
        while not (found := self.qemus(up.pid)):
            self.assertIsNone(up.poll())
            time.sleep(0.05)
        return up, self.pidfd(found[0])

    def test_5_down_while_it_boots(self) -> None:
        up, vm = self.boot_for_ever()
        self.assert_succeeded(self.fabric("down"))
        self.assertEqual(select.select([vm], [], [], 0)[0], [vm])
        self.assertNotEqual(up.wait(TIMEOUT), 0)

    def test_6_up_is_killed_while_it_boots(self) -> None:
        up, vm = self.boot_for_ever()
        up.kill()
        self.assertTrue(has_ended(vm))

    @staticmethod
    def qemus(up: int) -> list[int]:
        return [pid for holder in children(up) for pid in children(holder, "qemu")]
