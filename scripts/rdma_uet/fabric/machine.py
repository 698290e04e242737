# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU's command line for one node."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import prebuilt
from rdma_uet.build.guest import Guest
from rdma_uet.fabric import clock, link, network
from rdma_uet.fabric.cables import Plug
from rdma_uet.fabric.config import Config
from rdma_uet.fabric.image import disk_format
from rdma_uet.fabric.share import Sandbox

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
    # QEMU 10.0's TCG can abort in iotlb_to_section() if one CPU does MMIO while another moves
    # BARs. The agent starts the other CPUs once PCI enumeration is over.
    "maxcpus=1",
    # These only cost time in a throw-away guest.
    "mitigations=off",
    "cryptomgr.notests",
    "init_on_alloc=0",
)
_IOMMU_ARGUMENTS = ("intel_iommu=on", "iommu.strict=1", "iommu.passthrough=0")
# Verbs flows and DPDK need this. The user's own value comes later, and so it wins.
_MANAGED_STEERING = "mlx4_core.log_num_mgm_entry_size=-1"
# How many terminals `fabric shell` can have on a node at once.
TERMINALS = 8
_DEFAULT_CPUS = {"kvm": "host", "tcg": "x86-64-v3"}
# QEMU has no models for the levels that compilers know.
_V2 = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"
# Without an extension of XSAVE, TCG refuses CR4.OSXSAVE, and Linux hangs as it boots.
_V3 = f"{_V2},+avx,+avx2,+bmi1,+bmi2,+f16c,+fma,+abm,+movbe,+xsave,+xsaveopt"
_CPU_LEVELS = {"x86-64": "qemu64", "x86-64-v2": _V2, "x86-64-v3": _V3}


@dataclass(frozen=True)
class Platform:
    """What every node of a run shares."""

    qemu: Path
    guest: Guest
    accel: str
    # How virtiofsd runs. Without it, QEMU serves any shared folder over 9p.
    sandbox: Sandbox | None = None
    cpu: str | None = None
    # With --boot, the disk for cloud-init. The guest's files are then not used.
    seed: Path | None = None

    def bare_machine(self, cpus: int, memory: int, *kernel_arguments: str) -> list[str]:
        """A VM that boots the kernel and has no devices."""
        if self.accel == "tcg":
            rate = clock.kernel_arguments(Path("/proc/cpuinfo").read_text())
            kernel_arguments = (*rate, *kernel_arguments)
        return [
            *self.empty_machine(cpus, memory),
            *("-kernel", str(self.guest.kernel), "-initrd", str(self.guest.initrd)),
            *("-append", " ".join((*_KERNEL_ARGUMENTS, *kernel_arguments))),
        ]

    def empty_machine(self, cpus: int, memory: int) -> list[str]:
        """A VM with nothing to boot. It dies with the calling thread."""
        emulated = self.accel == "tcg"
        # A cloud image does not get maxcpus=1, and Linux refuses hot-plugged CPUs under TCG.
        # CPUs that take turns on one thread cannot race.
        accel = "tcg,thread=single" if emulated and self.seed and cpus > 1 else self.accel
        model, comma, features = (self.cpu or _DEFAULT_CPUS[self.accel]).partition(",")
        return [
            *(prebuilt.program("setpriv"), "--pdeathsig", "KILL"),
            # That signal never comes if we die before setpriv has asked for it.
            *("/bin/sh", "-c", f'[ "$PPID" = {os.getpid()} ] && exec "$@"', "sh", str(self.qemu)),
            *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
            *("-machine", "q35,sata=off,smbus=off,i8042=off", "-m", f"{memory}M"),
            *("-accel", accel, "-cpu", _CPU_LEVELS.get(model, model) + comma + features),
            # With room for one CPU only, TCG drops the ordering of locked instructions. Our
            # driver's barrier is not one, but that of a user's own may be.
            *("-smp", f"{cpus},maxcpus={max(cpus, 2) if emulated else cpus}"),
        ]


