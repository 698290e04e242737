# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU with the device in it: one build for use, and a minimal one with sanitizers."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rdma_uet.build import cache, debian, graft, host, meson, prebuilt, tools
from rdma_uet.build.sources import Snapshot, write_if_changed
from rdma_uet.program import CHECKOUT, INSTALLED, Error

BINARY = "qemu-system-x86_64"
# QEMU looks here, beside its executable, in place of its installation prefix.
BUNDLE = "qemu-bundle/usr/local/share"
DEVICE_SOURCES = ("hw/rdma-uet", "include/hw/rdma-uet")

_PACKAGES = (
    "build-essential",
    "libattr1-dev",
    "libglib2.0-dev",
    "libisal-dev",
    "libslirp-dev",
    "pkgconf",
    "zlib1g-dev",
)
_LIBRARIES = ("libqemuutil.a", "libqom.a", "libevent-loop-base.a", "tests/qtest/libqos/libqos.a")
# Each compiler finds other things to warn of in QEMU's own code, which must not stop a user's
# build. So warnings are errors only on the release that CI has.
_WERROR = "--enable-werror" if host.release() == "debian bookworm" else "--disable-werror"
_COMMON_OPTIONS = (
    f"--python={meson.PYTHON}",
    "--target-list=x86_64-softmmu",
    "--without-default-features",
    "--disable-docs",
    "--disable-download",
    "--disable-install-blobs",
    "--disable-debug-info",
    _WERROR,
    "--enable-kvm",
)


@dataclass(frozen=True)
class Variant:
    """One configuration of QEMU. With `devices` it has only those, not the default set."""

    name: str
    options: tuple[str, ...]
    devices: tuple[str, ...] = ()
    suite: str = field(default=debian.SUITE, repr=False)


REGULAR = Variant(
    "qemu",
    ("--enable-tcg", "--enable-slirp", "--enable-virtfs", "--enable-attr", "--enable-vhost-user"),
)

# qtests run no guest code, so TCG and most devices would only lengthen this build.
SANITIZED = Variant(
    "qemu-sanitized",
    ("--disable-tcg", "--enable-asan", "--enable-ubsan", "--extra-cflags=-g1", "-Doptimization=1"),
    ("Q35", "PCIE_PORT", "VTD", "RDMA_UET"),
)

# The newest release that Debian carries, to show that the device builds and works there too.
NEWEST = Variant("qemu-newest", REGULAR.options, suite=debian.BACKPORTS)


@dataclass(frozen=True)
class Tree:
    """An incremental build of QEMU."""

    top: Path

    @property
    def source(self) -> Path:
        """QEMU's source, with the graft."""
        return self.top / "source"

    @property
    def build(self) -> Path:
        """QEMU's build folder."""
        return self.top / "build"

    @property
    def ours(self) -> Path:
        """The mirror of our files to which the graft links."""
        return self.top / "ours"

    def make(self, title: str, *targets: str) -> None:
        """Bring ninja targets up to date."""
        ninja = ["nice", "ninja", f"-j{tools.JOBS}", "-k8", *targets]
        tools.step(title, ninja, cwd=self.build, env=meson.environment())

    def make_libraries(self) -> None:
        """Build what our host tests link."""
        self.make("Building QEMU's libraries", *_LIBRARIES)

    def make_qtests(self) -> list[Path]:
        """Build our qtests as part of QEMU's own tree, and return the programs."""
        self.make("Configuring the grafted qtests", "build.ninja")
        targets = json.loads((self.build / "meson-info/intro-targets.json").read_text())
        programs = [Path(x["filename"][0]) for x in targets if x["type"] == "executable"]
        ours = [path for path in programs if path.parent == self.build / "tests/qtest/rdma-uet"]
        if not ours:
            raise Error("QEMU's build knows none of our qtests")
        self.make("Building the grafted qtests", *(str(x.relative_to(self.build)) for x in ours))
        return ours


def source(suite: str = debian.SUITE) -> Path:
    """QEMU's source as released."""
    return cache.result(
        "qemu-source", suite, lambda folder: debian.unpack_source("qemu", folder, suite)
    )


def firmware() -> Path:
    """The files of Debian's firmware packages."""
    return debian.unpacked("firmware", "seabios", "qemu-system-data", "ipxe-qemu")


def binary(variant: Variant = REGULAR, sources: Snapshot | None = None) -> Path:
    """The emulator, by default with the checkout's device. It finds its firmware by itself."""
    if INSTALLED:
        return CHECKOUT / prebuilt.QEMU / BINARY
    device, blobs = sources or Snapshot.of(*DEVICE_SOURCES), firmware()

    def make(folder: Path) -> None:
        with tree(variant, device) as prepared:
            prepared.make(f"Building {variant.name}", BINARY)
            shutil.copy(prepared.build / BINARY, folder)
        share = folder / BUNDLE
        share.mkdir(parents=True)
        (share / "qemu").symlink_to(blobs / "usr/share/qemu")
        (share / "qemu-firmware").symlink_to(blobs / "usr/share/seabios")

    return cache.result(variant.name, (_recipe(variant), device, blobs), make) / BINARY


@contextmanager
def tree(variant: Variant, device: Snapshot) -> Iterator[Tree]:
    """Lock a configured tree that holds the given device sources."""
    host.require(*_PACKAGES)
    with cache.lock(f"{variant.name}-tree"):
        top = cache.work_tree(variant.name, _recipe(variant))
        prepared = Tree(top)
        (device | Snapshot.of("tests/driver", "tests/qtest")).mirror(prepared.ours)
        if not (top / "configured").exists():
            _configure(variant, prepared)
            (top / "configured").touch()
        graft.link(prepared.ours, prepared.source)
        yield prepared


def _recipe(variant: Variant) -> object:
    return variant.suite, host.release(), _COMMON_OPTIONS, variant


def _configure(variant: Variant, prepared: Tree) -> None:
    cache.remove(prepared.source)
    cache.remove(prepared.build)
    # Hard links are safe because the graft replaces files and never writes into them.
    tools.output(["cp", "--archive", "--link", source(variant.suite), prepared.source])
    graft.link(prepared.ours, prepared.source)
    # Debian strips the firmware from QEMU's source, but not the rules that unpack it.
    write_if_changed(prepared.source / "pc-bios/meson.build", b"roms = []\nkeymap_targets = []\n")
    options = [*_COMMON_OPTIONS, *variant.options]
    if variant.devices:
        choice = prepared.source / "configs/devices/x86_64-softmmu/chosen.mak"
        choice.write_text("".join(f"CONFIG_{name}=y\n" for name in variant.devices))
        options += ["--without-default-devices", "--with-devices-x86_64=chosen"]
    prepared.build.mkdir()
    configure: tools.Command = [prepared.source / "configure", *options]
    tools.step(f"Configuring {variant.name}", configure, prepared.build, _environment(variant))


def _environment(variant: Variant) -> dict[str, str]:
    """After 10.0, configure wants Python packages that Debian strips from QEMU's source."""
    if variant.suite == debian.SUITE:
        return meson.environment()
    host.require("python3-pip", "python3-wheel")
    return meson.environment(debian.unpacked("qmp", "python3-qemu-qmp", suite=variant.suite))
