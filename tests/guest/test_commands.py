# SPDX-License-Identifier: GPL-2.0-or-later
"""The demo runs, and shows what it measured."""

import subprocess
import unittest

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
