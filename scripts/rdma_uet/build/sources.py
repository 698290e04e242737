# SPDX-License-Identifier: GPL-2.0-or-later
"""Snapshots of our sources, which do not depend on the checkout's path or timestamps.

Builds never read the checkout. They read a mirror in the cache, in which a file is rewritten
only when its content differs, so any number of checkouts can share one incremental build.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.program import CHECKOUT

_MANIFEST = ".mirrored.json"


def walk(*paths: str) -> Iterator[Path]:
    """The files at or below paths of the checkout, but not those left by editors and Python."""
    for top in (CHECKOUT / path for path in paths):
        for path in [top, *sorted(top.rglob("*"))]:
            parts = path.relative_to(CHECKOUT).parts[1:]
            ignored = any(p.startswith(".") or p.endswith("~") or p == "__pycache__" for p in parts)
            if path.is_file() and not ignored:
                yield path


@dataclass(frozen=True)
class File:
    """A source file's content."""

    data: bytes
    executable: bool


@dataclass(frozen=True)
class Snapshot:
    """Files read once, so that an edit during a build cannot be cached under the wrong name."""

    files: dict[str, File]

    @classmethod
    def of(cls, *paths: str) -> "Snapshot":
        """Read files and folders of the checkout."""
        return cls(
            {
                str(path.relative_to(CHECKOUT)): File(path.read_bytes(), os.access(path, os.X_OK))
                for path in walk(*paths)
            }
        )

    def without(self, *folders: str) -> "Snapshot":
        """The files that are in none of the folders."""
        prefixes = tuple(f"{folder}/" for folder in folders)
        return Snapshot({k: v for k, v in self.files.items() if not k.startswith(prefixes)})

    def __or__(self, other: "Snapshot") -> "Snapshot":
        return Snapshot(self.files | other.files)

    def mirror(self, folder: Path) -> None:
        """Make the folder hold these files, leaving alone whatever a build put beside them."""
        folder.mkdir(parents=True, exist_ok=True)
        manifest = folder / _MANIFEST
        before: list[str] = json.loads(manifest.read_text()) if manifest.exists() else []
        for name in before - self.files.keys():
            (folder / name).unlink(missing_ok=True)
        write_if_changed(manifest, json.dumps(list(self.files)).encode())
        self.write(folder)

    def write(self, folder: Path) -> None:
        """Put these files below a folder."""
        for name, file in self.files.items():
            write_if_changed(folder / name, file.data)
            (folder / name).chmod(0o755 if file.executable else 0o644)


def write_if_changed(path: Path, data: bytes) -> None:
    """Replace a file atomically, or keep its timestamp if it already has this content."""
    if path.exists() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(data)
    partial.replace(path)
