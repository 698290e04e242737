# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs of Debian 13 that bring their own libraries, so that they run on any host."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, debian
from rdma_uet.program import CHECKOUT, INSTALLED

_LOADER = "ld-linux-x86-64.so.2"


@dataclass(frozen=True)
class Bundle:
    """Programs, by their paths below /usr, with their libraries and the packages of both."""

    name: str
    programs: tuple[str, ...]
    libraries: tuple[str, ...]
    packages: tuple[str, ...]

    def files(self) -> Path:
        """A folder with them all, and with a file copyright.PACKAGE for each package."""
        if INSTALLED:
            return CHECKOUT / self.name

        def make(folder: Path) -> None:
            unpacked, kept = folder / "packages", folder / "files"
            debian.unpack_packages(unpacked, "libc6", *self.packages)
            kept.mkdir()
            for path in self.programs:
                shutil.copy(unpacked / "usr" / path, kept)
            for name in (_LOADER, "libc.so.6", *self.libraries):
                shutil.copy(unpacked / "usr/lib/x86_64-linux-gnu" / name, kept)
            for notice in unpacked.glob("usr/share/doc/*/copyright"):
                shutil.copy(notice, kept / f"copyright.{notice.parent.name}")
            cache.remove(unpacked)

        return cache.result(self.name, (debian.SUITE, self), make) / "files"

    def command(self, program: str) -> list[str]:
        """The command that runs a program, from any folder that the files are in."""
        folder = self.files()
        # The loader expands $ORIGIN, whereas a folder's own name might hold one of its separators.
        return [str(folder / _LOADER), "--library-path", "$ORIGIN", str(folder / program)]


VIRTIOFSD = Bundle(
    "virtiofsd",
    ("libexec/virtiofsd",),
    ("libm.so.6", "libgcc_s.so.1", "libcap-ng.so.0", "libseccomp.so.2"),
    # The copyright file of libgcc-s1 is in gcc-14-base.
    ("virtiofsd", "libgcc-s1", "gcc-14-base", "libcap-ng0", "libseccomp2"),
)

# An older mkfs.erofs cannot read a tar stream, which is how a container keeps its files' owners.
EROFS = Bundle(
    "erofs",
    ("bin/mkfs.erofs", "bin/fsck.erofs", "bin/zstd"),
    (
        *("libdeflate.so.0", "liblz4.so.1", "liblzma.so.5", "libpcre2-8.so.0", "libselinux.so.1"),
        *("libuuid.so.1", "libxxhash.so.0", "libz.so.1", "libzstd.so.1"),
    ),
    (
        *("erofs-utils", "zstd", "libdeflate0", "liblz4-1", "liblzma5", "libpcre2-8-0"),
        *("libselinux1", "libuuid1", "libxxhash0", "zlib1g", "libzstd1"),
    ),
)
