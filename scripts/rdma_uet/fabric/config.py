# SPDX-License-Identifier: GPL-2.0-or-later
"""What a fabric consists of, and the options that say so."""

import argparse
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.program import Parser, UsageError

NIC_KINDS = ("rdma-uet", "rxe")
ACCELERATORS = ("auto", "kvm", "tcg")
WIRES = ("udp", "unix", "user")
MAX_NODES = 2
MAX_PORTS = 2
MAX_CPUS = 64
MIN_MEMORY = 256
MAX_SOCKET_BUFFER = 1 << 30
# Debian's rule for names, less the trailing - that means removal to apt.
_PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]")


@dataclass(frozen=True)
class Config:
    """A fabric. `fabric run --help` describes the fields; `nics` has one kind for each node."""

    nics: tuple[str, ...] = ("rdma-uet", "rdma-uet")
    ports: int = 1
    cpus: int = 1
    memory: int = 1024
    accel: str = os.environ.get("RDMA_UET_ACCEL") or "auto"
    wire: str = "udp"
    socket_buffer: int = 4 << 20
    device_opts: str = ""
    qemu_args: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    share: Path | None = None
    pcap: Path | None = None
    logs: Path | None = None
    timeout: float | None = None

    def __post_init__(self) -> None:
        check_range("--nodes", self.nodes, 1, MAX_NODES)
        check_range("--ports", self.ports, 1, MAX_PORTS)
        check_range("--cpus", self.cpus, 1, MAX_CPUS)
        check_range("--memory", self.memory, MIN_MEMORY, _host_memory())
        check_range("--socket-buffer", self.socket_buffer, 1, MAX_SOCKET_BUFFER)
        _check_choice("--accel", self.accel, ACCELERATORS)
        _check_choice("--wire", self.wire, WIRES)
        for kind in self.nics:
            _check_choice("--nic", kind, NIC_KINDS)
        for package in self.packages:
            if not _PACKAGE.fullmatch(package):
                raise UsageError(f"--packages: {package!r} is not a package's name")
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise UsageError(f"--timeout must be a positive number, not {self.timeout:g}")
        if self.wire == "unix" and self.nodes == 1:
            raise UsageError("--wire unix needs two nodes, since it waits for the far end to read")
        if self.device_opts and "rdma-uet" not in self.nics:
            raise UsageError("--device-opts needs a node with --nic rdma-uet")
        if self.share and not self.share.is_dir():
            raise UsageError(f"--share: {self.share} is not a folder")

    @property
    def nodes(self) -> int:
        """How many VMs there are."""
        return len(self.nics)


def _host_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20


def check_range(option: str, value: int, lowest: int, highest: int) -> None:
    """Refuse a number that is out of bounds."""
    if not lowest <= value <= highest:
        raise UsageError(f"{option} must be from {lowest} to {highest}, not {value}")


def _check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"{option} must be one of {', '.join(choices)}, not {value!r}")


def _folder(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the folder's name is empty")
    return Path(text).absolute()


def parser() -> Parser:
    """The options of `fabric run`."""
    options = Parser(
        prog="fabric run",
        usage="%(prog)s [OPTIONS] -- COMMAND...",
        description="Boot the nodes, run the command on each, and power off.",
        allow_abbrev=False,
    )
    add = options.add_argument
    add("--nodes", type=int, default=2, metavar="N", help="1 or 2 (default)")
    add(
        "--nic",
        default="rdma-uet",
        metavar="KIND[,KIND]",
        help="rdma-uet (default), or rxe for Soft-RoCE on virtio-net; for all or for each node",
    )
    add("--ports", type=int, metavar="N", help="cabled ports on each node: 1 (default) or 2")
    add("--cpus", type=int, metavar="N", help="CPUs of each node (default 1)")
    add("--memory", type=int, metavar="MIB", help="memory of each node (default 1024)")
    add(
        "--packages",
        type=lambda text: tuple(text.split(",")),
        metavar="NAME,...",
        help="more Debian packages for the guest",
    )
    add("--share", type=_folder, metavar="DIR", help="mount as /mnt/share, the working directory")
    add("--pcap", type=_folder, metavar="DIR", help="capture each node's frames in nodeR.pcap")
    add("--logs", type=_folder, metavar="DIR", help="keep each node's kernel log in nodeR.log")
    add("--device-opts", metavar="K=V,...", help="properties for -device rdma-uet")
    add("--timeout", type=float, metavar="SECONDS", help="limit the command's time; status 124")
    add("--accel", metavar="KIND", help="kvm, tcg or auto (default: $RDMA_UET_ACCEL, or auto)")
    add(
        "--wire",
        metavar="KIND",
        help="udp (default) or the lossless unix join the nodes; user is QEMU's NAT",
    )
    add("--socket-buffer", type=int, metavar="BYTES", help="host UDP buffers (default 4 MiB)")
    add(
        "--qemu-arg",
        action="append",
        default=[],
        metavar="ARG",
        help="one more argument for QEMU, as in --qemu-arg=-trace; {rank} is replaced",
    )
    return options


def parse(arguments: Sequence[str]) -> Config:
    """The fabric that a list of options describes."""
    given = {k: v for k, v in vars(parser().parse_args(arguments)).items() if v is not None}
    nodes, kinds = given.pop("nodes"), tuple(given.pop("nic").split(","))
    check_range("--nodes", nodes, 1, MAX_NODES)
    if len(kinds) not in (1, nodes):
        raise UsageError(f"--nic names {len(kinds)} kinds, but --nodes is {nodes}")
    nics = kinds * nodes if len(kinds) == 1 else kinds
    return Config(nics=nics, qemu_args=tuple(given.pop("qemu_arg")), **given)