def command(
    platform: Platform,
    config: Config,
    rank: int,
    channels: Mapping[str, int],
    plugs: Sequence[Plug],
    virtiofsd: int | None,
) -> list[str]:
    """The whole command, given file descriptors for the channels, the ports and virtiofsd."""
    return [
        *_system(platform, config, rank, virtiofsd is not None),
        *(("-action", "reboot=reset") if config.allow_reboot else ()),
        *(("-device", "intel-iommu") if config.iommu else ()),
        *("-name", f"node{rank},debug-threads=on"),
        *_shared_folder(config, virtiofsd),
        *_channels(channels),
        *_backends(config, rank, plugs),
        *_cards(config, rank, plugs[0].send_window if plugs else None),
        *(argument.replace("{rank}", str(rank)) for argument in config.qemu_args),
    ]


def _system(platform: Platform, config: Config, rank: int, virtiofs: bool) -> list[str]:
    """The machine, and what it boots."""
    if config.boot and platform.seed:
        return [
            *platform.empty_machine(config.cpus, config.memory),
            # GRUB resets a machine that has no display if it is told to use one, as Debian's is.
            *("-device", "VGA"),
            # With nothing to boot, the BIOS resets the machine, which ends it.
            *("-boot", "strict=on,reboot-timeout=0"),
            *disk("root", config.boot, writable=True, first=True),
            *disk("seed", platform.seed),
        ]
    disks = _disks(platform.guest, config)
    kernel_arguments = [f"fabric_disks={len(disks)}", *_kernel_arguments(config, rank)]
    if virtiofs and platform.accel == "tcg":
        # TCG does not see virtiofsd's writes to RAM. If a program were read into a page that had
        # held other code, the old translation would run. The guest's clearing the page drops it.
        kernel_arguments.insert(0, "init_on_alloc=1")
    arguments = platform.bare_machine(config.cpus, config.memory, *kernel_arguments)
    for name, image in (*disks.items(), *platform.guest.volumes):
        arguments += disk(name, image)
    return arguments


def _kernel_arguments(config: Config, rank: int) -> list[str]:
    arguments = [*(_IOMMU_ARGUMENTS if config.iommu else ())]
    if config.nics[rank] == "connectx3":
        arguments.append(_MANAGED_STEERING)
    if config.allow_reboot or config.artifacts:
        # Halt on a panic. A reboot would add to the report, and QEMU's exit would lose the card.
        arguments.append("panic=0")
    for argument in config.kernel_args:
        arguments.append(f'"{argument}"' if _needs_quotes(argument) else argument)
    return arguments


def _needs_quotes(argument: str) -> bool:
    """An argument that has quotes of its own is already in the kernel's syntax."""
    return '"' not in argument and any(map(str.isspace, argument))


def _escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def _disks(guest: Guest, config: Config) -> dict[str, Path]:
    """The guest stacks its disks in this order, each over those before it."""
    disks = {"root": config.image or guest.root, "additions": guest.additions, "layer": guest.layer}
    disks |= {f"modules{number}": disk for number, disk in enumerate(guest.modules)}
    disks |= {f"runtime{number}": disk for number, disk in enumerate(guest.runtime)}
    return {name: image for name, image in disks.items() if image}


def disk(name: str, image: Path, writable: bool = False, first: bool = False) -> list[str]:
    """A disk whose serial number is its name. Writes go to a temporary file, never to the image."""
    drive = f"if=none,id={name},format={disk_format(image)},file.filename={_escape(image)}"
    return [
        *("-drive", f"{drive},{'snapshot' if writable else 'readonly'}=on"),
        *("-device", f"virtio-blk-pci,drive={name},serial={name}{',bootindex=1' * first}"),
    ]


