# SPDX-License-Identifier: GPL-2.0-or-later
"""The patch series in a QEMU for several targets, on a host that has no ISA-L."""

import unittest
from pathlib import Path

import users
from users import run

from rdma_uet.build import cache, host, meson, qemu
from rdma_uet.build.sources import File, Snapshot

# s390x has PCI Express, alpha has PCI without MSI, and avr has no PCI.
HAS_DEVICE = {"x86_64": True, "s390x": True, "alpha": False, "avr": False}
# These come before the host's own, so that neither pkg-config nor the compiler can use ISA-L.
NO_ISAL = {
    "libisal.pc": b"Name: libisal\nDescription:\nVersion: 0\nRequires: isa-l-is-missing\n",
    "isa-l/crc.h": b"#error ISA-L is missing\n",
}


def variant() -> qemu.Variant:
    hiding = cache.work_tree("no-isal")
    Snapshot({name: File(data, False) for name, data in NO_ISAL.items()}).write(hiding)
    targets = ",".join(f"{target}-softmmu" for target in HAS_DEVICE)
    options = (f"--target-list={targets}", "--enable-tcg", "-Doptimization=0")
    hidden = (f"-Dpkg_config_path={hiding}", f"--extra-cflags=-I{hiding}")
    return qemu.Variant("qemu-portable", options + hidden)


def device_after(patches: list[str], folder: Path) -> Snapshot:
    """The device's sources as these patches leave them."""
    only = [f"--include={name}/*" for name in qemu.DEVICE_SOURCES]
    run("git", "init", folder)
    for patch in patches:
        run("git", "-C", folder, "apply", *only, patch)
    paths = (x for name in qemu.DEVICE_SOURCES for x in (folder / name).rglob("*") if x.is_file())
    return Snapshot({str(x.relative_to(folder)): File(x.read_bytes(), False) for x in paths})


class Portable(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        host.require("git")
        cls.folder = users.folder(cls)
        command = (users.script("graft"), qemu.source(), "--patches", cls.folder / "series")
        cls.patches = run(*command).splitlines()

    def test_only_targets_with_pci_express_and_msi_get_the_device(self) -> None:
        with qemu.tree(variant(), Snapshot.of(*qemu.DEVICE_SOURCES)) as tree:
            tree.make("Configuring QEMU for several targets", "build.ninja")
            for target, wanted in HAS_DEVICE.items():
                devices = (tree.build / f"{target}-softmmu-config-devices.mak").read_text()
                self.assertEqual("CONFIG_RDMA_UET=y" in devices.split(), wanted, target)

    def test_s390x_links_with_and_without_the_last_patch(self) -> None:
        for patches, yields in ((self.patches[:-1], False), (self.patches, True)):
            device = device_after(patches, self.folder / f"yields-{yields}")
            with self.subTest(yields=yields), qemu.tree(variant(), device) as tree:
                tree.make("Building QEMU for s390x", "qemu-system-s390x")
                emulator = tree.build / "qemu-system-s390x"
                self.assertNotIn("libisal", run("ldd", emulator))
                properties = run(emulator, "-device", "rdma-uet,help")
                self.assertIn("rdma-uet options", properties)
                self.assertEqual("rest-vcpus" in properties, yields)

    def test_qtests_pass_without_the_last_patch(self) -> None:
        """The tests' driver computes the ICRC by itself, so they also judge the fallback's."""
        device = device_after(self.patches[:-1], self.folder / "qtests")
        emulator = qemu.binary(variant(), device)
        environment = meson.environment() | {"QTEST_QEMU_BINARY": str(emulator)}
        with qemu.tree(variant(), device) as tree:
            for program in tree.make_qtests():
                with self.subTest(program.name):
                    self.assertRegex(run(program, "--tap", "-k", env=environment), r"(?m)^ok 1 ")
