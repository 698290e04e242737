# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that a VM boots from: Debian's kernel and disk, and a layer with all that is ours."""

from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, module, rootfs, tools, userland
from rdma_uet.build.initrd import initrd
from rdma_uet.build.sources import Snapshot


@dataclass(frozen=True)
class Guest:
    """Files in the cache. None of them is ever modified."""

    kernel: Path
    initrd: Path
    root: Path
    layer: Path


def guest() -> Guest:
    """The guest, with the checkout's driver, provider and programs."""
    system = rootfs.rootfs()
    return Guest(system.kernel, initrd(system), rootfs.image(), _layer(system))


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
