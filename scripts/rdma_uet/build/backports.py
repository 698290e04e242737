# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's system with the kernel of Debian's backports in place of the stock one."""

from pathlib import Path

from rdma_uet.build import cache, debian, kernels, rootfs, tools

_PACKAGES = ("linux-image-amd64", "linux-headers-amd64")


def system() -> rootfs.Rootfs:
    """A system in which to build for that kernel. Its other files are links to the guest's."""
    stock = rootfs.rootfs()

    def make(folder: Path) -> None:
        newer = kernels.replace_kernel(stock, folder / "root", _PACKAGES, debian.BACKPORTS)
        # Only the package's install script would put the kernel in /boot.
        newer.kernel.hardlink_to(newer.path / "usr/lib/modules" / newer.release / "vmlinuz")
        depmod = newer.enter({"/usr/lib/modules": newer.path / "usr/lib/modules"})
        tools.step("Indexing the backports kernel's modules", [*depmod, "depmod", newer.release])

    return rootfs.Rootfs(cache.result("rootfs-backports", (stock, _PACKAGES), make) / "root")
