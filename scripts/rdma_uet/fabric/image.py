# SPDX-License-Identifier: GPL-2.0-or-later
"""What is known about a cloud image, and why it cannot be a node."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.program import UsageError

_SECTOR_BYTES = 512
_BOOT_SIGNATURE = b"\x55\xaa"
# The part of the first sector that a BIOS runs.
_BOOT_CODE = slice(0, 440)
_UNPACK = "unpack it first"
_CONVERT = "convert it with `qemu-img convert -O qcow2`"
# Where a file that is taken for a disk image has its magic number, what it is, and the cure.
_OTHER_FORMATS = (
    (0, b"\xfd7zXZ\0", "compressed with xz", _UNPACK),
    (0, b"\x1f\x8b", "compressed with gzip", _UNPACK),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd", _UNPACK),
    (0, b"PK\3\4", "a zip archive", _UNPACK),
    (257, b"ustar", "a tar archive", f"{_UNPACK}, or give a container's image to --container"),
    (0, b"KDMV", "a VMDK disk", _CONVERT),
    (0, b"vhdxfile", "a VHDX disk", _CONVERT),
    (0, b"conectix", "a VHD disk", _CONVERT),
    (64, b"\x7f\x10\xda\xbe", "a VDI disk", _CONVERT),
)
# ELF's e_machine, as its two bytes stand in a file.
_X86_64 = "3e00"
_MACHINES = {"0300": "i386", "2800": "arm", "b700": "arm64", "1500": "ppc64", "f300": "riscv"}
_PACKAGES = {"ip": "iproute2", "modprobe": "kmod", "setsid": "util-linux"}
_MODULES = {
    "connectx3": ("mlx4_core", "mlx4_en", "mlx4_ib", "rdma_ucm"),
    "rdma-uet": ("rdma_ucm",),
    "rxe": ("rdma_rxe", "rdma_ucm"),
}


def disk_format(image: Path) -> str:
    """QEMU's name for the format of a disk that the user gives."""
    with image.open("rb") as file:
        return "qcow2" if file.read(4) == b"QFI\xfb" else "raw"


def refusal(image: Path, cause: str, cure: str) -> UsageError:
    """The error for an image that will not do."""
    return UsageError(f"--boot: {image.name} {cause}; {cure}")


def check_format(image: Path) -> None:
    """Refuse, without a VM, a file that is plainly no disk."""
    if disk_format(image) == "qcow2":
        return
    with image.open("rb") as file:
        sector = file.read(_SECTOR_BYTES)
    for offset, magic, kind, cure in _OTHER_FORMATS:
        if sector.startswith(magic, offset):
            raise refusal(image, f"is {kind}", cure)
    _check_partitions(image, sector)


def _check_partitions(image: Path, sector: bytes) -> None:
    if len(sector) < _SECTOR_BYTES or not sector.endswith(_BOOT_SIGNATURE):
        cure = "give a cloud image, raw or qcow2, or give a bare file system to --image"
        raise refusal(image, "is not a disk with a partition table", cure)


@dataclass(frozen=True)
class Image:
    """A cloud image, with the lines that scripts/guest/boot/inspect has printed about it."""

    path: Path
    facts: dict[str, list[str]]

    @classmethod
    def parse(cls, path: Path, report: str) -> "Image":
        """Read such lines."""
        facts = defaultdict(list)
        for key, _, value in (line.partition(" ") for line in report.splitlines()):
            facts[key].append(value)
        return cls(path, dict(facts))

    def fact(self, key: str) -> str:
        """The first value of a key, or nothing."""
        return self.facts.get(key, [""])[0]

    def lacks_module(self, name: str) -> bool:
        """False also if the image's kernel could not be found."""
        return "kernel" in self.facts and name not in self.facts.get("module", ())

    def check(self, nics: set[str]) -> None:
        """Refuse an image that cannot be a node with these cards."""
        sector = bytes.fromhex(self.fact("sector"))
        _check_partitions(self.path, sector)
        if (machine := self.fact("machine")) not in ("", _X86_64):
            cause = f"is for {_MACHINES.get(machine, 'another architecture')}"
            raise refusal(self.path, cause, "use the image for x86-64, also called amd64")
        if not any(sector[_BOOT_CODE]):
            cause = "has no BIOS boot loader, so it is only for UEFI or for another architecture"
            raise refusal(self.path, cause, "use an x86-64 image that a BIOS can boot too")
        self._check_programs()
        needed = {"virtio_console"}.union(*(_MODULES[nic] for nic in nics))
        if missing := sorted(filter(self.lacks_module, needed)):
            kernel = self.fact("kernel")
            cure = "install a kernel that has them in the image"
            if self.fact("ID") == "ubuntu":
                cure = f"install linux-modules-extra-{kernel} in the image"
            raise refusal(self.path, f"lacks the modules {', '.join(missing)} of {kernel}", cure)

    def _check_programs(self) -> None:
        missing = self.facts.get("lacks", [])
        if "cloud-init" in missing:
            cure = "install it, or use a cloud image that has it, such as Debian's `generic`"
            raise refusal(self.path, "lacks cloud-init", cure)
        if missing:
            packages = ", ".join(_PACKAGES.get(name, name) for name in missing)
            raise refusal(self.path, f"lacks {', '.join(missing)}", f"install {packages} in it")
        if "disabled" in self.facts:
            cure = "remove /etc/cloud/cloud-init.disabled from it"
            raise refusal(self.path, "has cloud-init turned off", cure)
        if "datasources" in self.facts and "NoCloud" not in self.fact("datasources"):
            cure = "add NoCloud to its datasource_list in /etc/cloud, or use a generic image"
            raise refusal(self.path, "is for one particular cloud", cure)
