# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel of Debian's previous release, laid out for `fabric run --kernel`."""

from pathlib import Path

from rdma_uet.build import cache, debian

_METAPACKAGE = "linux-image-amd64"


def kernel() -> Path:
    """The file to boot. Its modules are beside it, and it has no headers."""

    def make(folder: Path) -> None:
        image = debian.first_dependency(_METAPACKAGE, debian.OLDSTABLE)
        debian.unpack_packages(folder, image, suite=debian.OLDSTABLE)

    return next(cache.result("kernel-oldstable", debian.OLDSTABLE, make).glob("boot/vmlinuz-*"))
