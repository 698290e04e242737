# SPDX-License-Identifier: GPL-2.0-or-later
"""The project's version and copyright file."""

import re
import shutil
from pathlib import Path

from rdma_uet.program import CHECKOUT, Error

COPYRIGHT = "debian/copyright"


def version() -> str:
    """The version that meson.build declares. A test holds debian/changelog to it."""
    declared = re.search(r"\bversion: '([^']+)'", (CHECKOUT / "meson.build").read_text())
    if not declared:
        raise Error("meson.build declares no version")
    return declared[1]


def write_copyright(package: str, prefix: Path) -> Path:
    """Give a package its copyright file, and return the folder for its other documents."""
    folder = prefix / "share/doc" / package
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(CHECKOUT / COPYRIGHT, folder / "copyright")
    return folder
