# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian 13's virtiofsd. It brings its own C library, since Debian 12's is too old for it."""

import shutil
from pathlib import Path

from rdma_uet.build import cache, debian, prebuilt
from rdma_uet.program import CHECKOUT, INSTALLED

_LOADER = "ld-linux-x86-64.so.2"
_PROGRAM = "virtiofsd"
_LIBRARIES = (
    _LOADER,
    "libc.so.6",
    "libm.so.6",
    "libgcc_s.so.1",
    "libcap-ng.so.0",
    "libseccomp.so.2",
)
# The copyright file of libgcc-s1 is in gcc-14-base.
_PACKAGES = (_PROGRAM, "libc6", "libgcc-s1", "gcc-14-base", "libcap-ng0", "libseccomp2")


def files() -> Path:
    """A folder with the program, its libraries, and a file copyright.PACKAGE for each package."""
    if INSTALLED:
        return CHECKOUT / prebuilt.VIRTIOFSD

    def make(folder: Path) -> None:
        unpacked, kept = folder / "packages", folder / "files"
        debian.unpack_packages(unpacked, *_PACKAGES)
        kept.mkdir()
        shutil.copy(unpacked / "usr/libexec" / _PROGRAM, kept)
        for name in _LIBRARIES:
            shutil.copy(unpacked / "usr/lib/x86_64-linux-gnu" / name, kept)
        for path in unpacked.glob("usr/share/doc/*/copyright"):
            shutil.copy(path, kept / f"copyright.{path.parent.name}")
        cache.remove(unpacked)

    return cache.result(_PROGRAM, (debian.SUITE, _PACKAGES, _LIBRARIES), make) / "files"


def command() -> list[str]:
    """The command that runs it, from any folder that the files are in."""
    folder = files()
    # The loader expands $ORIGIN, whereas a folder's own name might hold one of its separators.
    return [str(folder / _LOADER), "--library-path", "$ORIGIN", str(folder / _PROGRAM)]
