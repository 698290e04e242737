# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the project's commands as a user would."""

import subprocess
import tempfile
import unittest
from collections.abc import Mapping
from pathlib import Path

from rdma_uet.program import CHECKOUT

FABRIC = str(CHECKOUT / "scripts/fabric")
PATIENCE = 300

Finished = subprocess.CompletedProcess[str]


def script(name: str, *arguments: str | Path, env: Mapping[str, str] | None = None) -> Finished:
    """Run one of scripts/."""
    command = [CHECKOUT / "scripts" / name, *arguments]
    return subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=PATIENCE, check=False
    )


def fabric(*arguments: str | Path) -> Finished:
    """Run `fabric run`."""
    return script("fabric", "run", *arguments)


class CommandTest(unittest.TestCase):
    """Gives each test an empty folder."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assert_refused(self, done: Finished, cause: str) -> None:
        """A failure is one line that names its cause, and a non-zero status."""
        self.assertNotEqual(done.returncode, 0)
        self.assertEqual(done.stdout, "")
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)
        self.assertIn(cause, done.stderr)
