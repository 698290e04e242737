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

# Where a system whose own meson is too old sees Debian 13's.
_NEWER_MESON = "/tmp/meson"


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
        mounts, meson = self.mounts, ["meson"]
        if self.system.suite == debian.OLDSTABLE:
            mounts[_NEWER_MESON] = debian.unpacked("guest-meson", "meson") / "usr"
            library = f"PYTHONPATH={_NEWER_MESON}/lib/python3/dist-packages"
            meson = ["env", library, "python3", "-B", f"{_NEWER_MESON}/bin/meson"]
        tools.step(
            f"{title} for {self.system.suite}", [*self.system.enter(mounts), *meson, *arguments]
        )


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
    with cache.lock(system.result_name("userland-tree")):
        rdma_core = rdma_core_source(system)
        built = Tree(system, cache.work_tree("userland", system, _OPTIONS, rdma_core), rdma_core)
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

    return cache.result(system.result_name("userland"), (system, _OPTIONS, files), make) / "root"


def rdma_core_source(system: Rootfs) -> Path:
    """rdma-core's source with the system's private ABI, whose headers are not installed."""
    if system.suite == debian.TESTING:
        suite, version = system.suite, system.query("${source:Upstream-Version}", "libibverbs1")
    else:
        # Debian 12 and 13 share that ABI.
        suite, version = debian.SUITE, ""

    def make(folder: Path) -> None:
        debian.unpack_source("rdma-core", folder, suite, version)

    return cache.result("rdma-core", (suite, version), make)
