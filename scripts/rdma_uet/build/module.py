# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's kernel driver, built with the guest's own compiler and headers."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, tools
from rdma_uet.build.rootfs import Rootfs
from rdma_uet.build.sources import Snapshot

FOLDER = "guest-driver/kernel"
TEST_FOLDER = "tests/guest/kernel"
INSTALLER = "guest-driver/install"
FILE = "rdma_uet.ko"
_FLAGS = ("W=1", "KCFLAGS=-Werror")


@dataclass(frozen=True)
class Tree:
    """A mirror of a module's sources, which kbuild builds in place."""

    system: Rootfs
    path: Path
    folder: str = FOLDER

    def kbuild(self, *arguments: str) -> list[str]:
        """The command that builds the module."""
        make = ["make", f"-j{tools.JOBS}", "--keep-going", f"M=/build/{self.folder}", *_FLAGS]
        make += ["-C", f"/usr/lib/modules/{self.system.release}/build", *arguments, "modules"]
        return [*self.system.enter({"/build": self.path}), *make]


def sources() -> Snapshot:
    """Everything of ours that goes into the module, and the script that builds it in any guest."""
    return Snapshot.of(FOLDER, INSTALLER, "guest-driver/common", "guest-driver/uapi", "include")


@contextmanager
def tree(system: Rootfs, files: Snapshot) -> Iterator[Tree]:
    """Lock a tree in which the files have been built."""
    with cache.lock(system.result_name("module-tree")):
        built = Tree(system, cache.work_tree("module", system))
        files.mirror(built.path)
        tools.step(f"Building the kernel module for Linux {system.release}", built.kbuild())
        yield built


@contextmanager
def test_tree(system: Rootfs) -> Iterator[Tree]:
    """The same for the module that tests kernel verbs."""
    with cache.lock("test-module-tree"):
        built = Tree(system, cache.work_tree("test-module", system), TEST_FOLDER)
        Snapshot.of(TEST_FOLDER).mirror(built.path)
        tools.step("Building the tests' kernel module", built.kbuild())
        yield built


def installed(system: Rootfs) -> Path:
    """The module and the indexes that let modprobe find it, laid out as in the guest."""
    files = sources()

    def make(folder: Path) -> None:
        modules = folder / "root/usr/lib/modules" / system.release
        (modules / "updates").mkdir(parents=True)
        with tree(system, files) as built:
            shutil.copy(built.path / FOLDER / FILE, modules / "updates")
        for index in indexes(system, modules / "updates").glob("modules.*"):
            shutil.copy(index, modules)

    return cache.result(system.result_name("module"), (system, _FLAGS, files), make) / "root"


def indexes(system: Rootfs, updates: Path) -> Path:
    """Run depmod, which is slow, only when the modules' aliases or dependencies change."""
    files = sorted(f"/build/{path.name}" for path in updates.iterdir())
    info = tools.output([*system.enter({"/build": updates}), "modinfo", *files])
    fields = ("filename:", "alias:", "depends:", "softdep:")
    indexed = [line for line in info.splitlines() if line.startswith(fields)]

    def make(folder: Path) -> None:
        view = folder / "lib/modules" / system.release
        shutil.copytree(updates, view / "updates")
        for name in ("kernel", "modules.order", "modules.builtin", "modules.builtin.modinfo"):
            (view / name).symlink_to(f"/usr/lib/modules/{system.release}/{name}")
        depmod = [*system.enter({"/build": folder}), "depmod", "--basedir=/build", system.release]
        tools.step("Indexing the guest's modules", depmod)
        for path in view.glob("modules.*"):
            if not path.is_symlink():
                path.rename(folder / path.name)
        cache.remove(folder / "lib")

    return cache.result("module-index", (system, indexed), make)
