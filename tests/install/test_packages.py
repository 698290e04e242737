# SPDX-License-Identifier: GPL-2.0-or-later
"""The packages hold the right files, and their commands start wherever they are unpacked."""

import re
import unittest
from pathlib import Path

import users
from users import run

from rdma_uet.build import module
from rdma_uet.package import metadata


class Packages(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = users.folder(cls)
        command = (users.script("package"), "--only=host", "--only=guest", cls.folder / "dist")
        built = map(Path, run(*command).splitlines())
        cls.archives = {path.name.split("_")[0]: path for path in built}
        cls.listings = {}
        for name, archive in cls.archives.items():
            lines = run("dpkg-deb", "--vextract", archive, cls.folder / archive.parent.name)
            cls.listings[name] = {x[2:] for x in lines.splitlines() if not x.endswith("/")}
        cls.prefix = cls.folder / "host/usr"

    def depends(self, package: str) -> set[str]:
        field = run("dpkg-deb", "--field", self.archives[package], "Depends")
        return {item.split()[0].removesuffix("t64") for item in field.split(",")}

    def test_each_side_has_its_packages(self) -> None:
        sides = {name: path.parent.name for name, path in self.archives.items()}
        host = dict.fromkeys(("rdma-uet", "rdma-uet-image"), "host")
        guest = dict.fromkeys(("rdma-uet-dkms", "rdma-uet-provider"), "guest")
        self.assertEqual(sides, host | guest)
        names = [name for listing in self.listings.values() for name in listing]
        self.assertEqual(len(names), len(set(names)), "two packages own one file")

    def test_each_has_its_copyright(self) -> None:
        for name, archive in self.archives.items():
            file = self.folder / archive.parent.name / f"usr/share/doc/{name}/copyright"
            self.assertRegex(file.read_text(), r"(?s)\AFormat: .*\nLicense: GPL-2\+\n")
        for name in ("qemu-system-data", "seabios", "ipxe-qemu"):
            self.assertIn(f"usr/share/doc/rdma-uet/copyright.{name}", self.listings["rdma-uet"])
        sources = (self.prefix / "share/doc/rdma-uet-image/sources").read_text()
        self.assertRegex(sources, r"(?m)^libibverbs1 rdma-core \d")

    def test_host_stays_beside_the_systems_qemu(self) -> None:
        ours = r"usr/(bin/rdma-uet-\w+$|lib/rdma-uet/|share/doc/rdma-uet(-image)?/)"
        files = self.listings["rdma-uet"] | self.listings["rdma-uet-image"]
        rules = "etc/apparmor.d/abstractions/libvirt-qemu.d/rdma-uet.apparmor"
        self.assertEqual([name for name in files if not re.match(ours, name)], [rules])

    def test_links_stay_within_the_packages(self) -> None:
        for top in (self.folder / "host", self.folder / "guest"):
            for link in filter(Path.is_symlink, top.rglob("*")):
                self.assertTrue(link.resolve(strict=True).is_relative_to(top.resolve()), link)

    def test_dependencies(self) -> None:
        wanted = {"libc6", "libglib2.0-0", "libisal2", "libslirp0", "python3"}
        self.assertLessEqual(wanted, self.depends("rdma-uet"))
        self.assertEqual(self.depends("rdma-uet-image"), {"rdma-uet"})
        self.assertEqual(self.depends("rdma-uet-dkms"), {"dkms"})
        self.assertEqual(self.depends("rdma-uet-provider"), {"libc6", "libibverbs1"})

    def test_driver_has_all_its_source(self) -> None:
        top = f"usr/src/rdma-uet-{metadata.version()}"
        wanted = {f"{top}/{name}" for name in (*module.sources().files, "dkms.conf")}
        self.assertLessEqual(wanted, self.listings["rdma-uet-dkms"])
        settings = (self.folder / "guest" / top / "dkms.conf").read_text()
        self.assertIn(f"PACKAGE_VERSION={metadata.version()}\n", settings)

    def test_provider_has_the_tools_and_no_tests(self) -> None:
        files = self.listings["rdma-uet-provider"]
        programs = {name for name in files if name.startswith("usr/bin/")}
        self.assertEqual(programs, {"usr/bin/uet-job", "usr/bin/uet_bw", "usr/bin/uet_pingpong"})
        wanted = {
            "etc/libibverbs.d/rdma_uet.driver",
            "usr/include/infiniband/uetdv.h",
            "usr/lib/x86_64-linux-gnu/libibverbs/librdma_uet-rdmav34.so",
            "usr/lib/x86_64-linux-gnu/libfabric/libuet-fi.so",
            "usr/lib/x86_64-linux-gnu/libuetdv.so",
            "usr/lib/x86_64-linux-gnu/pkgconfig/libuetdv.pc",
        }
        self.assertLessEqual(wanted, files)

    def test_every_command_starts(self) -> None:
        names = sorted(path.name for path in (self.prefix / "bin").iterdir())
        self.assertEqual(names, [f"rdma-uet-{x}" for x in ("demo", "fabric", "inspect", "qemu")])
        for name in names:
            done = users.as_plain_user(name, "--help", prefix=self.prefix)
            self.assertEqual((done.returncode, done.stderr), (0, ""), name)

    def test_virtiofsd_runs_from_any_folder(self) -> None:
        program = "from rdma_uet.build import bundles; import os"
        program += "; c = bundles.VIRTIOFSD.command('virtiofsd'); os.execv(c[0], [*c, '--version'])"
        modules = f"PYTHONPATH={users.PREFIX}/lib/rdma-uet/scripts"
        done = users.as_plain_user("env", modules, "python3", "-c", program, prefix=self.prefix)
        self.assertRegex(done.stdout, r"^virtiofsd 1\.", done.stderr)
        for name in "virtiofsd", "libc6", "gcc-14-base", "libcap-ng0", "libseccomp2":
            self.assertIn(f"usr/share/doc/rdma-uet/copyright.{name}", self.listings["rdma-uet"])

    def test_a_missing_image_is_named(self) -> None:
        run("dpkg-deb", "--extract", self.archives["rdma-uet"], self.folder / "alone")
        command = ("rdma-uet-fabric", "run", "--", "true")
        done = users.as_plain_user(*command, prefix=self.folder / "alone/usr")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r"\A.*install the rdma-uet-image package\n\Z")

    def test_a_bad_folder_is_refused(self) -> None:
        done = users.attempt(users.script("package"), self.archives["rdma-uet"])
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, r"\Apackage: cannot create .*\n\Z")
