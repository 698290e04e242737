# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU with the device in it: one build for use, and a minimal one with sanitizers."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, debian, host, meson, tools
from rdma_uet.build.graft import graft
from rdma_uet.build.sources import Snapshot, write_if_changed

BINARY = "qemu-system-x86_64"
DEVICE_SOURCES = ("hw/rdma-uet", "include/hw/rdma-uet")

_PACKAGES = (
    "build-essential",
    "libattr1-dev",
    "libdeflate-dev",
    "libglib2.0-dev",
    "libslirp-dev",
    "pkgconf",
    "zlib1g-dev",
)
_LIBRARIES = ("libqemuutil.a", "libqom.a", "libevent-loop-base.a", "tests/qtest/libqos/libqos.a")
_COMMON_OPTIONS = (
    f"--python={meson.PYTHON}",
    "--target-list=x86_64-softmmu",
    "--without-default-features",
    "--disable-docs",
    "--disable-download",
    "--disable-install-blobs",
    "--disable-debug-info",
    "--enable-werror",
    "--enable-kvm",
)


@dataclass(frozen=True)
class Variant:
    """One configuration of QEMU. With `devices` it has only those, not the default set."""

    name: str
    options: tuple[str, ...]
    devices: tuple[str, ...] = ()


REGULAR = Variant("qemu", ("--enable-tcg", "--enable-slirp", "--enable-virtfs", "--enable-attr"))

# qtests run no guest code, so TCG and most devices would only lengthen this build.
SANITIZED = Variant(
    "qemu-sanitized",
    ("--disable-tcg", "--enable-asan", "--enable-ubsan", "--extra-cflags=-g1", "-Doptimization=1"),
    ("Q35", "PCIE_PORT", "RDMA_UET"),
)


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


def source() -> Path:
    """QEMU's source as released."""
    return cache.result(
        "qemu-source", debian.SUITE, lambda folder: debian.unpack_source("qemu", folder)
    )


def binary(variant: Variant = REGULAR) -> Path:
    """The emulator, built from the checkout's device sources. It finds its firmware by itself."""
    device = Snapshot.of(*DEVICE_SOURCES)
    firmware = debian.unpacked("firmware", "seabios", "qemu-system-data", "ipxe-qemu")

    def make(folder: Path) -> None:
        with tree(variant, device) as prepared:
            prepared.make(f"Building {variant.name}", BINARY)
            shutil.copy(prepared.build / BINARY, folder)
        # QEMU looks here, beside its executable, in place of its installation prefix.
        share = folder / "qemu-bundle/usr/local/share"
        share.mkdir(parents=True)
        (share / "qemu").symlink_to(firmware / "usr/share/qemu")
        (share / "qemu-firmware").symlink_to(firmware / "usr/share/seabios")

    return cache.result(variant.name, (_recipe(variant), device, firmware), make) / BINARY


@contextmanager
def tree(variant: Variant, device: Snapshot) -> Iterator[Tree]:
    """Lock a configured tree that holds the given device sources."""
    host.require(*_PACKAGES)
    with cache.lock(f"{variant.name}-tree"):
        top = cache.work_tree(variant.name, _recipe(variant))
        prepared = Tree(top)
        (device | Snapshot.of("tests/qtest")).mirror(prepared.ours)
        if not (top / "configured").exists():
            _configure(variant, prepared)
            (top / "configured").touch()
        graft(prepared.ours, prepared.source)
        yield prepared


def _recipe(variant: Variant) -> object:
    return debian.SUITE, host.release(), _COMMON_OPTIONS, variant


def _configure(variant: Variant, prepared: Tree) -> None:
    cache.remove(prepared.source)
    cache.remove(prepared.build)
    # Hard links are safe because the graft replaces files and never writes into them.
    tools.output(["cp", "--archive", "--link", source(), prepared.source])
    graft(prepared.ours, prepared.source)
    # Debian strips the firmware from QEMU's source, but not the rules that unpack it.
    write_if_changed(prepared.source / "pc-bios/meson.build", b"roms = []\n")
    options = [*_COMMON_OPTIONS, *variant.options]
    if variant.devices:
        choice = prepared.source / "configs/devices/x86_64-softmmu/chosen.mak"
        choice.write_text("".join(f"CONFIG_{name}=y\n" for name in variant.devices))
        options += ["--without-default-devices", "--with-devices-x86_64=chosen"]
    prepared.build.mkdir()
    configure: tools.Command = [prepared.source / "configure", *options]
    tools.step(f"Configuring {variant.name}", configure, prepared.build, meson.environment())
