# SPDX-License-Identifier: GPL-2.0-or-later
"""scripts/graft, on the few files of QEMU's that it reads. The `graft` step builds the result."""

import re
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

    def test_each_patch_has_one_subject(self) -> None:
        changed = {}
        for patch in run(GRAFT, self.tree(), "--patches", self.folder / "subjects").splitlines():
            text = Path(patch).read_text()
            subject = re.findall(r"(?m)^Subject: .*?: (.*)", text)[0]
            changed[subject] = set(re.findall(r"(?m)^diff --git a/(\S+)", text))
        subjects = list(changed)

        def first_to_change(name: str) -> str:
            return next(x for x in subjects if f"hw/rdma-uet/{name}" in changed[x])

        self.assertIn("migration", first_to_change("qemu/migration.c"))
        self.assertIn("migration", first_to_change("core/state.c"))
        self.assertIn("fault", first_to_change("faults/rule.c"))
        self.assertIn("cable", first_to_change("cable/cable.c"))
        self.assertEqual(first_to_change("qemu/yield.c"), subjects[-1])
        # QEMU's build reads none of our files before the device's patch, so they cannot break it.
        device = first_to_change("Kconfig")
        for subject in subjects[: subjects.index(device)]:
            self.assertFalse(changed[subject] & graft.edited(qemu.source()).keys(), subject)
        # A new folder needs a patch of its own.
        folders = {x.split("/")[2] for x in changed[device] if x.count("/") > 2}
        self.assertEqual(folders, {"qemu"})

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
