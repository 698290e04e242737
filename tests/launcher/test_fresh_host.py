# SPDX-License-Identifier: GPL-2.0-or-later
"""The README's commands on a host that has only Debian's essential programs."""

import shutil
import sys

from commands import CommandTest, run
from rdma_uet.program import CHECKOUT


class FreshHost(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        for name in "sh", "dirname", "env", "ln", "realpath":
            (self.folder / name).symlink_to(shutil.which(name))
        self.environment = {"PATH": str(self.folder), "PYTHON": sys.executable}

    def fake(self, name: str, program: str) -> None:
        (self.folder / name).write_text(f"#!/bin/sh\n{program}\n")
        (self.folder / name).chmod(0o755)

    def test_python_is_installed(self) -> None:
        self.fake("id", "echo 1000")
        self.fake("sudo", 'shift; exec "$@"')
        self.fake("apt-get", 'case $* in *install*python3) ln -s "$PYTHON" "$PATH/python3"; esac')
        for name in "demo", "test":
            done = run(CHECKOUT / "scripts" / name, "--help", env=self.environment)
            self.assertEqual((done.returncode, done.stderr), (0, "Installing python3\n"))
            self.assertIn(f"usage: {name}", done.stdout)
            (self.folder / "python3").unlink()

    def test_a_host_without_apt_is_told_what_to_use(self) -> None:
        done = run(CHECKOUT / "scripts/demo", env=self.environment)
        self.assert_refused(done, "use the archive or the OCI image")

    def test_an_old_python_is_told_what_to_use(self) -> None:
        program = "import sys; sys.hexversion = 0x030A0CF0; import rdma_uet"
        done = run(sys.executable, "-c", program, cwd=CHECKOUT / "scripts")
        self.assert_refused(done, "Python 3.11 or later: use the archive or the OCI image")

    def test_want_of_root_is_named(self) -> None:
        self.fake("apt-get", "false")
        self.fake("id", "echo 1000")
        done = run(CHECKOUT / "scripts/demo", env=self.environment)
        self.assert_refused(done, "demo: root or sudo is needed to install python3")
