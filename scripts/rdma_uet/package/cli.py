# SPDX-License-Identifier: GPL-2.0-or-later
"""The `package` command."""

import shutil
import tempfile
from pathlib import Path

from rdma_uet.build import cache, debian
from rdma_uet.package import archive, debs, image
from rdma_uet.program import Parser, UsageError

_KINDS = ("host", "guest", "archive", "image")


def main(arguments: list[str]) -> int:
    """Build the packages, the archive and the image, and print where each is."""
    parser = Parser(
        description="Build the Debian packages in DIR/host and DIR/guest, an archive for any Linux"
        " in DIR/archive, and an OCI image in DIR/image."
    )
    parser.add_argument(
        "folder", nargs="?", default="dist", type=Path, metavar="DIR", help="default: dist"
    )
    parser.add_argument(
        "--only", action="append", choices=_KINDS, help="build only this kind; may be repeated"
    )
    parser.add_argument(
        "--release",
        type=str.lower,
        choices=debian.RELEASES,
        default=debian.SUITE,
        help=f"the Debian release that the guest's packages are for (default: {debian.SUITE})",
    )
    options = parser.parse_args(arguments)
    folders = {x: options.folder.absolute() / x for x in _KINDS if x in (options.only or _KINDS)}
    for folder in folders.values():
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot create {folder}: {error.strerror}") from error
    for kind, folder in folders.items():
        with tempfile.TemporaryDirectory(dir=cache.work_tree("package")) as scratch:
            for path in _build(kind, options.release, Path(scratch)):
                print(shutil.move(path, folder / path.name), flush=True)
    return 0


def _build(kind: str, release: str, scratch: Path) -> list[Path]:
    if kind == "archive":
        return archive.build(scratch)
    if kind == "image":
        return image.build(scratch)
    return debs.build(kind, release, scratch)
