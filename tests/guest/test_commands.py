# SPDX-License-Identifier: GPL-2.0-or-later
"""The demo and the benchmark run, and show what they measured."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

from rdma_uet.program import CHECKOUT


class Commands(unittest.TestCase):
    def output_of(self, name: str, *arguments: str) -> str:
        command = [str(CHECKOUT / "scripts" / name), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_demo(self) -> None:
        shown = self.output_of("demo")
        self.assertIn("PORT_ACTIVE", shown)
        self.assertEqual(shown.count("ping data"), 3)
        self.assertRegex(shown, r"\n 65536 +[1-9]")
        self.assertRegex(shown, r"\n +1 +read +65536 +256 +[1-9]")

    def test_bench(self) -> None:
        file = Path(self.enterContext(tempfile.TemporaryDirectory()), "results.json")
        shown = self.output_of("bench", "--rounds=1", "--only=write", f"--json={file}")
        results = json.loads(file.read_text())["results"]
        self.assertEqual([result["unit"] for result in results], ["MiB/s", "1/s", "us"])
        for result in results:
            self.assertIn(result["measure"], shown)
            self.assertEqual(list(result["median"]), ["rdma-uet", "Soft-RoCE", "host UDP"])
            self.assertGreater(min(result["median"].values()), 0)
