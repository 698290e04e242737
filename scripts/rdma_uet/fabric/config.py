# SPDX-License-Identifier: GPL-2.0-or-later
"""What a fabric consists of, and which fabrics are impossible."""

import argparse
import ipaddress
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from rdma_uet.build import debian
from rdma_uet.fabric import options
from rdma_uet.fabric.faults import Fault
from rdma_uet.fabric.network import LAST_UDP_PORT, NETWORK_OFFSET, Address
from rdma_uet.program import CARDS, UsageError, command

NIC_KINDS = (*CARDS, "rxe")
ACCELERATORS = ("auto", "kvm", "tcg")
WIRES = ("udp", "dgram", "unix", "user")
MAX_NODES = 64
MAX_CARDS = 8
MAX_PORTS = 2
MAX_CPUS = 64
MIN_MEMORY = 256
MAX_SOCKET_BUFFER = 1 << 30
_MIN_MTU = 1280
_MAX_MTU = 9000
_MAX_VNI = (1 << 24) - 1
# Debian's rule for names, less the trailing - that means removal to apt.
_PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]")
_CPU = re.compile(r"(?!help$)\w[\w.-]*(,.+)?")
_ON_A_WIRE = re.compile(r"(?=.*(filter-|hubport)).*netdev\W+wire[0-9]+\b", re.DOTALL)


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
    mtu: int = _MAX_MTU
    kernel: Path | None = None
    lockdep: bool = os.environ.get("RDMA_UET_LOCKDEP") == "1"
    kernel_args: tuple[str, ...] = ()
    modules: tuple[Path, ...] = ()
    image: Path | None = None
    iommu: bool = False
    allow_reboot: bool = False
    faults: tuple[Fault, ...] = ()
    artifacts: Path | None = None
    ranks: tuple[int, ...] = ()
    listen: Address | None = None
    meet: Address | None = None
    peers: tuple[Address, ...] = ()
    vni: int = 77
    cpu: str | None = None
    programs: bool = False
    cards: int = 1
    release: str = os.environ.get("RDMA_UET_RELEASE") or debian.SUITE
    boot: Path | None = None
    container: Path | None = None
    link: str = ""
    plot: Path | None = None

    def __post_init__(self) -> None:
        self._check_values()
        self._check_files()
        self._check_boot()
        self._check_wire()
        self._check_link()
        self._check_hosts()
        for fault in self.faults:
            try:
                fault.check(self.nics, self.networks)
            except ValueError as error:
                raise UsageError(f"--fault: {error}") from error

    @property
    def nodes(self) -> int:
        """How many VMs there are, in all parts."""
        return len(self.nics)

    @property
    def networks(self) -> int:
        """How many ports a node has on all its cards."""
        return self.cards * self.ports

    @property
    def here(self) -> tuple[int, ...]:
        """The ranks that this launcher starts."""
        return self.ranks or tuple(range(self.nodes))

    @property
    def backend(self) -> str:
        """The wire in use. QEMU makes filters and hubs before any device, such as the cable."""
        attached = any(map(_ON_A_WIRE.match, self.qemu_args))
        return "dgram" if self.wire == "udp" and attached else self.wire

    def _check_values(self) -> None:
        check_range("--nodes", self.nodes, 1, MAX_NODES)
        check_range("--cards", self.cards, 1, MAX_CARDS)
        check_range("--ports", self.ports, 1, MAX_PORTS)
        check_range("--cpus", self.cpus, 1, MAX_CPUS)
        check_range("--memory", self.memory, MIN_MEMORY, _host_memory())
        check_range("--socket-buffer", self.socket_buffer, 1, MAX_SOCKET_BUFFER)
        check_range("--mtu", self.mtu, _MIN_MTU, _MAX_MTU)
        check_range("--vni", self.vni, 0, _MAX_VNI + 1 - self.networks)
        _check_choice("--accel", self.accel, ACCELERATORS)
        _check_choice("--release", self.release, debian.RELEASES)
        _check_choice("--wire", self.wire, WIRES)
        for kind in self.nics:
            _check_choice("--nic", kind, NIC_KINDS)
        for package in self.packages:
            if not _PACKAGE.fullmatch(package):
                raise UsageError(f"--packages: {package!r} is not a package's name")
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise UsageError(f"--timeout must be a positive number, not {self.timeout:g}")
        if self.cpu is not None and not _CPU.fullmatch(self.cpu):
            raise UsageError(f"--cpu: {self.cpu!r} is not a model; see {command('qemu')} -cpu help")
        for_cards = {"--device-opts": self.device_opts, "--link": self.link, "--plot": self.plot}
        for option, value in for_cards.items():
            if value and set(CARDS).isdisjoint(self.nics):
                raise UsageError(f"{option} needs a node with --nic {' or '.join(CARDS)}")

    def _check_link(self) -> None:
        pairs = (setting.strip().lower().partition("=") for setting in self.link.split(","))
        given = {key: value for key, _, value in pairs}
        has_queue = given.keys() & {"rate", "delay"} or "link" in self.device_opts
        if not has_queue and all(fault.action != "link" for fault in self.faults):
            for key in ("buffer", "ecn", "trim"):
                if given.get(key, "off") != "off":
                    raise UsageError(f"--link: {key} does nothing without a rate, as in rate=1Gbit")
        if self.plot and self.plot.suffix.lower() != ".svg":
            raise UsageError(f"--plot: the name must end in .svg, unlike {self.plot.name}")
        for file in (self.plot, self.plot.with_suffix(".csv")) if self.plot else ():
            if file.is_dir():
                raise UsageError(f"--plot: {file} is a folder")

    def _check_files(self) -> None:
        if self.share and not self.share.is_dir():
            raise UsageError(f"--share: {self.share} is not a folder")
        if self.lockdep and self.kernel:
            raise UsageError("--kernel cannot go with --lockdep or RDMA_UET_LOCKDEP=1")
        files = [
            ("--boot", self.boot),
            ("--kernel", self.kernel),
            ("--image", self.image),
            ("--container", self.container),
        ]
        for option, file in [*files, *(("--module", module) for module in self.modules)]:
            if file and not (file.is_file() and os.access(file, os.R_OK)):
                raise UsageError(f"{option}: {file} is not a readable file")
        for module in self.modules:
            if not re.fullmatch(r"\w[\w-]*\.ko", module.name):
                raise UsageError(f"--module: {module.name} is not named like NAME.ko")

    def _check_boot(self) -> None:
        others = {
            "--kernel": self.kernel,
            "--kernel-arg": self.kernel_args,
            "--module": self.modules,
            "--lockdep": self.lockdep,
            "--image": self.image,
            "--packages": self.packages,
            "--container": self.container,
            "--release": self.release != debian.SUITE,
        }
        for option, value in others.items():
            if self.boot and value:
                raise UsageError(
                    f"{option} cannot go with --boot, whose image has its own software"
                )

    def _check_wire(self) -> None:
        if self.wire == "unix" and self.nodes == 1:
            raise UsageError("--wire unix needs two nodes, since it waits for the far end to read")
        cause = f"--wire {self.wire}" if self.wire == self.backend else "a --qemu-arg on a wire"
        if self.backend in ("dgram", "unix") and self.nodes > 2:
            raise UsageError(f"{cause} allows two nodes at most")
        if self.backend != "udp" and self.listen:
            raise UsageError(f"{cause} cannot go with --listen")

    def _check_hosts(self) -> None:
        for rank in self.ranks:
            check_range("--ranks", rank, 0, self.nodes - 1)
        if not self.listen:
            if self.ranks or self.meet or self.peers:
                raise UsageError("--ranks, --meet and --peer need --listen")
            return
        if len(self.here) < self.nodes and not (self.meet or self.peers):
            raise UsageError("--ranks needs --meet or --peer, to reach the other ranks")
        if self.meet and ipaddress.ip_address(self.listen.host).is_unspecified:
            raise UsageError("--listen must be an address that the other parts can send to")
        if self.meet and not self.meet.port:
            raise UsageError("--meet needs a port other than 0")
        highest = LAST_UDP_PORT - (self.networks - 1) * NETWORK_OFFSET
        check_range("--listen: the port", self.listen.port, 0, highest + 1 - len(self.here))
        for peer in self.peers:
            check_range("--peer: the port", peer.port, 1, highest)
            if peer.family != self.listen.family:
                raise UsageError("--peer and --listen must both be IPv4 or both IPv6")


def _host_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20


def check_range(option: str, value: int, lowest: int, highest: int) -> None:
    """Refuse a number that is out of bounds."""
    if not lowest <= value <= highest:
        raise UsageError(f"{option} must be from {lowest} to {highest}, not {value}")


def _check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"{option} must be one of {', '.join(choices)}, not {value!r}")


def parse(arguments: Sequence[str]) -> Config:
    """The fabric that a list of options describes."""
    return from_options(options.parser().parse_args(arguments))


def from_options(parsed: argparse.Namespace) -> Config:
    """The same, from a parser that may have more options."""
    kinds = tuple(parsed.nic.split(","))
    check_range("--nodes", parsed.nodes, 1, MAX_NODES)
    if len(kinds) not in (1, parsed.nodes):
        raise UsageError(f"--nic names {len(kinds)} kinds, but --nodes is {parsed.nodes}")
    given: dict[str, Any] = {"nics": kinds * parsed.nodes if len(kinds) == 1 else kinds}
    for field in fields(Config):
        if (value := getattr(parsed, field.name, None)) is not None:
            given[field.name] = tuple(value) if isinstance(value, list) else value
    return Config(**given)
