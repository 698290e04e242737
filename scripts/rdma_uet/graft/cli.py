# SPDX-License-Identifier: GPL-2.0-or-later
"""The `graft` command."""

import re
from pathlib import Path

from rdma_uet.build import graft
from rdma_uet.graft import series
from rdma_uet.program import CHECKOUT, Error, Parser, UsageError, say

_OLDEST = 10


def main(arguments: list[str]) -> int:
    """Change the tree, or write patches for it and print their names."""
    parser = Parser(description="Add the device and its qtests to a QEMU source tree.")
    parser.add_argument("tree", type=Path, metavar="TREE", help="QEMU's source, 10.0 or later")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--link", action="store_true", help="link to this checkout instead of copying")
    how.add_argument(
        "--patches",
        type=Path,
        metavar="DIR",
        help="leave the tree alone, and write a series for it",
    )
    parser.add_argument("--signoff", action="store_true", help="sign off the patches as yourself")
    options = parser.parse_args(arguments)
    if options.signoff and not options.patches:
        raise UsageError("--signoff needs --patches")
    _check_version(options.tree)
    if options.patches:
        print(*series.write(options.tree, options.patches.absolute(), options.signoff), sep="\n")
        return 0
    if options.link:
        graft.link(CHECKOUT, options.tree)
    else:
        graft.copy(options.tree)
    say(f"Added the device to {options.tree}; configure and build QEMU as usual")
    return 0


def _check_version(tree: Path) -> None:
    file = tree / "VERSION"
    version = re.match(r"(\d+)\.\d+", file.read_text(errors="replace") if file.is_file() else "")
    if not version:
        raise Error(f"{tree} is not a QEMU source tree: it has no VERSION")
    if int(version[1]) < _OLDEST:
        raise Error(f"{tree} is QEMU {version[0]}; the device needs {_OLDEST}.0 or later")
