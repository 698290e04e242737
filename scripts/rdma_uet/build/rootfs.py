# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's Debian system: a folder to compile in, and a disk image to boot from.

It holds nothing of ours, so it is made once. Our files are a layer on top (see guest).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, debian, host, prebuilt, tools
from rdma_uet.program import INSTALLED

_PACKAGES = (
    # The system, and the tools that commands in a fabric can count on.
    *("linux-image-amd64", "tiny-initramfs", "busybox-static", "kmod", "procps", "util-linux"),
    *("iproute2", "iputils-ping", "ethtool", "udhcpc", "curl", "netbase"),
    *("pciutils", "strace", "tcpdump", "python3"),
    *("rdma-core", "ibverbs-providers", "ibverbs-utils", "rdmacm-utils", "perftest"),
    "python3-pyverbs",
    # What builds our module and programs, and configures rdma-core's private headers.
    *("linux-headers-amd64", "gcc", "make", "libc6-dev", "sparse", "meson", "pkgconf", "cmake"),
    *("libibverbs-dev", "librdmacm-dev"),
)

_BOOTSTRAP_OPTIONS = (
    "--mode=root",
    "--variant=apt",
    "--architectures=amd64",
    "--format=tar",
    f"--include={','.join(_PACKAGES)}",
    "--customize-hook=chroot $1 useradd --create-home --uid 1000 --shell /bin/bash user",
    # An emulated CPU needs seconds to decompress the modules that every boot loads.
    "--customize-hook=cd $1/usr/lib/modules/*/kernel && find drivers/infiniband drivers/virtio"
    " drivers/net/virtio_net.ko.xz -name '*.ko.xz' -exec xz --decompress {} +",
    "--customize-hook=chroot $1 depmod $(ls $1/usr/lib/modules)",
    "--customize-hook=mkdir $1/mnt/share $1/build $1/rdma-core",
)


@dataclass(frozen=True)
class Rootfs:
    """The unpacked system."""

    path: Path

    @property
    def modules(self) -> Path:
        """Where /usr/lib/modules is on the host."""
        return self.path / "usr/lib/modules"

    @property
    def release(self) -> str:
        """The kernel's `uname -r`."""
        return next(self.modules.iterdir()).name

    @property
    def kernel(self) -> Path:
        """The kernel to boot."""
        return self.path / "boot" / f"vmlinuz-{self.release}"

    def query(self, template: str, *packages: str) -> str:
        """What dpkg-query says about some of the installed packages, or all."""
        options = (f"--admindir={(self.path / debian.STATUS).parent}", f"--showformat={template}")
        return tools.output(["dpkg-query", *options, "--show", *packages])

    def enter(self, mounts: Mapping[str, Path]) -> list[str]:
        """The prefix that runs a command in the system, without root. Only `mounts` can change."""
        host.require("bubblewrap")
        prefix = ["bwrap", "--die-with-parent", "--unshare-pid", "--ro-bind", str(self.path), "/"]
        prefix += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--chdir", "/"]
        prefix += ["--setenv", "HOME", "/tmp", "--unsetenv", "TMPDIR"]
        for inside, outside in mounts.items():
            prefix += ["--bind", str(outside), inside]
        return prefix


def rootfs() -> Rootfs:
    """Debian with its stock kernel and rdma-core."""
    if INSTALLED:
        return _unpacked(image())

    def make(folder: Path) -> None:
        host.require("mmdebstrap", "xz-utils")
        archive = folder / "root.tar"
        archive.touch()  # Otherwise root would own it.
        bootstrap = [*host.as_root("make the guest's file system"), "mmdebstrap", "--verbose"]
        bootstrap += [*_BOOTSTRAP_OPTIONS, debian.SUITE, str(archive), debian.source_line()]
        tools.step("Installing Debian for the guest", bootstrap)
        (folder / "root").mkdir()
        unpack = ["tar", "-xf", str(archive), "--exclude=./dev/*"]
        unpack += ["--no-same-owner", "--no-same-permissions"]
        tools.step("Unpacking the guest", unpack, cwd=folder / "root")
        archive.unlink()

    return Rootfs(cache.result("rootfs", (debian.SUITE, _BOOTSTRAP_OPTIONS), make) / "root")


def _unpacked(disk: Path) -> Rootfs:
    def make(folder: Path) -> None:
        host.require("erofs-utils")
        unpack: tools.Command = ["fsck.erofs", f"--extract={folder}/root", "--no-preserve", disk]
        tools.step("Unpacking the guest", unpack)

    return Rootfs(cache.result("rootfs", (disk, disk.stat().st_mtime_ns), make) / "root")


def make_image(title: str, folder: Path, image: Path) -> None:
    """Pack a folder as a read-only file system in which root owns everything."""
    host.require("erofs-utils")
    tools.step(title, ["mkfs.erofs", "--quiet", "--all-root", "-x-1", image, folder])


def image() -> Path:
    """The system as a disk."""
    if INSTALLED:
        return prebuilt.guest(prebuilt.ROOT)
    system = rootfs()

    def make(folder: Path) -> None:
        make_image("Making the guest's disk", system.path, folder / "root.erofs")

    return cache.result("root-image", system, make) / "root.erofs"
