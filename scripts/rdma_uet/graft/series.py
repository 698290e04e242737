# SPDX-License-Identifier: GPL-2.0-or-later
"""The graft as patches for `git am`. QEMU builds after each of them."""

import os
import re
import shutil
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import graft, host, tools
from rdma_uet.build.sources import File, Snapshot
from rdma_uet.program import Error


@dataclass(frozen=True)
class _Patch:
    """A commit of the files that match `paths` and are in no earlier one."""

    paths: str
    subject: str
    body: str


_SERIES = (
    _Patch(
        "include/",
        "hw/rdma-uet: Add the hardware interface",
        "rdma-uet is an RDMA NIC that needs no RDMA support on the host. These headers define its"
        " registers, commands and rings for the device, its qtests and guest drivers alike.",
    ),
    _Patch(
        "hw/rdma-uet/core/",
        "hw/rdma-uet: Add the core",
        "Objects, commands, queues, memory translation, steering and counters. The core reaches"
        " the machine through one table of operations, so that it can be tested without one.",
    ),
    _Patch(
        "hw/rdma-uet/roce/",
        "hw/rdma-uet: Add the RoCEv2 transport",
        "The transport runs in the device and sends whole Ethernet frames, so any netdev can"
        " carry them and Soft-RoCE can be the peer.",
    ),
    _Patch(
        "hw/rdma-uet/uet/",
        "hw/rdma-uet: Add the Ultra Ethernet transport",
        "Packet delivery, congestion control, semantics and jobs.",
    ),
    _Patch(
        "(?!tests/)",
        "hw/rdma-uet: Add the PCI device",
        "Give the core DMA, interrupts, time and ports, and build it all. Checksums of packets"
        " come from ISA-L, which is a new dependency.",
    ),
    _Patch(
        "tests/",
        "tests/qtest: Test rdma-uet",
        "The tests drive real queues through a small driver, with a socket as the wire.",
    ),
)


def write(qemu: Path, folder: Path, signoff: bool) -> list[str]:
    """Write the series for a tree, which is only read, and return the names of the files."""
    edits = graft.edited(qemu)
    if any((qemu / name).read_bytes() == data for name, data in edits.items()):
        raise Error(f"{qemu} already has the device")
    if not shutil.which("git"):
        host.require("git")
    before = {name: File((qemu / name).read_bytes(), False) for name in edits}
    left = graft.added().files | {name: File(data, False) for name, data in edits.items()}
    # The user's settings give the author, and must have no other say.
    environment = tools.environment(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    environment |= {"PATH": os.environ.get("PATH", os.defpath), **_identity(qemu)}

    with tempfile.TemporaryDirectory() as scratch:

        def git(*arguments: str | Path) -> str:
            return tools.output(["git", "-C", scratch, *arguments], environment)

        def commit(files: dict[str, File], *options: str) -> None:
            Snapshot(files).write(Path(scratch))
            git("add", "--all", "--force")
            git("commit", *options)

        git("init")
        commit(before, "--message=QEMU")
        for patch in _SERIES:
            files = {name: left.pop(name) for name in list(left) if re.match(patch.paths, name)}
            message = f"--message={patch.subject}\n\n{textwrap.fill(patch.body, 72)}"
            commit(files, message, "--signoff" if signoff else "--no-signoff")
        return git("format-patch", f"-{len(_SERIES)}", "--no-signature", "-o", folder).splitlines()


def _identity(qemu: Path) -> dict[str, str]:
    """Who git would say is committing in that tree."""
    try:
        ident = tools.output(["git", "-C", qemu, "var", "GIT_AUTHOR_IDENT"], os.environ)
    except Error as error:
        raise Error("the patches need an author: set git's user.name and user.email") from error
    name, _, address = ident.rpartition(">")[0].rpartition(" <")
    return {
        f"GIT_{role}_{key}": value
        for role in ("AUTHOR", "COMMITTER")
        for key, value in (("NAME", name), ("EMAIL", address))
    }
