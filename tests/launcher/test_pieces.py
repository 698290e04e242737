# SPDX-License-Identifier: GPL-2.0-or-later
"""Parts of the launcher that need no VM."""

import os
import random
import socket
from contextlib import closing
from xml.etree import ElementTree

from commands import CommandTest
from rdma_uet.fabric import cables, faults, junit, memory
from rdma_uet.fabric.config import MAX_NODES, Config
from rdma_uet.fabric.faults import Fault
from rdma_uet.fabric.loop import Channel, Loop
from rdma_uet.fabric.network import LAST_UDP_PORT, Address
from rdma_uet.program import Error
from rdma_uet.qmp import Monitor

FRAME_BYTES = 9 << 10


class Pieces(CommandTest):
    def test_all_senders_fit_in_a_receiver(self) -> None:
        for senders in range(1, MAX_NODES):
            for buffer in (2 << 20, 8 << 20, 1 << 30):
                in_flight = cables.send_window(buffer, senders) * (senders + 1) * FRAME_BYTES
                self.assertLessEqual(in_flight, buffer)
        self.assertEqual(cables.send_window(2 * 212992, 1), 23)
        self.assertEqual(cables.send_window(1, 1), 2)

    def test_each_port_is_a_full_mesh(self) -> None:
        with closing(cables.Cables(Config(nics=("rdma-uet",) * 5, ports=2))) as laid:
            laid.bind()
            addresses = laid.addresses()
            for port, plug in enumerate(laid.plugs(3, {})):
                self.assertEqual(plug.remotes, [addresses[rank][port] for rank in (0, 1, 2, 4)])

    def test_single_node_takes_one_fixed_port(self) -> None:
        host = f"127.{random.randrange(1, 255)}.{random.randrange(255)}.1"
        last = Address(host, LAST_UDP_PORT)
        with closing(cables.Cables(Config(nics=("rdma-uet",), listen=last))) as laid:
            laid.bind()
            self.assertEqual(laid.addresses()[0], [last])

    def test_nodes_on_a_wildcard_address_hear_each_other(self) -> None:
        with closing(cables.Cables(Config(listen=Address("0.0.0.0", 0)))) as laid:
            laid.bind()
            plugs = [laid.plugs(rank, {})[0] for rank in (0, 1)]
            near, far = (
                self.enterContext(socket.socket(fileno=os.dup(plug.descriptor))) for plug in plugs
            )
            near.sendto(b"frame", plugs[0].remotes[0])
            far.settimeout(60)
            self.assertEqual([far.recvfrom(16)[1]], plugs[1].remotes)

    def test_too_little_memory(self) -> None:
        def write(name: str, text: str) -> None:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

        four = Config(nics=("rdma-uet",) * 4)
        write("proc/meminfo", "MemTotal: 9999999 kB\nMemAvailable: 1024000 kB\nSwapFree: 0 kB\n")
        with self.assertRaisesRegex(Error, "need 1024 MiB to boot, of 1000 MiB free"):
            memory.check(four, self.folder)
        write("proc/meminfo", "MemAvailable: 1024000 kB\nSwapFree: 1024000 kB\n")
        write("proc/self/cgroup", "0::/runner/job\n")
        write("sys/fs/cgroup/runner/job/memory.max", "max\n")
        memory.check(four, self.folder)
        write("sys/fs/cgroup/runner/memory.max", f"{512 << 20}\n")
        with self.assertRaisesRegex(Error, "of 512 MiB free"):
            memory.check(four, self.folder)

    def test_monitor_tells_that_qemu_has_gone(self) -> None:
        near, far = socket.socketpair()
        far.close()
        self.assertRaisesRegex(ConnectionError, "QEMU closed the connection", Monitor, near)

    def test_faults_are_parsed(self) -> None:
        for text, fault in {
            "2.5s loss 1%": Fault("loss", "1%", seconds=2.5),
            "0 link-down 0,2-3 port=2": Fault("link-down", ranks=(0, 2, 3), port=2),
            "barrier12 inject fatal 1": Fault("inject", "fatal", (1,), barrier=12),
        }.items():
            self.assertEqual(faults.parse_timed(text), fault)

    def test_impossible_faults(self) -> None:
        for text, cause in {
            "barrier0 heal": "does not begin with a time",
            "1s heal 0": "does not belong",
            "1s kill": "needs a list of ranks",
            "1s loss 0.1": "needs a rate",
            "1s inject": "needs a rule",
            "1s link-up port=2": "no port 2",
            "1s loss 1% 1": "node 1 has none",
            "1s partition 0-2": "other side",
            "1s partition 0-1": "two Soft-RoCE nodes",
        }.items():
            with self.subTest(text), self.assertRaisesRegex(ValueError, cause):
                faults.parse_timed(text).check(("rdma-uet", "rxe", "rxe"), 1)

    def test_report_is_xml_whatever_the_output(self) -> None:
        report, file = junit.Report([4], ["a", "<&\x01\udcff"]), self.folder / "junit.xml"
        generator = random.Random(1)
        for _ in range(5000):
            report.on_line(4, "stdout", generator.randbytes(40))
        report.on_line(4, "stdout", b"]]> last")
        report.write(file, {4: junit.Verdict("error", "\x1b[0m", "\0")})
        top = ElementTree.parse(file).getroot()
        self.assertEqual([top.get(x) for x in ("tests", "failures", "errors")], ["1", "0", "1"])
        self.assertTrue(top.findtext(".//system-out").endswith("]]> last\n"))

    def test_endless_line_is_cut_and_nothing_is_lost(self) -> None:
        loop, lines, text = Loop(), [], "x" * (3 << 20) + "end"
        near, far = socket.socketpair()
        writer = self.enterContext(closing(Channel(loop, near, lines.append)))
        self.enterContext(closing(Channel(loop, far, lines.append)))
        writer.send(f"{text}\n")
        while sum(map(len, lines)) < len(text):
            loop.run_once(60)
        self.assertEqual(b"".join(lines).decode(), text)
        self.assertLess(max(map(len, lines)), 2 << 20)
