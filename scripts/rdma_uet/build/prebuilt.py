# SPDX-License-Identifier: GPL-2.0-or-later
"""What an installed product brings along, in place of what a checkout builds."""

from pathlib import Path

from rdma_uet.program import CHECKOUT, Error

QEMU = "qemu"
GUEST = "guest"
# Only the archive has these: Python, and the libraries and programs that the packages depend on.
RUNTIME = "runtime"
KEYRING = f"{RUNTIME}/debian-archive-keyring.gpg"

# Within GUEST.
KERNEL = "vmlinuz"
INITRD = "initrd"
ROOT = "root.erofs"
LAYER = "layer.erofs"
AGENT = "agent.erofs"  # In place of LAYER, for guests that need no driver of ours.
SYSTEM = "system"  # Only dpkg's status file, by which apt knows what extra packages need.


def guest(name: str) -> Path:
    """One of the guest's files."""
    path = CHECKOUT / GUEST / name
    if not path.exists():
        raise Error(f"{path} is missing: install the rdma-uet-image package")
    return path


def program(name: str) -> str:
    """The archive's copy of a program, or else the name by which the host's is found."""
    bundled = CHECKOUT / RUNTIME / "bin" / name
    return str(bundled) if bundled.exists() else name
