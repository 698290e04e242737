# SPDX-License-Identifier: GPL-2.0-or-later
"""scripts/graft, on the few files of QEMU's that it reads. The `graft` step builds the result."""

import shutil
import tempfile
import unittest
from pathlib import Path

import users
from users import run

from rdma_uet.build import graft, host, qemu
from rdma_uet.program import CHECKOUT

GRAFT = users.script("graft")


def content(tree: Path) -> dict[str, bytes]:
    paths = (path for path in tree.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(tree)): path.read_bytes() for path in paths}


class Graft(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        host.require("git")
        cls.folder = users.folder(cls)

    def tree(self) -> Path:
        top = Path(tempfile.mkdtemp(dir=self.folder))
        (top / "include/hw").mkdir(parents=True)
        for name in ("VERSION", *graft.edited(qemu.source())):
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(qemu.source() / name, top / name)
        return top

    def assert_refused(self, tree: Path, cause: str, *options) -> None:
        before = content(tree)
        done = users.attempt(GRAFT, tree, *options)
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stderr, rf"\Agraft: .*{cause}.*\n\Z")
        self.assertEqual(content(tree), before)

    def test_a_copy_replaces_an_earlier_graft(self) -> None:
        fresh, old = self.tree(), self.tree()
        run(GRAFT, fresh)
        run(GRAFT, old, "--link")
        self.assertEqual((old / "hw/rdma-uet").resolve(), CHECKOUT / "hw/rdma-uet")
        run(GRAFT, old)
        self.assertFalse((old / "hw/rdma-uet").is_symlink())
        (old / "hw/rdma-uet/stale.c").touch()
        run(GRAFT, old)
        self.assertEqual(content(old), content(fresh))
        self.assertIn("tests/qtest/rdma-uet/pci-test.c", content(fresh))

    def test_the_series_gives_the_same_tree(self) -> None:
        copied, patched = self.tree(), self.tree()
        run(GRAFT, copied)
        for command in (("init",), ("add", "."), ("commit", "--message=QEMU")):
            run("git", "-C", patched, *command)
        patches = run(GRAFT, patched, "--patches", self.folder / "series").splitlines()
        self.assertEqual(run("git", "-C", patched, "status", "--porcelain"), "")
        self.assertNotIn("Signed-off-by", Path(patches[0]).read_text())
        run("git", "-C", patched, "am", "--whitespace=error", *patches)
        self.assertEqual(content(patched), content(copied))
        authors = run("git", "-C", patched, "log", "--format=%ae").split()
        self.assertEqual(authors, [users.AUTHOR["GIT_AUTHOR_EMAIL"]] * (len(patches) + 1))

    def test_refusals(self) -> None:
        tree = self.tree()
        self.assert_refused(tree / "hw", "not a QEMU source tree")
        self.assert_refused(tree, "needs --patches", "--signoff")
        run(GRAFT, tree)
        self.assert_refused(tree, "already has the device", "--patches", self.folder / "none")
        self.assert_refused(tree, "is a folder", "--link")
        (tree / "hw/Kconfig").write_text("")
        self.assert_refused(tree, "unsupported QEMU version")
        (tree / "VERSION").write_text("9.2.4\n")
        self.assert_refused(tree, "needs 10.0 or later")
