# SPDX-License-Identifier: GPL-2.0-or-later
"""Adds the device and its qtests to a QEMU source tree: four folders and four lines."""

import shutil
from pathlib import Path

from rdma_uet.build.sources import Snapshot, write_if_changed
from rdma_uet.program import Error

# Our folder, and where it appears in QEMU's tree.
_FOLDERS = {
    "hw/rdma-uet": "hw/rdma-uet",
    "include/hw/rdma-uet": "include/hw/rdma-uet",
    "tests/driver": "tests/rdma-uet/driver",
    "tests/qtest": "tests/qtest/rdma-uet",
}

# QEMU's file, our line, and the line that ours follows (None for the end of the file).
_LINES = (
    ("hw/meson.build", "subdir('rdma-uet')", None),
    ("hw/Kconfig", "source rdma-uet/Kconfig", "source pci/Kconfig"),
    ("meson.build", "    'hw/rdma-uet',", "    'hw/pci',"),
    ("tests/qtest/meson.build", "subdir('rdma-uet')", None),
)


def added() -> Snapshot:
    """The checkout's files, under their names in QEMU's tree."""
    return Snapshot(
        {
            theirs + name.removeprefix(ours): file
            for ours, theirs in _FOLDERS.items()
            for name, file in Snapshot.of(ours).files.items()
        }
    )


def edited(qemu: Path) -> dict[str, bytes]:
    """What the tree's own files must become."""
    return {name: _with_line(qemu / name, line, after) for name, line, after in _LINES}


def link(ours: Path, qemu: Path) -> None:
    """Link the folders below `ours` into the tree. Doing so again changes nothing."""
    edits = edited(qemu)
    for source, name in _FOLDERS.items():
        place = qemu / name
        if place.is_dir() and not place.is_symlink():
            raise Error(f"{place} is a folder: remove it to have a link instead")
        if not place.is_symlink() or place.readlink() != ours / source:
            place.unlink(missing_ok=True)
            place.parent.mkdir(exist_ok=True)
            place.symlink_to(ours / source)
    for name, data in edits.items():
        write_if_changed(qemu / name, data)


def copy(qemu: Path) -> None:
    """Copy the checkout's folders into the tree, in place of any earlier copies or links."""
    edits, files = edited(qemu), added()
    for place in (qemu / name for name in _FOLDERS.values()):
        if place.is_symlink():
            place.unlink()
        elif place.exists():
            shutil.rmtree(place)
    files.write(qemu)
    for name, data in edits.items():
        write_if_changed(qemu / name, data)


def _with_line(path: Path, line: str, after: str | None) -> bytes:
    if not path.is_file():
        raise Error(f"{path} is missing: not a QEMU source tree")
    lines = path.read_text().splitlines()
    if line not in lines:
        if after and after not in lines:
            raise Error(f"{path} lacks the line {after.strip()}: unsupported QEMU version")
        lines.insert(lines.index(after) + 1 if after else len(lines), line)
    return "".join(f"{x}\n" for x in lines).encode()
