# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's files below a prefix. Nothing in them names it, so they run from anywhere."""

import shutil
from pathlib import Path

from rdma_uet.build import bundles, cache, debian, meson, module, prebuilt, qemu, rootfs, tools
from rdma_uet.build.guest import Layer, guest
from rdma_uet.build.sources import File, Snapshot
from rdma_uet.package import metadata
from rdma_uet.program import INSTALLED_MARK

PRIVATE = "lib/rdma-uet"
_EMULATOR = f"{PRIVATE}/{prebuilt.QEMU}/{qemu.BINARY}"
COMMANDS = ("demo", "fabric", "inspect")
# Packs files so that root owns them and everybody can read them.
TAR = ("tar", "--create", "--sort=name", "--owner=root:0", "--group=root:0", "--mode=go-w,a+rX")
_DEVELOPMENT = tuple(
    f"scripts/rdma_uet/{name}" for name in ("bench", "fuzz", "graft", "package", "suite")
)
_MANUAL = ("README.md", "CONTRIBUTING.md", "SECURITY.md", "action.yml", "docs", "examples")
# Debian's firmware for other architectures is left out.
_FIRMWARE = (
    "seabios/*.bin",
    "qemu/*.rom",
    *("qemu/kvmvapic.bin", "qemu/linuxboot*.bin", "qemu/multiboot*.bin", "qemu/pvh.bin"),
)


def files() -> Path:
    """A cached folder with bin/, lib/ and share/."""
    emulator, built, system = qemu.binary(), guest(), rootfs.rootfs()
    guest_files = {
        prebuilt.KERNEL: built.kernel,
        prebuilt.INITRD: built.initrd,
        prebuilt.ROOT: built.root,
        prebuilt.LAYER: built.layer,
        prebuilt.AGENT: guest(ours=Layer.AGENT).layer,
        f"{prebuilt.SYSTEM}/{debian.STATUS}": system.path / debian.STATUS,
    }
    launcher = _launcher()
    bundled = {x.name: x.files() for x in (bundles.EROFS, bundles.VIRTIOFSD)}
    manual = Snapshot.of(*_MANUAL)
    recipe = Snapshot.of(metadata.COPYRIGHT, "scripts/rdma_uet/package")

    def make(folder: Path) -> None:
        top = folder / "prefix"
        launcher.write(top / PRIVATE)
        (top / PRIVATE / INSTALLED_MARK).write_text(f"{metadata.version()}\n")
        (top / "bin").mkdir()
        for name in COMMANDS:
            (top / f"bin/rdma-uet-{name}").symlink_to(f"../{PRIVATE}/scripts/{name}")
        shutil.copy(Path(__file__).with_name("qemu.sh"), top / "bin/rdma-uet-qemu")
        documents = metadata.write_copyright("rdma-uet", top)
        manual.write(documents)
        _add_emulator(emulator, top / _EMULATOR, documents)
        for name, source in bundled.items():
            link(source, top / PRIVATE / name)
            for path in sorted((top / PRIVATE / name).glob("copyright.*")):
                path.rename(documents / path.name)
        for name, source in guest_files.items():
            link(source, top / PRIVATE / prebuilt.GUEST / name)
        listing = metadata.write_copyright("rdma-uet-image", top) / "sources"
        listing.write_text(system.query("${Package} ${source:Package} ${source:Version}\n"))
        # Undo the umask: everybody may read, and only the owner may write.
        tools.output(["chmod", "--recursive", "a-s,u+w,go-w,a+rX", top])

    inputs = (metadata.version(), emulator, bundled, guest_files, launcher, manual, recipe)
    return cache.result("prefix", inputs, make) / "prefix"


def link(source: Path, destination: Path) -> None:
    """Copy a file or folder within the cache, without taking more room."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    tools.output(["cp", "--archive", "--link", "--no-target-directory", source, destination])


def _launcher() -> Snapshot:
    """The commands, and the sources with which they adapt the guest to another kernel."""
    commands = {
        name: File(f"#!{meson.PYTHON}\n".encode() + file.data.partition(b"\n")[2], True)
        for name, file in Snapshot.of(*(f"scripts/{x}" for x in COMMANDS)).files.items()
    }
    library = Snapshot.of("scripts/rdma_uet", "scripts/guest").without(*_DEVELOPMENT)
    return Snapshot(commands) | library | module.sources()


def _add_emulator(built: Path, installed: Path, documents: Path) -> None:
    share = installed.parent / qemu.BUNDLE / "qemu"
    share.mkdir(parents=True)
    tools.output(["strip", "-o", installed, built])
    blobs = qemu.firmware() / "usr/share"
    for pattern in _FIRMWARE:
        for path in blobs.glob(pattern):
            shutil.copy(path, share)
    for path in blobs.glob("doc/*/copyright"):
        shutil.copy(path, documents / f"copyright.{path.parent.name}")
