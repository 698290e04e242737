# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that a VM boots from: Debian's kernel and disk, and a layer with what is ours."""

import enum
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, debian, module, prebuilt, rootfs, tools, userland
from rdma_uet.build.initrd import initrd
from rdma_uet.build.sources import Snapshot
from rdma_uet.program import INSTALLED

_SHARE_DAEMON = "scripts/guest/fabric-share.c"
# It is static because it also runs in users' images, whose C library may be older.
_DAEMON_FLAGS = ("-O2", "-Wall", "-Wextra", "-Werror", "-s", "-static")
# This file makes libibverbs load our provider.
_PROVIDER_SETTING = "etc/libibverbs.d/rdma_uet.driver"


class Layer(enum.Enum):
    """How much of ours a guest has. Each includes those before it."""

    AGENT = "the launcher's agent and commands"
    PROGRAMS = "the examples and test programs"
    ALL = "the driver and the provider"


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
    # The user's own kernel may lack virtiofs.
    has_virtiofs: bool = True
    # The Debian release of `root`.
    release: str = debian.SUITE
    # Disks that are stacked on all those, with what runs a container.
    runtime: tuple[Path, ...] = ()
    # Disks that the node does not mount as it boots, by their serial numbers.
    volumes: tuple[tuple[str, Path], ...] = ()


def guest(
    packages: Sequence[str] = (), ours: Layer = Layer.ALL, release: str = debian.SUITE
) -> Guest:
    """A release's guest, with the checkout's files and any extra packages."""
    root = rootfs.image(release)
    if INSTALLED:
        disk = prebuilt.AGENT if ours is Layer.AGENT else prebuilt.LAYER
        names = (prebuilt.SYSTEM, prebuilt.KERNEL, prebuilt.INITRD, disk)
        top, kernel, archive, layer = map(prebuilt.guest, names)
    else:
        system = rootfs.rootfs(release)
        top, kernel, archive = system.path, system.kernel, initrd(system)
        layer = _layer(system, ours)
    additions = _additions(top, sorted(set(packages)), release) if packages else None
    return Guest(kernel, archive, root, layer, additions, release=release)


def _additions(system: Path, packages: list[str], release: str) -> Path:
    """Packages are unpacked and not configured, since that needs no root and no boot."""

    def make(folder: Path) -> None:
        root = folder / "root"
        debian.unpack_additions(system, root, packages, release)
        tools.output(["chmod", "--recursive", "a+rX", root])
        rootfs.make_image("Packing the extra packages", root, folder / "additions.erofs")
        cache.remove(root)

    # An installed product's system keeps its path across upgrades, so its content is the key.
    identity = (system / debian.STATUS).read_bytes() if INSTALLED else rootfs.Rootfs(system)
    return cache.result("additions", (identity, packages), make) / "additions.erofs"


def _layer(system: rootfs.Rootfs, ours: Layer) -> Path:
    parts = [module.installed(system)] if ours is Layer.ALL else []
    if ours is not Layer.AGENT:
        parts.append(userland.installed(system))
    agent, daemon = Snapshot.of("scripts/guest"), _share_daemon(system)

    def make(folder: Path) -> None:
        agent.mirror(folder / "mirror")
        root = folder / "root"
        (root / "usr/local").mkdir(parents=True)
        for part in parts:
            tools.output(["cp", "--archive", "--link", f"{part}/.", root])
        if ours is Layer.PROGRAMS:
            (root / _PROVIDER_SETTING).unlink()
        for name in ("bin", "libexec"):
            (folder / "mirror/scripts/guest" / name).rename(root / "usr/local" / name)
        shutil.copy(daemon, root / "usr/local/libexec")
        # Whatever the host's umask, the guest's unprivileged user must be able to read it all.
        tools.output(["chmod", "--recursive", "a+rX", root])
        rootfs.make_image("Packing our files for the guest", root, folder / "layer.erofs")
        cache.remove(folder / "mirror")
        cache.remove(root)

    return cache.result(system.result_name("layer"), (parts, agent, daemon), make) / "layer.erofs"


def _share_daemon(system: rootfs.Rootfs) -> Path:
    source = Snapshot.of(_SHARE_DAEMON)

    def make(folder: Path) -> None:
        source.write(folder)
        gcc = ["gcc", *_DAEMON_FLAGS, "-o", "/build/fabric-share"]
        command = [*system.enter({"/build": folder}), *gcc, f"/build/{_SHARE_DAEMON}"]
        tools.step("Building the shared folder's daemon", command)

    return cache.result("share-daemon", (system, _DAEMON_FLAGS, source), make) / "fabric-share"