def _shared_folder(config: Config, virtiofsd: int | None) -> list[str]:
    if not config.share:
        return []
    if virtiofsd is None:
        export = f"local,id=share,security_model=none,multidevs=remap,path={_escape(config.share)}"
        return ["-fsdev", export, "-device", "virtio-9p-pci,fsdev=share,mount_tag=share"]
    return [
        # virtiofsd maps the guest's RAM.
        *("-object", f"memory-backend-memfd,id=ram,size={config.memory}M,share=on"),
        *("-machine", "memory-backend=ram", "-chardev", f"socket,id=share,fd={virtiofsd}"),
        # Linux refuses to suspend with virtiofs, unless that is a PCIe device that keeps its state.
        # The port's address is a high one, so that the card's bus is always the first.
        *("-device", "pcie-root-port,id=share-slot,chassis=255,addr=1e,hotplug=off", "-device"),
        "vhost-user-fs-pci,bus=share-slot,chardev=share,tag=share,x-pcie-pm-no-soft-reset=on",
    ]


def _channels(channels: Mapping[str, int]) -> list[str]:
    arguments = ["-device", f"virtio-serial-pci,id=channels,max_ports={len(channels) + TERMINALS}"]
    for name, descriptor in channels.items():
        arguments += ["-chardev", f"socket,id={name},fd={descriptor}"]
        if name == "console":
            arguments += ["-serial", "chardev:console"]
        else:
            arguments += ["-device", f"virtserialport,chardev={name},name={name}"]
    return arguments


def _backends(config: Config, rank: int, plugs: Sequence[Plug]) -> list[str]:
    arguments = []
    for port in range(config.networks):
        wire = f"wire{port}"
        pcap = config.pcap and _escape(config.pcap / f"{network.name(rank, port)}.pcap")
        if config.backend == "udp":
            cable = f"rdma-uet-udp,id={wire},fd={plugs[port].descriptor}"
            cable += f",remote={'+'.join(map(str, plugs[port].remotes))}"
            cable += f",vni={config.vni + port}" if config.listen else ""
            arguments += ["-device", cable + (f",pcap={pcap}" if pcap else "")]
            continue
        backend = f"dgram,local.type=fd,local.str={plugs[port].descriptor}" if plugs else "user"
        arguments += ["-netdev", f"{backend},id={wire}"]
        if pcap:
            arguments += ["-object", f"filter-dump,id=dump{port},netdev={wire},file={pcap}"]
    return arguments


def _cards(config: Config, rank: int, window: int | None) -> list[str]:
    wiring = [(f"wire{port}", network.mac(rank, port)) for port in range(config.networks)]
    if config.nics[rank] == "rxe":
        cards = [f"virtio-net-pci,romfile=,netdev={wire},mac={mac}" for wire, mac in wiring]
    else:
        firsts = range(0, config.networks, config.ports)
        cards = [_card(config, rank, wiring[x : x + config.ports], window) for x in firsts]
    arguments = []
    for slot, card in enumerate(cards):
        # Only behind a root port is a card a full PCIe endpoint, which can be unplugged.
        arguments += ["-device", f"pcie-root-port,id=slot{slot},chassis={slot + 1}"]
        arguments += ["-device", f"{card},id=nic{slot},bus=slot{slot}"]
    return arguments


def _card(config: Config, rank: int, wiring: Sequence[tuple[str, str]], window: int | None) -> str:
    properties = [config.nics[rank], "netdev={},mac={}".format(*wiring[0])]
    if wiring[1:]:
        properties.append("ports=2,netdev2={},mac2={}".format(*wiring[1]))
    # The cable finds out for itself what each peer has room for.
    if window and config.backend != "udp":
        properties.append(f"send-window={window}")
    # Each node keeps its vCPUs busy, and one thread for its cards. A card allows for two nodes.
    nodes = len(config.here)
    if nodes > 2 and nodes * (config.cpus + 1) > len(os.sched_getaffinity(0)):
        properties.append("rest-vcpus=on")
    if config.link:
        properties.append(link.card_property(config.link))
    if config.device_opts:
        properties.append(config.device_opts)
    return ",".join(properties)
