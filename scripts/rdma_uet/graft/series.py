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
    """A commit of the files whose names begin with a match of `paths`, and of no later patch's."""

    paths: str
    subject: str
    body: str


# This one also takes every file that matches no patch, among them those that build the others.
_DEVICE = _Patch(
    "hw/rdma-uet/meson.build",
    "hw/rdma-uet: Add the PCI device",
    "Give the core DMA, interrupts, time and ports, and build it all. CRCs come from ISA-L if the"
    " host has it, and otherwise from zlib and QEMU's own CRC-32C.",
)

_YIELD = _Patch(
    "hw/rdma-uet/qemu/yield",
    "hw/rdma-uet: Let a vCPU that spins on a CQ yield",
    "On a host with few cores, a vCPU that polls an empty CQ takes time from the device that it"
    " waits for. With rest-vcpus=on it sleeps instead. The device works without this patch.",
)
# The lines that connect that patch's file to the device. Earlier patches leave them out.
_YIELD_FOLDER = "hw/rdma-uet/qemu/"
_YIELD_LINES = re.compile(rb"^.*(yield|rest-vcpus).*\n", re.MULTILINE | re.IGNORECASE)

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
        "Objects, queues, memory translation, scheduling, steering and counters. The core reaches"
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
        "hw/rdma-uet/ethernet/",
        "hw/rdma-uet: Add raw Ethernet queues",
        "The guest's netdev and raw packet QPs send and receive plain frames through these.",
    ),
    _Patch(
        "hw/rdma-uet/(link/|qemu/link-properties)",
        "hw/rdma-uet: Model the last hop",
        "A switch port in front of each port, with a rate, a buffer, ECN, PFC and trimming, lets"
        " guests meet congestion. It is off by default.",
    ),
    _Patch(
        "hw/rdma-uet/native/",
        "hw/rdma-uet: Add the programming interface",
        "Translate registers, commands and ring entries, so that the core knows no such format.",
    ),
    _Patch(
        "hw/rdma-uet/connectx3/",
        "hw/rdma-uet: Add the ConnectX-3 Pro's programming interface",
        "A second interface to the same core, which the mlx4 drivers of stock guests bind to.",
    ),
    _Patch(
        r"hw/rdma-uet/\w+/((.*-)?state|stream|migration)\.",
        "hw/rdma-uet: Add migration",
        "Save and load objects and the transfers in flight. A stream is checked like guest input.",
    ),
    _Patch(
        "hw/rdma-uet/(faults/|qemu/debug-properties)",
        "hw/rdma-uet: Add fault injection",
        "Rules make frames and requests fail on purpose, so that guests can test their recovery.",
    ),
    _Patch(
        "hw/rdma-uet/cable/",
        "hw/rdma-uet: Add the UDP cable",
        "A netdev that carries frames between hosts in batches, with credits so that a full socket"
        " loses none. The device also works with any other netdev.",
    ),
    _Patch(
        "hw/rdma-uet/core/yield",
        "hw/rdma-uet: Detect a CPU that spins on a CQ",
        "This is off until the last patch adds a property for it.",
    ),
    _DEVICE,
    _Patch(
        "tests/",
        "tests/qtest: Test rdma-uet",
        "The tests drive real queues through a small driver, with a socket as the wire.",
    ),
    _YIELD,
)


def write(qemu: Path, folder: Path, signoff: bool) -> list[str]:
    """Write the series for a tree, which is only read, and return the names of the files."""
    edits = graft.edited(qemu)
    if any((qemu / name).read_bytes() == data for name, data in edits.items()):
        raise Error(f"{qemu} already has the device")
    if not shutil.which("git"):
        host.require("git")
    before = {name: File((qemu / name).read_bytes(), False) for name in edits}
    after = graft.added().files | {name: File(data, False) for name, data in edits.items()}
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
            message = f"--message={patch.subject}\n\n{textwrap.fill(patch.body, 72)}"
            commit(_files(patch, after), message, "--signoff" if signoff else "--no-signoff")
        return git("format-patch", f"-{len(_SERIES)}", "--no-signature", "-o", folder).splitlines()


def _files(patch: _Patch, after: dict[str, File]) -> dict[str, File]:
    """The files that a patch writes, out of those that the whole series leaves."""
    if patch is _YIELD:
        return after
    files = {}
    for name, file in after.items():
        if next((x for x in reversed(_SERIES) if re.match(x.paths, name)), _DEVICE) is patch:
            data = _YIELD_LINES.sub(b"", file.data) if _YIELD_FOLDER in name else file.data
            files[name] = File(data, file.executable)
    return files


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
