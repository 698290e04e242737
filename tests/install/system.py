# SPDX-License-Identifier: GPL-2.0-or-later
"""A plain Debian 13 in a folder, with nothing of ours but what a test installs."""

import shlex
import unittest

import users
from users import run

from rdma_uet.build import debian, host, tools


def inside(program: str) -> str:
    """A hook of mmdebstrap that runs shell commands in the new system."""
    return f'--customize-hook=chroot "$1" sh -ec {shlex.quote(program)}'


class SystemTest(unittest.TestCase):
    """The system is `root` in the test's folder."""

    def setUp(self) -> None:
        host.require(*host.BOOTSTRAP)
        self.top = users.folder(type(self))
        self.system = self.top / "root"
        self.sudo = host.as_root("install Debian in a folder")
        self.addCleanup(self.as_root, "rm", "-rf", "--one-file-system", self.system)

    def as_root(self, *command) -> str:
        return run(*self.sudo, *command, env=tools.environment(), cwd=self.top)

    def bootstrap(self, side: str, *options: str) -> None:
        """Make the system, with the packages of one side in /tmp/SIDE for the options' hooks."""
        run(users.script("package"), "--only", side, self.top)
        self.mmdebstrap(f"--customize-hook=copy-in {side} /tmp", *options)

    def mmdebstrap(self, *options: str) -> None:
        where = (debian.SUITE, "root", debian.source_line())
        # Whatever a package mounts while it installs must not outlast this.
        self.as_root("unshare", "--mount", "mmdebstrap", "--variant=apt", *options, *where)

    def assert_purged(self, *packages: str) -> None:
        self.as_root("chroot", "root", "dpkg", "--purge", *packages)
        names = ("-name", "*rdma[-_]uet*", "-o", "-name", "*uetdv*")
        self.assertEqual(self.as_root("find", "root/etc", "root/usr", "root/var/lib", *names), "")
