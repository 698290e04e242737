# SPDX-License-Identifier: GPL-2.0-or-later
"""An image that differs from the guest's own."""

import os
import struct

from commands import FABRIC, CommandTest, lines_of, run
from rdma_uet.build import host, rootfs, tools

SECTOR = 512
FIRST_SECTOR = 2048
IMAGE_BYTES = 1 << 30
TIMEOUT = 1200
PROGRAM = """
    test ! -e /usr/src
    fabric-as-user id -un
    fabric-as-user ibv_devinfo | grep -o PORT_ACTIVE
"""


class Image(CommandTest):
    def test_partitioned_image_without_our_additions(self) -> None:
        host.require("e2fsprogs")
        root, image = self.folder / "root", self.folder / "image"
        left_out = ("usr/lib/modules", "usr/src", "usr/share", "usr/bin/busybox", "home", "mnt")
        left_out += ("boot", "usr/include", "usr/libexec/gcc", "usr/lib/gcc", "var")
        tar = ["tar", "-C", rootfs.rootfs().path, *(f"--exclude=./{x}" for x in left_out)]
        root.mkdir()
        tools.output([*tar, "-cf", self.folder / "root.tar", "."])
        tools.output(["tar", "-C", root, "-xf", self.folder / "root.tar"])
        (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/bash\n")
        (root / "etc/group").write_text("root:x:0:\n")
        sectors = IMAGE_BYTES // SECTOR - FIRST_SECTOR
        partition = struct.pack("<4xB3xII", 0x83, FIRST_SECTOR, sectors)
        image.write_bytes(bytes(446) + partition.ljust(64, b"\0") + b"\x55\xaa")
        os.truncate(image, IMAGE_BYTES)
        place = ["-E", f"offset={FIRST_SECTOR * SECTOR}", image, f"{sectors // 2}k"]
        tools.output(["mkfs.ext4", "-q", "-F", "-d", root, *place])
        options = ("--nodes=1", "--timeout=120", f"--image={image}")
        done = run(FABRIC, "run", *options, "--", "bash", "-ec", PROGRAM, timeout=TIMEOUT)
        self.assert_succeeded(done)
        self.assertEqual(lines_of(0, done.stdout), ["user", "PORT_ACTIVE"])
