# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian 13's libvirt starts the example domain from the packages, with AppArmor enforcing.

The libvirt host is a node, since AppArmor needs a kernel of its own. Its emulated CPU offers KVM.
"""

import shutil
from pathlib import Path
from xml.etree import ElementTree

from system import SystemTest, inside

from rdma_uet.build import host, prebuilt, rootfs
from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config
from rdma_uet.program import CHECKOUT
from rdma_uet.suite import documents

PACKAGES = "apparmor,kmod,libvirt-daemon-system,qemu-system-x86,qemu-utils"
RULES = "/etc/apparmor.d/abstractions/libvirt-qemu.d/rdma-uet.apparmor"
IMAGES = "/var/lib/libvirt/images"
# libvirt gives a domain no disk in /usr/lib.
INSTALL = f"""
    apt-get install --yes --no-install-recommends /tmp/host/*.deb
    rm -r /tmp/host
    find /usr/lib/rdma-uet/guest -maxdepth 1 -type f -exec ln --target-directory={IMAGES} {{}} +
"""
# What the system's init would do.
BOOT = """
    modprobe kvm_amd
    chown :kvm /dev/kvm
    chmod 660 /dev/kvm
    mount -t securityfs securityfs /sys/kernel/security
    apparmor_parser /etc/apparmor.d/*libvirt?*
    # The launcher ends whatever a command leaves in its control group.
    echo 0 >/sys/fs/cgroup/cgroup.procs
    virtlogd --daemon
    libvirtd --daemon
"""


def booting_domain(rank: int) -> str:
    """The example, changed as its comment says, and made to boot the packages' guest."""
    text = (CHECKOUT / "examples/libvirt.xml").read_text().replace("type='qemu' ", "type='kvm' ")
    if rank:
        text = text.replace("local=5000,remote=5001", "local=5001,remote=5000")
        text = text.replace("node0", "node1").replace(":01:01'", ":01:02'")
    domain = ElementTree.fromstring(text)
    # All vCPUs share the node's one, so any that waited for another would spin for long.
    domain.find("vcpu").text = "1"
    for tag, value in {
        "kernel": f"{IMAGES}/{prebuilt.KERNEL}",
        "initrd": f"{IMAGES}/{prebuilt.INITRD}",
        "cmdline": "console=ttyS0 quiet no_timer_check fabric_disks=3",
    }.items():
        ElementTree.SubElement(domain.find("os"), tag).text = value
    ElementTree.SubElement(domain.find("devices/console"), "log", file=f"/tmp/console{rank}")
    # The guest stacks its disks in order. The example's own comes last, and has the program to run.
    domain.find("devices/disk/target").set("dev", "vdc")
    for target, name in {"vda": prebuilt.ROOT, "vdb": prebuilt.LAYER}.items():
        disk = f"""<disk type='file'>
            <source file='{IMAGES}/{name}'><seclabel model='dac' relabel='no'/></source>
            <target dev='{target}' bus='virtio'/><readonly/></disk>"""
        domain.find("devices").append(ElementTree.fromstring(disk))
    return ElementTree.tostring(domain, encoding="unicode")


class Libvirt(SystemTest):
    def test_example(self) -> None:
        config = Config(
            nics=("rdma-uet",),
            accel="tcg",
            cpu="max",
            memory=4096,
            image=self.make_image(),
            share=self.make_share(),
            timeout=900,
        )
        self.node = self.enterContext(launch.boot(config))
        self.shell(BOOT)
        self.shell(f"qemu-img convert -O qcow2 program.erofs {IMAGES}/node0.qcow2")
        self.shell(f"cp {IMAGES}/node0.qcow2 {IMAGES}/node1.qcow2")
        self.check_as_written()
        self.check_two_domains()
        self.assertNotIn("DENIED", self.shell("dmesg"))
        self.check_without_rules()

    def make_image(self) -> Path:
        host.require("e2fsprogs")
        self.bootstrap("host", f"--include={PACKAGES}", inside(INSTALL))
        image = self.top / "host.ext4"
        image.touch()  # Otherwise root would own it.
        self.as_root("mke2fs", "-q", "-F", "-t", "ext4", "-d", "root", image, "4G")
        return image

    def make_share(self) -> Path:
        share, files = self.top / "share", self.top / "program"
        share.mkdir()
        for rank in range(2):
            (share / f"node{rank}.xml").write_text(booting_domain(rank))
        (files / "usr/local/libexec").mkdir(parents=True)
        program = Path(__file__).with_name("libvirt-guest")
        shutil.copy(program, files / "usr/local/libexec/fabric-agent")
        rootfs.make_image("Packing the domains' program", files, share / "program.erofs")
        return share

    def shell(self, program: str) -> str:
        (done,) = self.node.capture(["bash", "-ec", program])
        self.assertEqual(done.status, 0, f"{program}\n{done.stdout}{done.stderr}")
        return done.stdout

    def check_as_written(self) -> None:
        """The manual's commands start the example, and reach its card."""
        commands = documents.commands("docs/libvirt.md", "virsh")
        output = self.shell("\n".join(command.removeprefix("sudo ") for command in commands))
        self.assertIn('"rdma-uet"', output)
        self.assertIn("52:54:00:77:01:01", output)
        self.assertIn(
            "drop:", self.shell("virsh qemu-monitor-command node0 --hmp qom-get nic0 faults")
        )
        self.assert_confined("node0")
        self.shell("virsh destroy node0; virsh undefine node0")

    def check_two_domains(self) -> None:
        for rank in range(2):
            self.shell(f"virsh define node{rank}.xml; virsh start node{rank}")
            self.assert_confined(f"node{rank}")
        for rank in range(2):
            log = f"/tmp/console{rank}"
            console = self.shell(f"until grep -q '^verdict: ' {log}; do sleep 1; done; cat {log}")
            self.assertRegex(console, r"(?ms)ping data: rdma-ping-2.*^verdict: 0")
        self.shell("virsh destroy node0; virsh destroy node1")

    def check_without_rules(self) -> None:
        self.shell(f"rm {RULES}; ! virsh start node0")
        denial = r'DENIED" operation="exec".* profile="libvirt-.* name="/usr/bin/rdma-uet-qemu"'
        self.assertRegex(self.shell("dmesg"), denial)

    def assert_confined(self, name: str) -> None:
        """Both the daemon and the domain's QEMU run under profiles that are enforced."""
        label = "cat /proc/$(</run/{}.pid)/attr/current".format
        self.assertEqual(self.shell(label("libvirtd")), "libvirtd (enforce)\n")
        self.assertRegex(self.shell(label(f"libvirt/qemu/{name}")), r"^libvirt-\S+ \(enforce\)$")
