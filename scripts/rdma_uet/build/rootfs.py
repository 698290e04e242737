# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's Debian system: a folder to compile in, and a disk image to boot from.

It holds nothing of ours, so it is made once. Our files are a layer on top (see guest).
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, debian, host, prebuilt, tools, userns
from rdma_uet.program import INSTALLED, UsageError

_PACKAGES = (
    # The system, and the tools that commands in a fabric can count on.
    *("linux-image-amd64", "tiny-initramfs", "busybox-static", "kmod", "procps", "util-linux"),
    *("iproute2", "iputils-ping", "ethtool", "udhcpc", "curl", "netbase"),
    *("pciutils", "strace", "tcpdump", "python3"),
    *("rdma-core", "ibverbs-providers", "ibverbs-utils", "rdmacm-utils", "perftest"),
    "python3-pyverbs",
    # What builds our module and programs, and the user's own.
    *("linux-headers-amd64", "gcc", "make", "libc6-dev", "sparse", "meson", "pkgconf", "cmake"),
    *("libibverbs-dev", "librdmacm-dev", "libfabric-dev", "libfabric-bin"),
)

# The default release has these without asking.
_IMPLIED_PACKAGES = ("mount", "passwd", "xz-utils")

# An emulated CPU needs seconds to decompress the modules that every boot loads.
_DECOMPRESS_MODULES = (
    "--customize-hook=cd $1/usr/lib/modules/*/kernel && find drivers/infiniband drivers/virtio"
    " drivers/net/virtio_net.ko.xz -name '*.ko.xz' -exec xz --decompress {} +"
)


@dataclass(frozen=True)
class Rootfs:
    """The unpacked system."""

    path: Path

    @property
    def suite(self) -> str:
        """The Debian release, such as `trixie`."""
        names = (self.path / "usr/lib/os-release").read_text()
        return str(re.findall(r"(?m)^VERSION_CODENAME=(\w+)", names)[0])

    def result_name(self, kind: str) -> str:
        """The cache's name for a kind of result that is built in this system."""
        return debian.result_name(kind, self.suite)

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
        prefix = [*userns.bwrap(), "--die-with-parent", "--unshare-pid"]
        prefix += ["--ro-bind", str(self.path), "/"]
        prefix += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--chdir", "/"]
        prefix += ["--setenv", "HOME", "/tmp", "--unsetenv", "TMPDIR"]
        for inside, outside in mounts.items():
            prefix += ["--bind", str(outside), inside]
        return prefix


def _bootstrap_options(suite: str) -> tuple[str, ...]:
    packages = _PACKAGES if suite == debian.SUITE else (*_PACKAGES, *_IMPLIED_PACKAGES)
    return (
        *("--mode=root", "--variant=apt", "--architectures=amd64", "--format=tar"),
        f"--include={','.join(packages)}",
        "--customize-hook=chroot $1 useradd --create-home --uid 1000 --shell /bin/bash user",
        # Debian 12 does not compress its modules.
        *(() if suite == debian.OLDSTABLE else (_DECOMPRESS_MODULES,)),
        "--customize-hook=chroot $1 depmod $(ls $1/usr/lib/modules)",
        "--customize-hook=mkdir $1/mnt/share $1/build $1/rdma-core",
    )


def rootfs(release: str = debian.SUITE) -> Rootfs:
    """A release of Debian with its stock kernel and rdma-core."""
    if INSTALLED:
        return _unpacked(image(release))
    options = _bootstrap_options(release)

    def make(folder: Path) -> None:
        host.require(*host.BOOTSTRAP, "xz-utils")
        archive = folder / "root.tar"
        archive.touch()  # Otherwise root would own it.
        bootstrap = [*host.as_root("make the guest's file system"), "mmdebstrap", "--verbose"]
        bootstrap += [debian.expiry_option(), *options]
        bootstrap += [release, str(archive), debian.source_line(suite=release)]
        tools.step(f"Installing Debian {release} for the guest", bootstrap)
        (folder / "root").mkdir()
        unpack = ["tar", "-xf", str(archive), "--exclude=./dev/*"]
        unpack += ["--no-same-owner", "--no-same-permissions"]
        tools.step("Unpacking the guest", unpack, cwd=folder / "root")
        archive.unlink()

    name = debian.result_name("rootfs", release)
    return Rootfs(cache.result(name, (release, options), make) / "root")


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


def image(release: str = debian.SUITE) -> Path:
    """The system as a disk."""
    if INSTALLED:
        if release != debian.SUITE:
            raise UsageError(
                f"the installed guest is Debian {debian.SUITE}: for {release}, give --boot a cloud"
                " image of it, or run scripts/fabric from the source"
            )
        return prebuilt.guest(prebuilt.ROOT)
    system = rootfs(release)

    def make(folder: Path) -> None:
        make_image("Making the guest's disk", system.path, folder / "root.erofs")

    return cache.result(system.result_name("root-image"), system, make) / "root.erofs"
