# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that a VM boots from: Debian's kernel and disk, and a layer with all that is ours."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, debian, module, rootfs, tools, userland
from rdma_uet.build.initrd import initrd
from rdma_uet.build.sources import Snapshot


@dataclass(frozen=True)
class Guest:
    """Files in the cache. None of them is ever modified."""

    kernel: Path
    initrd: Path
    root: Path
    layer: Path
    additions: Path | None
    # Disks with the user's own kernel modules.
    modules: tuple[Path, ...] = ()


def guest(packages: Sequence[str] = ()) -> Guest:
    """The guest, with the checkout's driver, provider and programs, and any extra packages."""
    system = rootfs.rootfs()
    additions = _additions(system, sorted(set(packages))) if packages else None
    return Guest(system.kernel, initrd(system), rootfs.image(), _layer(system), additions)


def _additions(system: rootfs.Rootfs, packages: list[str]) -> Path:
    """Packages are unpacked and not configured, since that needs no root and no boot."""

    def make(folder: Path) -> None:
        root = folder / "root"
        debian.unpack_additions(system.path, root, packages)
        tools.output(["chmod", "--recursive", "a+rX", root])
        rootfs.make_image("Packing the extra packages", root, folder / "additions.erofs")
        cache.remove(root)

    return cache.result("additions", (system, packages), make) / "additions.erofs"


def _layer(system: rootfs.Rootfs) -> Path:
    parts = (module.installed(system), userland.installed(system))
    agent = Snapshot.of("scripts/guest")

    def make(folder: Path) -> None:
        agent.mirror(folder / "mirror")
        root = folder / "root"
        (root / "usr/local").mkdir(parents=True)
        for part in parts:
            tools.output(["cp", "--archive", "--link", f"{part}/.", root])
        for name in ("bin", "libexec"):
            (folder / "mirror/scripts/guest" / name).rename(root / "usr/local" / name)
        # Whatever the host's umask, the guest's unprivileged user must be able to read it all.
        tools.output(["chmod", "--recursive", "a+rX", root])
        rootfs.make_image("Packing our files for the guest", root, folder / "layer.erofs")
        cache.remove(folder / "mirror")
        cache.remove(root)

    return cache.result("layer", (parts, agent), make) / "layer.erofs"
