# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian 13's erofs-utils and zstd, with their libraries, so that they run on any host.

Older versions of mkfs.erofs cannot read a tar stream, which is how owners are kept without root.
"""

import shutil
from pathlib import Path

from rdma_uet.build import cache, debian
from rdma_uet.program import CHECKOUT, INSTALLED

# Where an installed product has the files.
FOLDER = "erofs"

_LOADER = "ld-linux-x86-64.so.2"
_PROGRAMS = ("mkfs.erofs", "fsck.erofs", "zstd")
_LIBRARIES = {
    _LOADER: "libc6",
    "libc.so.6": "libc6",
    "libdeflate.so.0": "libdeflate0",
    "liblz4.so.1": "liblz4-1",
    "liblzma.so.5": "liblzma5",
    "libpcre2-8.so.0": "libpcre2-8-0",
    "libselinux.so.1": "libselinux1",
    "libuuid.so.1": "libuuid1",
    "libxxhash.so.0": "libxxhash0",
    "libz.so.1": "zlib1g",
    "libzstd.so.1": "libzstd1",
}
_PACKAGES = ("erofs-utils", "zstd", *dict.fromkeys(_LIBRARIES.values()))


def files() -> Path:
    """A folder with the programs, their libraries, and copyright.PACKAGE for each package."""
    if INSTALLED and (CHECKOUT / FOLDER).exists():
        return CHECKOUT / FOLDER

    def make(folder: Path) -> None:
        unpacked, kept = folder / "packages", folder / "files"
        debian.unpack_packages(unpacked, *_PACKAGES)
        kept.mkdir()
        for name in _PROGRAMS:
            shutil.copy(unpacked / "usr/bin" / name, kept)
        for name in _LIBRARIES:
            shutil.copy(unpacked / "usr/lib/x86_64-linux-gnu" / name, kept)
        for path in unpacked.glob("usr/share/doc/*/copyright"):
            shutil.copy(path, kept / f"copyright.{path.parent.name}")
        cache.remove(unpacked)

    return cache.result(FOLDER, (debian.SUITE, _PACKAGES, _PROGRAMS, _LIBRARIES), make) / "files"


def command(program: str) -> list[str]:
    """The command that runs one of the programs."""
    folder = files()
    return [str(folder / _LOADER), "--library-path", "$ORIGIN", str(folder / program)]
