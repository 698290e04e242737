# SPDX-License-Identifier: GPL-2.0-or-later
"""scripts/inspect, against a QEMU with no guest. guest/full_debugging has one."""

import json
import socket
import subprocess

from commands import CommandTest, script
from rdma_uet.build import qemu
from rdma_uet.inspector import tables
from rdma_uet.qmp import Monitor


class Inspect(CommandTest):
    def start(self, *devices):
        path = self.folder / "qmp"
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            listener.listen()
            command = [qemu.binary(), "-M", "q35", "-accel", "qtest", "-nodefaults", "-S"]
            command += ["-display", "none", "-mon", "qmp,mode=control", "-chardev"]
            command += [f"socket,id=qmp,fd={listener.fileno()},server=on,wait=off"]
            command += [word for device in devices for word in ("-device", device)]
            process = subprocess.Popen(
                command, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL
            )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        Monitor(path).close()

    def inspect(self, *arguments):
        return script("inspect", self.folder / "qmp", *arguments)

    def lines(self, *arguments):
        done = self.inspect(*arguments)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return [line.split() for line in done.stdout.splitlines()]

    def test_reports(self):
        self.start("rdma-uet,ports=2,mac=52:54:00:00:00:07")
        summary = self.lines()
        self.assertIn(["state", "reset"], summary)
        self.assertNotIn(["[qps]"], summary)
        heading, first, _second = self.lines("port-states")
        self.assertEqual(dict(zip(heading, first, strict=True))["MAC"], "52:54:00:00:00:07")
        self.assertIn(["qps", "0"], self.lines("all"))
        self.assertIn(["doorbell-page", "0"], self.lines("0"))
        self.assertEqual(json.loads(self.inspect("--json", "pdcs").stdout), {"pdcs": []})

    def test_connectx3(self):
        self.start("rdma-uet,id=a", "connectx3,id=b,ports=2,mac=52:54:00:00:00:07,faults=ecn")
        self.assert_refused(self.inspect(), "--device must be one of: a, b")
        summary = self.lines("--device", "b")
        self.assertIn(["state", "reset"], summary)
        self.assertIn(["ecn", "0", "0", "0"], summary)
        self.assertIn(["qps", "0"], self.lines("--device", "b", "all"))
        self.assert_refused(self.inspect("--device", "b", "0x77"), "no object 0x77")

    def test_faults(self):
        self.start("rdma-uet,faults=ecn,fault-seed=3")
        self.assertEqual(
            self.lines("--add-faults", "drop:nth=2"),
            [
                ["RULE", "MATCHED", "FIRED", "OVERFLOWED"],
                ["ecn", "0", "0", "0"],
                ["drop:nth=2", "0", "0", "0"],
            ],
        )
        self.assert_refused(self.inspect("--seed", "4", "--faults", "drop:nth=0"), "'drop:nth=0'")
        self.assert_refused(self.inspect("--clear-faults", "qs"), "'qs'")
        with Monitor(self.folder / "qmp") as monitor:
            self.assertEqual(monitor.get("/machine/peripheral-anon/device[0]", "fault-seed"), 3)
        self.assertEqual(self.lines("--remove-faults", "ecn")[1:], [["drop:nth=2", "0", "0", "0"]])
        self.assertEqual(self.lines("--clear-faults"), [["none"]])

    def test_bad_input(self):
        self.assert_refused(self.inspect(), "qmp: No such file")
        self.assert_refused(self.inspect("--seed", "-1"), "--seed")
        self.start("rdma-uet,id=a", "rdma-uet,id=b")
        self.assert_refused(self.inspect(), "--device must be one of: a, b")
        self.assert_refused(self.inspect("--device", "c"), "--device must be one of: a, b")
        self.assert_refused(self.inspect("--device", "b", "0x77"), "no object 0x77")
        self.assert_refused(self.inspect("--device", "b", "7up"), "'7up'")

    def test_table(self):
        rc = {"handle": 26, "type": "RC", "send": {"producer": 7, "consumer": 3}}
        rc["requester"] = {"next-psn": 255}
        self.assertEqual(
            list(tables.table("qps", [rc, {"handle": 2, "type": "GSI"}])),
            ["HANDLE  TYPE  SEND  NEXT", "0x1a    RC    7/3   0xff", "0x2     GSI   -     -"],
        )
