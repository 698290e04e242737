# SPDX-License-Identifier: GPL-2.0-or-later
"""The host side of our meson project, built against a QEMU tree."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, meson, qemu, tools
from rdma_uet.build.sources import Snapshot

UDP_STREAM = "scripts/rdma_uet/bench/udp-stream.c"

_SANITIZER_OPTIONS = ("-Db_sanitize=address,undefined", "-Doptimization=1")


@dataclass(frozen=True)
class Flavour:
    """A way to compile our own files, in a tree of its own. It needs no other QEMU."""

    name: str
    options: tuple[str, ...] = ()
    compiler: str = "cc"


_PLAIN = Flavour("host-tests")


@dataclass(frozen=True)
class Test:
    """A test program."""

    suite: str
    name: str
    path: Path


@dataclass(frozen=True)
class Tree:
    """A mirror of our sources in source/, and meson's build of them in out/."""

    top: Path
    variant: qemu.Variant
    device: Snapshot

    @property
    def out(self) -> Path:
        """Meson's build folder."""
        return self.top / "out"

    def tests(self) -> list[Test]:
        """The programs that `meson test` knows."""
        listed = json.loads((self.out / "meson-info/intro-tests.json").read_text())
        return [Test(x["suite"][0].split(":")[1], x["name"], Path(x["cmd"][0])) for x in listed]

    def make(self, title: str, *targets: Path) -> None:
        """Build files of out/, while nobody else changes QEMU's headers and libraries."""
        with qemu.tree(self.variant, self.device) as base:
            base.make_libraries()
            ninja = ["ninja", f"-j{tools.JOBS}", "-k8"]
            ninja += [str(target.relative_to(self.out)) for target in targets]
            tools.step(title, ninja, self.out, meson.environment())

    def provide_emulator(self, other: Path | None = None) -> None:
        """Point qtests at the current QEMU. The link keeps meson's options constant."""
        link = self.top / qemu.BINARY
        link.unlink(missing_ok=True)
        link.symlink_to(other or qemu.binary(self.variant))
        tools.output(["ninja", "-C", self.out, f"tests/{qemu.BINARY}"], meson.environment())


@contextmanager
def tree(variant: qemu.Variant, flavour: Flavour = _PLAIN) -> Iterator[Tree]:
    """Lock a configured tree. Its sanitizers are those of the QEMU variant."""
    device = Snapshot.of(*qemu.DEVICE_SOURCES)
    name = variant.name.replace("qemu", flavour.name)
    with cache.lock(name):
        with qemu.tree(variant, device) as base:
            options = [f"-Dqemu_tree={base.top}", *flavour.options]
        options += _SANITIZER_OPTIONS if variant == qemu.SANITIZED else ()
        ours = Tree(cache.work_tree(name, options), variant, device)
        project = Snapshot.of("meson.build", "meson.options", "tests", UDP_STREAM)
        (device | project.without("tests/guest", "tests/launcher")).mirror(ours.top / "source")
        if (ours.out / "build.ninja").exists():
            configure = ["ninja", "-C", "out", "build.ninja"]
        else:
            cache.remove(ours.out)
            options.append(f"-Dqemu={ours.top / qemu.BINARY}")
            configure = [*meson.command(), "setup", *options, "out", "source"]
        environment = meson.environment() | {"CC": flavour.compiler}
        tools.step("Configuring the host tests", configure, ours.top, environment)
        yield ours
