# SPDX-License-Identifier: GPL-2.0-or-later
"""The provider and the guest's programs: our meson project, run inside the guest's system."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, debian, module, tools
from rdma_uet.build.rootfs import Rootfs
from rdma_uet.build.sources import Snapshot

_OPTIONS = (
    "--prefix=/usr",
    "--libdir=lib/x86_64-linux-gnu",
    "-Dside=guest",
    "-Drdma_core=/rdma-core",
)

# Only the headers are wanted, so leave out everything that needs another package.
_RDMA_CORE_SETUP = (
    "cmake -GNinja -S /rdma-core -B /rdma-core/build"
    " -DENABLE_RESOLVE_NEIGH=0 -DNO_PYVERBS=1 -DNO_MAN_PAGES=1"
    " && ninja -C /rdma-core/build kern-abi"
)


@dataclass(frozen=True)
class Tree:
    """A mirror of our sources in source/, and meson's build of them in out/."""

    system: Rootfs
    path: Path
    rdma_core: Path

    @property
    def mounts(self) -> dict[str, Path]:
        """Where the compiler sees the host's folders."""
        return {"/build": self.path, "/rdma-core": self.rdma_core}

    def meson(self, title: str, *arguments: str) -> None:
        """Run the guest's meson."""
        tools.step(title, [*self.system.enter(self.mounts), "meson", *arguments])


def sources() -> Snapshot:
    """Everything of ours that goes into the guest's userland, which scenarios do not."""
    project = Snapshot.of("meson.build", "meson.options", "include", "guest-driver", "examples")
    tests = Snapshot.of("tests/guest").files
    scenarios = (".sh", ".py", ".toml", ".txt", ".md")
    programs = {name: file for name, file in tests.items() if not name.endswith(scenarios)}
    return project.without(module.FOLDER) | Snapshot(programs)


@contextmanager
def tree(system: Rootfs, files: Snapshot) -> Iterator[Tree]:
    """Lock a tree in which the files have been built."""
    with cache.lock("userland-tree"):
        built = Tree(system, cache.work_tree("userland", system, _OPTIONS), _rdma_core(system))
        files.mirror(built.path / "source")
        if not (built.path / "out/build.ninja").exists():
            cache.remove(built.path / "out")
            setup = ("setup", *_OPTIONS, "/build/out", "/build/source")
            built.meson("Configuring the guest's programs", *setup)
        compile_all = ("compile", "-C", "/build/out", "--ninja-args=-k8")
        built.meson("Building the provider and the guest's programs", *compile_all)
        yield built


def installed(system: Rootfs) -> Path:
    """What `meson install` puts in the guest."""
    files = sources()

    def make(folder: Path) -> None:
        with tree(system, files) as built:
            cache.remove(built.path / "root")
            install = ("install", "-C", "/build/out", "--no-rebuild", "--destdir=/build/root")
            built.meson("Installing the guest's programs", *install)
            (built.path / "root").rename(folder / "root")

    return cache.result("userland", (system, _OPTIONS, files), make) / "root"


def _rdma_core(system: Rootfs) -> Path:
    """rdma-core's source and generated headers: a provider needs some that are not installed."""

    def make(folder: Path) -> None:
        debian.unpack_source("rdma-core", folder)
        configure = [*system.enter({"/rdma-core": folder}), "sh", "-c", _RDMA_CORE_SETUP]
        tools.step("Generating rdma-core's private headers", configure)

    return cache.result("rdma-core", (system, _RDMA_CORE_SETUP), make)
