# SPDX-License-Identifier: GPL-2.0-or-later
"""The first two cases of docs/debugging.md, and a fault set while a program runs."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config
from rdma_uet.fabric.running import Transcript
from rdma_uet.program import CHECKOUT

TIMEOUT = 120


class Debugging(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        qmp = ("-qmp", f"unix:{cls.folder}/qmp{{rank}},server=on,wait=off")
        log = ("-d", "guest_errors", "-D", f"{cls.folder}/log{{rank}}")
        config = Config(nics=("rdma-uet",) * 2, qemu_args=qmp + log, timeout=TIMEOUT)
        cls.fabric = cls.enterClassContext(launch.boot(config))

    def inspect(self, rank, *arguments):
        command = [CHECKOUT / "scripts/inspect", self.folder / f"qmp{rank}", *arguments]
        return subprocess.check_output(command, text=True)

    def start(self, server, client):
        transcript = Transcript(self.fabric.nodes)
        self.fabric.start(["fabric-pair", server, f"{client} node0"], transcript)
        return transcript

    def test_bad_rkey(self):
        self.start("ib_write_bw -n 5 -s 4096", "ib_write_bw -n 5 -s 65536")
        self.assertNotEqual(self.fabric.finish()[1], 0)
        self.assertRegex((self.folder / "log0").read_text(), "rkey .*: outside the key's 8192")
        self.assertRegex((self.folder / "log1").read_text(), "rkey .*: the peer denies access")
        self.assertRegex(self.inspect(1, "errors"), "RTS to ERR: WRITE .* REM_ACCESS_ERR")

    def test_stuck_qp(self):
        transcript = self.start("ib_write_bw -n 5", "ib_send_bw -n 5")
        for _ in range(TIMEOUT):
            self.fabric.wait_until(lambda: False, 0.5)
            if rows := [x for x in self.inspect(1, "qps").splitlines() if "peer-receive" in x]:
                break
        handle = rows[0].split()[0]
        self.assertRegex(rows[0], r" RC +RTS +10\.77\.1\.1 .* 5/0 ")
        self.assertRegex(self.inspect(1, handle), r"rnr_naks_received +[1-9]")

        self.inspect(1, "--faults", f"qp-error:qp={handle}")
        client = transcript.outcomes(self.fabric.finish())[1]
        self.assertNotEqual(client.status, 0)
        self.assertIn("Failed status 5", client.stderr)
