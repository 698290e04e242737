# SPDX-License-Identifier: GPL-2.0-or-later
"""Makes a disk that a BIOS boots out of a Debian system in a folder."""

import os
import struct
from pathlib import Path

from users import run

from rdma_uet.build import host, tools

# An option of mmdebstrap. An initramfs with every driver takes long to make and to boot.
SMALL_INITRAMFS = (
    '--setup-hook=cd "$1" && mkdir -p etc/initramfs-tools/conf.d'
    " usr/share/initramfs-tools/modules.d"
    " && echo MODULES=list >etc/initramfs-tools/conf.d/driver-policy"
    " && printf '%s\\n' virtio_pci virtio_blk ext4 crc32c >usr/share/initramfs-tools/modules.d/root"
)
# To be run in the system, which must have grub-pc-bin.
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


def write(system: Path, disk: Path, sectors: int = SECTORS) -> None:
    """GRUB is written by hand, because grub-install wants a block device."""
    host.require("e2fsprogs")
    first = (system / "usr/lib/grub/i386-pc/boot.img").read_bytes()[:PARTITION_TABLE]
    table = struct.pack("<B3xB3xII", 0x80, 0x83, FIRST_SECTOR, sectors).ljust(64, b"\0")
    disk.write_bytes(first + table + b"\x55\xaa" + (system / "boot/core.img").read_bytes())
    os.truncate(disk, (FIRST_SECTOR + sectors) * SECTOR)
    place = ("-E", f"offset={FIRST_SECTOR * SECTOR}", disk, f"{sectors // 2}k")
    sudo = host.as_root("read a Debian system")
    run(*sudo, "mke2fs", "-q", "-F", "-t", "ext4", "-d", system, *place, env=tools.environment())
