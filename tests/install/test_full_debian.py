# SPDX-License-Identifier: GPL-2.0-or-later
"""The packages, installed by apt in a Debian 13 that has nothing else of ours."""

import os
import shlex
import socket
import subprocess
import unittest
from pathlib import Path

import users
from users import run

from rdma_uet.build import debian, host, qemu, tools

BOOT_PATIENCE = 900
PLAIN = ("linux-image-amd64", "systemd-sysv", "udev", "iproute2", "zstd")
FOR_THE_CARD = ("linux-headers-amd64", "rdma-core", "rdmacm-utils")
# An initramfs with every driver takes long to make and to boot.
SMALL_INITRAMFS = (
    '--setup-hook=cd "$1" && mkdir -p etc/initramfs-tools/conf.d'
    " usr/share/initramfs-tools/modules.d"
    " && echo MODULES=list >etc/initramfs-tools/conf.d/driver-policy"
    " && printf '%s\\n' virtio_blk ext4 crc32c >usr/share/initramfs-tools/modules.d/root"
)


class Debian(unittest.TestCase):
    def setUp(self) -> None:
        host.require("mmdebstrap", "e2fsprogs")
        self.top = users.folder(type(self))
        self.system = self.top / "root"
        self.sudo = host.as_root("install Debian in a folder")
        self.addCleanup(self.as_root, "rm", "-rf", "--one-file-system", self.system)

    def as_root(self, *command) -> str:
        return run(*self.sudo, *command, env=tools.environment(), cwd=self.top)

    def install(self, side: str, base: tuple[str, ...], beside: tuple[str, ...] = ()) -> None:
        """Without recommendations, so that only what a package depends on comes with it."""
        run(users.script("package"), "--only", side, self.top)
        apt = (
            f"apt-get install --yes --no-install-recommends {shlex.join(beside)} /tmp/{side}/*.deb"
        )
        hooks = (f"copy-in {side} /tmp", f'chroot "$1" sh -c "{apt}"')
        options = [f"--include={name}" for name in base] + [f"--customize-hook={x}" for x in hooks]
        options += ["--variant=apt", SMALL_INITRAMFS]
        self.as_root("mmdebstrap", *options, debian.SUITE, "root", debian.source_line())

    def assert_purged(self, *packages: str) -> None:
        self.as_root("chroot", "root", "dpkg", "--purge", *packages)
        names = ("-name", "*rdma[-_]uet*", "-o", "-name", "*uetdv*")
        self.assertEqual(self.as_root("find", "root/etc", "root/usr", "root/var/lib", *names), "")

    def test_host_runs_the_demo(self) -> None:
        self.install("host", ())
        users.assert_demo(self, system=self.system)
        self.assert_purged("rdma-uet-image", "rdma-uet")

    def test_guests_pass_rping_after_a_reboot(self) -> None:
        self.make_disk()
        self.assert_rping()
        self.assert_purged("rdma-uet-dkms", "rdma-uet-provider")

    def make_disk(self) -> None:
        self.install("guest", PLAIN, FOR_THE_CARD)
        self.as_root("install", Path(__file__).with_name("rc.local"), "root/etc")
        for name in ("vmlinuz", "initrd.img"):
            self.as_root("install", f"--owner={os.getuid()}", f"root/{name}", name)
        (self.top / "disk").touch()
        self.as_root("mke2fs", "-q", "-t", "ext4", "-d", "root", "disk", "3G")

    def assert_rping(self) -> None:
        ends = map(self.enterContext, socket.socketpair(type=socket.SOCK_DGRAM))
        for rank, machine in enumerate([self.boot(*x) for x in enumerate(ends)]):
            status = machine.wait(BOOT_PATIENCE)
            console = (self.top / f"console{rank}").read_text(errors="replace")
            self.assertEqual(status, 0, console)
            self.assertIn("verdict: rping passed after a reboot", console, console)

    def boot(self, rank: int, cable: socket.socket) -> subprocess.Popen:
        arguments = f"root=/dev/vda rw console=ttyS0 quiet no_timer_check rank={rank}"
        machine = subprocess.Popen(
            [
                *(qemu.binary(), "-machine", "q35", "-m", "1G", "-smp", "1,maxcpus=2"),
                *("-nodefaults", "-display", "none", "-serial", f"file:console{rank}"),
                *("-kernel", "vmlinuz", "-initrd", "initrd.img", "-append", arguments),
                *("-drive", "file=disk,format=raw,if=virtio,snapshot=on"),
                *("-netdev", f"dgram,id=wire,local.type=fd,local.str={cable.fileno()}"),
                *("-device", f"rdma-uet,netdev=wire,mac=52:54:00:00:00:0{rank + 1}"),
            ],
            cwd=self.top,
            pass_fds=[cable.fileno()],
        )
        self.addCleanup(machine.wait)
        self.addCleanup(machine.kill)
        return machine
