# SPDX-License-Identifier: GPL-2.0-or-later
"""What packaging/ says about each package, and the project's version."""

import re
import textwrap
from pathlib import Path

from rdma_uet.program import CHECKOUT, Error

FOLDER = "packaging"


def version() -> str:
    """The version that meson.build declares."""
    declared = re.search(r"\bversion: '([^']+)'", (CHECKOUT / "meson.build").read_text())
    if not declared:
        raise Error("meson.build declares no version")
    return declared[1]


def has(name: str) -> bool:
    """Whether packaging/ has a file."""
    return (CHECKOUT / FOLDER / name).exists()


def text(name: str, **values: str) -> str:
    """A file of packaging/ with each @NAME@ filled in, less a first line that is an SPDX tag."""
    values["VERSION"] = version()
    template = re.sub(r"\A# SPDX-.*\n", "", (CHECKOUT / FOLDER / name).read_text())
    return re.sub(r"@([A-Z_]+)@", lambda found: values[found[1]], template)


def write_copyright(package: str, prefix: Path) -> Path:
    """Give a package its copyright file, and return the folder for its other documents."""
    header, rest = text("copyright").split("\n\n", 1)
    if has(f"{package}/others"):
        header += "\nComment:\n" + textwrap.indent(text(f"{package}/others").rstrip(), " ")
    folder = prefix / "share/doc" / package
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "copyright").write_text(f"{header}\n\n{rest}")
    return folder
