# SPDX-License-Identifier: GPL-2.0-or-later
"""The packages, made and unpacked by somebody who has no root."""

import unittest

import users
from users import run


class Unpacked(unittest.TestCase):
    def test_demo(self) -> None:
        top = users.folder(type(self))
        for archive in run(users.script("package"), "--only", "host", top).splitlines():
            run("dpkg-deb", "--extract", archive, top / "files")
        users.assert_demo(self, prefix=top / "files/usr")

    def test_packing_needs_no_root(self) -> None:
        command = (users.script("package"), "--only", "guest", users.folder(type(self)))
        run(*command)  # Only the first run may install something.
        unprivileged = ("unshare", f"--map-user={users.NOBODY}", f"--map-group={users.NOBODY}")
        for archive in run(*unprivileged, *command).splitlines():
            listing = run("dpkg-deb", "--contents", archive).splitlines()
            self.assertEqual({line.split()[1] for line in listing}, {"root/root"})
