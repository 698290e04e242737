# SPDX-License-Identifier: GPL-2.0-or-later
"""`meson install` from a clone, which is then deleted."""

import shutil
import unittest

import users
from users import run

from rdma_uet.build import host
from rdma_uet.program import CHECKOUT


class Clone(unittest.TestCase):
    def test_demo(self) -> None:
        host.require("git")
        top = users.folder(type(self))
        clone, prefix = top / "clone", top / "prefix"
        run("git", "clone", CHECKOUT.as_uri(), clone)
        run("scripts/meson", "setup", "-Dtests=false", f"--prefix={prefix}", "build", cwd=clone)
        run("scripts/meson", "install", "-C", "build", cwd=clone)
        shutil.rmtree(clone)
        users.assert_demo(self, prefix=prefix)
