# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU's command line for one node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build.guest import Guest
from rdma_uet.fabric import network
from rdma_uet.fabric.config import Config

_KERNEL_ARGUMENTS = (
    "console=ttyS0",
    "loglevel=5",
    # Any oops or warning ends the VM at once, since QEMU runs with -no-reboot.
    "oops=panic",
    "panic_on_warn=1",
    "panic=-1",
    # A busy host makes the guest's timers look broken.
    "no_timer_check",
    "tsc=reliable",
    # These only cost time in a throw-away guest.
    "mitigations=off",
    "cryptomgr.notests",
    "init_on_alloc=0",
)
_CPU_MODELS = {"kvm": "host", "tcg": "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"}


@dataclass(frozen=True)
class Platform:
    """What every node of a run shares."""

    qemu: Path
    guest: Guest
    accel: str

    def bare_machine(self, cpus: int, memory: int, *kernel_arguments: str) -> list[str]:
        """A VM that boots the kernel and has no devices. It dies with the calling thread."""
        return [
            *("setpriv", "--pdeathsig", "KILL", str(self.qemu)),
            *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
            *("-machine", "q35,sata=off,smbus=off,i8042=off", "-m", f"{memory}M"),
            *("-accel", self.accel, "-cpu", _CPU_MODELS[self.accel]),
            # With room for one CPU only, TCG drops the ordering of locked instructions, on
            # which the rings that guest and device share depend.
            *("-smp", f"{cpus},maxcpus={max(cpus, 2)}"),
            *("-kernel", str(self.guest.kernel), "-initrd", str(self.guest.initrd)),
            *("-append", " ".join((*_KERNEL_ARGUMENTS, *kernel_arguments))),
        ]


def command(
    platform: Platform,
    config: Config,
    rank: int,
    channels: Mapping[str, int],
    cables: Sequence[int],
) -> list[str]:
    """The whole command, given file descriptors for the channels to the host and the ports."""
    return [
        *platform.bare_machine(config.cpus, config.memory),
        *("-name", f"node{rank},debug-threads=on"),
        *_storage(platform.guest, config.share),
        *_channels(channels),
        *_backends(config, rank, cables),
        *_cards(config, rank, network.send_window(cables[0]) if cables else None),
        *(argument.replace("{rank}", str(rank)) for argument in config.qemu_args),
    ]


def _escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def _storage(guest: Guest, share: Path | None) -> list[str]:
    arguments = []
    disks = {"root": guest.root, "layer": guest.layer}
    if guest.additions:
        disks["additions"] = guest.additions
    for name, image in disks.items():
        drive = f"if=none,id={name},format=raw,readonly=on,file.filename={_escape(image)}"
        arguments += ["-drive", drive, "-device", f"virtio-blk-pci,drive={name}"]
    if share:
        export = f"local,id=share,security_model=none,multidevs=remap,path={_escape(share)}"
        arguments += ["-fsdev", export, "-device", "virtio-9p-pci,fsdev=share,mount_tag=share"]
    return arguments


def _channels(channels: Mapping[str, int]) -> list[str]:
    arguments = ["-device", f"virtio-serial-pci,max_ports={len(channels)}"]
    for name, descriptor in channels.items():
        arguments += ["-chardev", f"socket,id={name},fd={descriptor}"]
        if name == "console":
            arguments += ["-serial", "chardev:console"]
        else:
            arguments += ["-device", f"virtserialport,chardev={name},name={name}"]
    return arguments


def _backends(config: Config, rank: int, cables: Sequence[int]) -> list[str]:
    arguments = []
    for port in range(config.ports):
        backend = f"dgram,local.type=fd,local.str={cables[port]}" if cables else "user"
        arguments += ["-netdev", f"{backend},id=wire{port}"]
        if config.pcap:
            file = _escape(config.pcap / f"{network.name(rank, port)}.pcap")
            arguments += ["-object", f"filter-dump,id=dump{port},netdev=wire{port},file={file}"]
    return arguments


def _cards(config: Config, rank: int, window: int | None) -> list[str]:
    wiring = [(f"wire{port}", network.mac(rank, port)) for port in range(config.ports)]
    if config.nics[rank] == "rxe":
        cards = [f"virtio-net-pci,romfile=,netdev={wire},mac={mac}" for wire, mac in wiring]
    else:
        properties = ["rdma-uet", "netdev={},mac={}".format(*wiring[0])]
        if wiring[1:]:
            properties.append("ports=2,netdev2={},mac2={}".format(*wiring[1]))
        if window:
            properties.append(f"send-window={window}")
        if config.device_opts:
            properties.append(config.device_opts)
        cards = [",".join(properties)]
    arguments = []
    for slot, card in enumerate(cards):
        # Only behind a root port is a card a full PCIe endpoint, which can be unplugged.
        arguments += ["-device", f"pcie-root-port,id=slot{slot},chassis={slot + 1}"]
        arguments += ["-device", f"{card},id=nic{slot},bus=slot{slot}"]
    return arguments
