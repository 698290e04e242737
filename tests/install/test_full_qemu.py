# SPDX-License-Identifier: GPL-2.0-or-later
"""The device in the newest QEMU that Debian carries, and its patches before QEMU's checkpatch."""

import re
import unittest
from unittest import mock

import users
from users import run
from versions import assert_scenarios

from rdma_uet.build import debian, host, meson, qemu
from rdma_uet.build.sources import Snapshot

# Only a person can answer the first. The lint/checkpatch-qemu step judges each of the others.
EXCUSED = re.compile(
    "does MAINTAINERS need updating"
    "|Saw acceptable license"
    "|architecture specific defines"
    "|Macros with complex values"
)


class Qemu(unittest.TestCase):
    def test_qtests_pass_in_the_newest(self) -> None:
        with qemu.tree(qemu.NEWEST, Snapshot.of(*qemu.DEVICE_SOURCES)) as tree:
            programs = tree.make_qtests()
        environment = meson.environment() | {"QTEST_QEMU_BINARY": str(qemu.binary(qemu.NEWEST))}
        for program in programs:
            with self.subTest(program.name):
                self.assertRegex(run(program, "--tap", "-k", env=environment), r"(?m)^ok 1 ")

    def test_guests_run_in_the_newest(self) -> None:
        with mock.patch.object(qemu, "binary", return_value=qemu.binary(qemu.NEWEST)):
            assert_scenarios(self, ("recovery/short", "roce", "soft-roce", "uet/quick"))

    def test_checkpatch_accepts_the_series(self) -> None:
        host.require("git", "perl")
        for suite in (debian.SUITE, debian.BACKPORTS):
            source, folder = qemu.source(suite), users.folder(type(self))
            patches = run(users.script("graft"), source, "--signoff", "--patches", folder)
            for patch in patches.splitlines():
                checkpatch = ("perl", "scripts/checkpatch.pl", "--terse", "--no-tree", patch)
                *complaints, summary = users.attempt(*checkpatch, cwd=source).stdout.splitlines()
                with self.subTest(patch):
                    self.assertRegex(summary, r"^total: .* lines checked")
                    self.assertEqual([x for x in complaints if not EXCUSED.search(x)], [])
