# SPDX-License-Identifier: GPL-2.0-or-later
"""The `format` command."""

from pathlib import Path

from rdma_uet.program import CHECKOUT, Parser, UsageError
from rdma_uet.suite import files, linters, python


def main(arguments: list[str]) -> int:
    """Rewrite C and Python files in the layout that the linters check."""
    parser = Parser(description="Reformat C and Python sources in place.")
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="files or folders (default: all)"
    )
    paths: list[Path] = [path.resolve() for path in parser.parse_args(arguments).paths]
    if missing := [path for path in paths if not path.exists()]:
        raise UsageError(f"{missing[0]} does not exist")

    def chosen(sources: list[Path]) -> list[Path]:
        return [x for x in sources if any(map((CHECKOUT / x).is_relative_to, paths or [CHECKOUT]))]

    if c := chosen(files.c()):
        linters.run([linters.llvm("clang-format"), "-i", *c])
    if sources := chosen(files.python()):
        python.reformat(sources)
    return 0
