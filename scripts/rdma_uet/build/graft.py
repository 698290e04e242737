# SPDX-License-Identifier: GPL-2.0-or-later
"""Adds the device and its qtests to a QEMU source tree: three links and four lines."""

from pathlib import Path

from rdma_uet.build.sources import write_if_changed
from rdma_uet.program import Error

# Our folder, and where it appears in QEMU's tree.
_LINKS = {
    "hw/rdma-uet": "hw/rdma-uet",
    "include/hw/rdma-uet": "include/hw/rdma-uet",
    "tests/qtest": "tests/qtest/rdma-uet",
}

# QEMU's file, our line, and the line that ours follows (None for the end of the file).
_LINES = (
    ("hw/meson.build", "subdir('rdma-uet')", None),
    ("hw/Kconfig", "source rdma-uet/Kconfig", "source pci/Kconfig"),
    ("meson.build", "    'hw/rdma-uet',", "    'hw/pci',"),
    ("tests/qtest/meson.build", "subdir('rdma-uet')", None),
)


def graft(ours: Path, qemu: Path) -> None:
    """Link the folders below `ours` into the tree. Doing so again changes nothing."""
    edited = {name: _with_line(qemu / name, line, after) for name, line, after in _LINES}
    for source, name in _LINKS.items():
        link = qemu / name
        if not link.is_symlink() or link.readlink() != ours / source:
            link.unlink(missing_ok=True)
            link.symlink_to(ours / source)
    for name, text in edited.items():
        write_if_changed(qemu / name, text.encode())


def _with_line(path: Path, line: str, after: str | None) -> str:
    if not path.is_file():
        raise Error(f"{path} is missing: not a QEMU source tree")
    lines = path.read_text().splitlines()
    if line not in lines:
        if after and after not in lines:
            raise Error(f"{path} lacks the line {after.strip()}: unsupported QEMU version")
        lines.insert(lines.index(after) + 1 if after else len(lines), line)
    return "\n".join(lines) + "\n"
