# SPDX-License-Identifier: GPL-2.0-or-later
"""The `package` command."""

from pathlib import Path

from rdma_uet.package import packages
from rdma_uet.program import Parser, UsageError

_SIDES = {"host": packages.for_host, "guest": packages.for_guest}


def main(arguments: list[str]) -> int:
    """Build the packages and print where each is."""
    parser = Parser(description="Build the Debian packages, in DIR/host and DIR/guest.")
    parser.add_argument(
        "folder", nargs="?", default="dist", type=Path, metavar="DIR", help="default: dist"
    )
    parser.add_argument("--only", choices=_SIDES, help="build the packages of one side")
    options = parser.parse_args(arguments)
    folders = {x: options.folder.absolute() / x for x in _SIDES if options.only in (None, x)}
    for folder in folders.values():
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot create {folder}: {error.strerror}") from error
    for side, folder in folders.items():
        print(*_SIDES[side](folder), sep="\n", flush=True)
    return 0
