# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's packages, unpacked by somebody who has no root."""

import unittest

import users
from users import run


class Unpacked(unittest.TestCase):
    def test_demo(self) -> None:
        top = users.folder(type(self))
        for archive in run(users.script("package"), "--only", "host", top).splitlines():
            run("dpkg-deb", "--extract", archive, top / "files")
        users.assert_demo(self, prefix=top / "files/usr")
