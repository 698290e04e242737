# SPDX-License-Identifier: GPL-2.0-or-later
"""The packages, installed by apt in a Debian 13 that has nothing else of ours."""

from pathlib import Path

import disks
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
        host.require("iproute2", "qemu-utils")
        install = inside(f"{INSTALL} {TOOLS} {packages}")
        loader = inside(disks.BOOT_LOADER)
        self.bootstrap("guest", f"--include={PLAIN}", disks.SMALL_INITRAMFS, install, loader)
        self.as_root("install", Path(__file__).with_name("rc.local"), "root/etc")
        self.make_disks()
        self.boot_as_in_the_manual(card)
        for rank in range(2):
            console = (self.top / f"console{rank}").read_text(errors="replace")
            self.assertIn("verdict: rping passed after a reboot", console, console)
            self.assertRegex(console, f"driver: .*{driver}")

    def make_disks(self) -> None:
        disks.write(self.system, self.top / "disk")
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
