# SPDX-License-Identifier: GPL-2.0-or-later
"""`fabric run --boot`, with a cloud image that has nothing of ours, and with bad ones."""

import hashlib
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import disks
import users
from system import inside
from users import run

from rdma_uet.build import cache, debian, host, tools
from rdma_uet.fabric import launch, running
from rdma_uet.fabric.config import Config
from rdma_uet.program import Error

# Debian's own cloud images have these, and wait for the network as they boot.
SYSTEM = "linux-image-cloud-amd64,systemd-sysv,udev,dbus,cloud-init,netplan.io,zstd,grub-pc-bin"
TOOLS = "iproute2,iputils-ping,rdma-core,ibverbs-providers,ibverbs-utils,rdmacm-utils"
OPTIONS = (
    "--variant=apt",
    f"--include={SYSTEM},{TOOLS}",
    disks.SMALL_INITRAMFS,
    inside("systemctl enable systemd-networkd systemd-networkd-wait-online; : >/etc/machine-id"),
    inside(disks.BOOT_LOADER),
)
TEXT = 'it\'s: {a} "b" $c #d\n- e'
PROGRAM = """
    echo "$(</proc/1/comm) $(uname -r | grep -o cloud) $(nproc) $HOSTNAME $FABRIC_SIZE"
    printf %s "$1" >"from$FABRIC_RANK"
    fabric-barrier
    cmp from0 from1
    fabric-pair 'rping -s -V -C 3' 'rping -c -V -C 3 -a node0'
    pingpong="fabric-as-user ibv_rc_pingpong -c -n 10 -d $FABRIC_DEV -g $FABRIC_GID"
    fabric-pair "$pingpong" "$pingpong node0" >&2
    cat /sys/module/mlx4_core/parameters/log_num_mgm_entry_size 2>/dev/null || modinfo rdma_cm >&2
    echo changed >/etc/changed
    sync
"""
# As the first instruction of a disk, this jumps to itself.
ENDLESS_LOOP = b"\xeb\xfe"
# This returns to the BIOS, which then finds nothing else to boot.
GIVE_UP = b"\xcd\x18"
ELF_HEADER = b"\x7fELF".ljust(18, b"\0")


def cloud_image() -> Path:
    def make(folder: Path) -> None:
        host.require(*host.BOOTSTRAP, "qemu-utils")
        sudo, root = host.as_root("install Debian in a folder"), folder / "root"
        bootstrap = [*sudo, "unshare", "--mount", "mmdebstrap", *OPTIONS]
        try:
            tools.step(
                "Making a cloud image", [*bootstrap, debian.SUITE, root, debian.source_line()]
            )
            disks.write(root, folder / "raw")
        finally:
            run(*sudo, "rm", "-rf", "--one-file-system", root)
        run("qemu-img", "convert", "-fraw", "-Oqcow2", "raw", "it's a,b.qcow2", cwd=folder)
        (folder / "raw").unlink()

    return cache.result("test-cloud-image", OPTIONS, make) / "it's a,b.qcow2"


def checksum(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


class CloudImage(unittest.TestCase):
    def setUp(self) -> None:
        self.image, self.folder = cloud_image(), users.folder(type(self))

    def fabric(self, *arguments: str):
        options = (f"--boot={self.image}", "--timeout=300")
        return users.attempt(users.script("fabric"), "run", *options, *arguments, cwd=self.folder)

    def check(self, nic: str, cpus: int, *more_lines: str) -> None:
        before = checksum(self.image)
        options = (f"--nic={nic}", f"--cpus={cpus}", "--share=.")
        done = self.fabric(*options, "--", "bash", "-ec", PROGRAM, "bash", TEXT)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        for rank in range(2):
            for line in (f"systemd cloud {cpus} node{rank} 2", *more_lines):
                self.assertIn(f"[{rank}] {line}", done.stdout.splitlines())
            self.assertEqual((self.folder / f"from{rank}").read_text(), TEXT)
        self.assertEqual(checksum(self.image), before)

    def test_connectx3(self) -> None:
        self.check("connectx3", 2, "-1")

    def test_rdma_uet(self) -> None:
        self.check("rdma-uet", 1)

    def test_faults_and_reports(self) -> None:
        program = "ping -c1 -W9 node$((1 - FABRIC_RANK)); fabric-barrier; ping -c1 -W3 node0"
        options = ("--nic=connectx3", "--fault=barrier1 partition 0")
        reports = ("--junit=junit.xml", "--artifacts=kept")
        done = self.fabric(*options, *reports, "--", "bash", "-ec", program)
        self.assertIn("node 1: the command exited with status 1", done.stderr)
        self.assertEqual(done.stdout.count("1 received"), 3, done.stdout)
        cases = ElementTree.parse(self.folder / "junit.xml").iter("testcase")
        self.assertEqual([case.find("failure") is None for case in cases], [True, False])
        self.assertIn("mlx4_en", (self.folder / "kept/node1/dmesg.txt").read_text())


class BadImage(unittest.TestCase):
    """Each has just the files that the launcher looks for, less one."""

    def image(self, code: bytes = GIVE_UP, **changes: bytes | None) -> Path:
        modules = "mlx4_core mlx4_en mlx4_ib rdma_ucm virtio_console".split()
        files = {f"usr/bin/{x}": b"" for x in ("ip", "modprobe", "setsid", "tar", "cloud-init")}
        files |= {
            "usr/bin/bash": ELF_HEADER + b"\x3e\0",
            "usr/lib/os-release": b"ID=ubuntu\n",
            "etc/fstab": b"",
            "boot/vmlinuz-6.8.0-9-generic": b"",
            "lib/modules/6.8.0-9-generic/modules.builtin": b"",
            "lib/modules/6.8.0-9-generic/modules.dep": "".join(
                f"kernel/{name}.ko.zst:\n" for name in modules
            ).encode(),
            "boot/core.img": b"",
            "usr/lib/grub/i386-pc/boot.img": code.ljust(disks.SECTOR, b"\0"),
        }
        root = users.folder(type(self)) / "root"
        for name, original in files.items():
            if (data := changes.get(Path(name).name, original)) is not None:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(data)
        disks.write(root, root.with_name("image"), 1 << 16)
        return root.with_name("image")

    def assert_refused(self, image: Path, message: str) -> None:
        with self.assertRaisesRegex(Error, message):
            launch.run(Config(nics=("connectx3",), boot=image), ["true"])

    def test_another_architecture(self) -> None:
        self.assert_refused(self.image(bash=ELF_HEADER + b"\xb7\0"), "is for arm64; use the image")

    def test_no_cloud_init(self) -> None:
        self.assert_refused(self.image(**{"cloud-init": None}), "lacks cloud-init; install it")

    def test_no_mlx4(self) -> None:
        image = self.image(
            **{"modules.dep": b"a/virtio_console.ko:\nb/rdma_ucm.ko: c/mlx4_en.ko\n"}
        )
        cure = "install linux-modules-extra-6.8.0-9-generic"
        self.assert_refused(image, f"lacks the modules mlx4_core, mlx4_en, mlx4_ib of .*; {cure}")

    def test_boot_loader_gives_up(self) -> None:
        self.assert_refused(self.image(), "powered off or rebooted; it must boot from")

    def test_never_boots(self) -> None:
        with mock.patch.object(running, "_CLOUD_SECONDS_PER_NODE", 2):
            self.assert_refused(self.image(ENDLESS_LOOP), "timed out .* its image; it must boot")
