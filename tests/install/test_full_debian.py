# SPDX-License-Identifier: GPL-2.0-or-later
"""The packages, installed by apt in a Debian 13 that has nothing else of ours."""

import os
import struct
from pathlib import Path

import users
from system import SystemTest, inside
from users import run

from rdma_uet.build import host, qemu
from rdma_uet.program import CHECKOUT
from rdma_uet.suite import documents

# Without recommendations, so that only what a package depends on comes with it.
INSTALL = "apt-get install --yes --no-install-recommends"
PLAIN = "linux-image-amd64,systemd-sysv,udev,iproute2,zstd,grub-pc-bin"
TOOLS = "rdma-core ibverbs-providers rdmacm-utils"
# An initramfs with every driver takes long to make and to boot.
SMALL_INITRAMFS = (
    '--setup-hook=cd "$1" && mkdir -p etc/initramfs-tools/conf.d'
    " usr/share/initramfs-tools/modules.d"
    " && echo MODULES=list >etc/initramfs-tools/conf.d/driver-policy"
    " && printf '%s\\n' virtio_blk ext4 crc32c >usr/share/initramfs-tools/modules.d/root"
)
BOOT_LOADER = """
    cd /boot
    cat >grub.cfg <<END
set root=(hd0,msdos1)
linux /vmlinuz root=/dev/vda1 rw console=ttyS0 quiet no_timer_check
initrd /initrd.img
boot
END
    grub-mkimage -O i386-pc -p / -c grub.cfg -o core.img biosdisk part_msdos ext2 linux
"""
SECTOR = 512
PARTITION_TABLE = 446
FIRST_SECTOR = 2048
SECTORS = 6 << 20
BOOT_TIMEOUT = 900


class Host(SystemTest):
    def test_host_runs_the_demo(self) -> None:
        self.bootstrap("host", inside(f"{INSTALL} /tmp/host/*.deb"))
        users.assert_demo(self, system=self.system)
        self.assert_purged("rdma-uet-image", "rdma-uet")


class Guest(SystemTest):
    def test_guests_pass_rping_after_a_reboot(self) -> None:
        self.check("rdma-uet", "linux-headers-amd64 /tmp/guest/*.deb", "/updates/dkms/rdma_uet")
        self.assert_purged("rdma-uet-dkms", "rdma-uet-provider")

    def test_stock_guests_drive_connectx3(self) -> None:
        self.check("connectx3", "", "/kernel/drivers/.*/mlx4_core")

    def check(self, card: str, packages: str, driver: str) -> None:
        host.require("e2fsprogs", "iproute2", "qemu-utils")
        install = inside(f"{INSTALL} {TOOLS} {packages}")
        self.bootstrap("guest", f"--include={PLAIN}", SMALL_INITRAMFS, install, inside(BOOT_LOADER))
        self.as_root("install", Path(__file__).with_name("rc.local"), "root/etc")
        self.make_disks()
        self.boot_as_in_the_manual(card)
        for rank in range(2):
            console = (self.top / f"console{rank}").read_text(errors="replace")
            self.assertIn("verdict: rping passed after a reboot", console, console)
            self.assertRegex(console, f"driver: .*{driver}")

    def make_disks(self) -> None:
        """GRUB is written by hand, because grub-install wants a block device."""
        first = (self.system / "usr/lib/grub/i386-pc/boot.img").read_bytes()[:PARTITION_TABLE]
        table = struct.pack("<B3xB3xII", 0x80, 0x83, FIRST_SECTOR, SECTORS).ljust(64, b"\0")
        disk = self.top / "disk"
        disk.write_bytes(first + table + b"\x55\xaa" + (self.system / "boot/core.img").read_bytes())
        os.truncate(disk, (FIRST_SECTOR + SECTORS) * SECTOR)
        place = ("-E", f"offset={FIRST_SECTOR * SECTOR}", disk, f"{SECTORS // 2}k")
        self.as_root("mke2fs", "-q", "-F", "-t", "ext4", "-d", "root", *place)
        for name in ("node0.qcow2", "node1.qcow2"):
            run("qemu-img", "create", "-fqcow2", "-Fraw", "-bdisk", name, cwd=self.top)

    def boot_as_in_the_manual(self, card: str) -> None:
        """The first is the README's. Their UDP ports are fixed, so they get a private network."""
        qemu.binary()
        (self.top / "scripts").symlink_to(CHECKOUT / "scripts")
        program = "PATH=$PATH:/usr/sbin; ip link set lo up\n"
        for rank, written in enumerate(documents.commands("docs/device.md", "scripts/qemu")):
            command = written.replace("-device connectx3,", f"-device {card},")
            program += f"timeout {BOOT_TIMEOUT} {command} >console{rank} 2>&1 &\n"
        namespaces = ("--map-root-user", "--net", "--pid", "--kill-child")
        run("unshare", *namespaces, "sh", "-ec", f"{program}wait", cwd=self.top)
