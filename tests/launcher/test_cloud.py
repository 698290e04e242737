# SPDX-License-Identifier: GPL-2.0-or-later
"""Which cloud images --boot refuses. install/full_boot has the cases that need a VM."""

import gzip
import lzma
import tarfile
from pathlib import Path

from commands import CommandTest, fabric
from rdma_uet.fabric import cloud
from rdma_uet.fabric.image import Image
from rdma_uet.program import Error

SECTOR = "eb63".ljust(1020, "0") + "55aa"
MODULES = ("mlx4_core", "mlx4_en", "mlx4_ib", "rdma_ucm", "virtio_console", "virtiofs", "9p")
GOOD = (
    *(f"sector {SECTOR}", "root yes", "machine 3e00", "ID debian", "kernel 6.1.0-1-amd64"),
    *(f"module {name}" for name in MODULES),
    "init_on_alloc yes",
)


def image(*more: str, without: tuple[str, ...] = ()) -> Image:
    return Image.parse(Path("a.qcow2"), "\n".join((*more, *(x for x in GOOD if x not in without))))


class Cloud(CommandTest):
    def test_files_that_are_no_disks(self) -> None:
        with tarfile.open(self.folder / "tar", "w") as archive:
            archive.add(__file__)
        for data, cause in {
            b"": "not a disk with a partition table",
            b"<html>Not Found</html>" * 100: "not a disk with a partition table",
            gzip.compress(b"a"): "compressed with gzip; unpack it",
            lzma.compress(b"a"): "compressed with xz; unpack it",
            (self.folder / "tar").read_bytes(): "a tar archive",
            b"KDMV" + bytes(600): "a VMDK disk; convert it",
        }.items():
            with self.subTest(cause):
                (self.folder / "image").write_bytes(data)
                self.assert_refused(fabric("--boot", self.folder / "image", "--", "true"), cause)

    def test_options_that_change_the_software(self) -> None:
        files = (f"--image={__file__}", f"--container={__file__}")
        for option in (*files, "--packages=fio", "--kernel-arg=a", "--lockdep", "--release=forky"):
            done = fabric("--boot", __file__, option, "--", "true")
            self.assert_refused(done, f"{option.partition('=')[0]} cannot go with --boot")

    def test_systems_that_cannot_be_nodes(self) -> None:
        image("datasources NoCloud, Ec2 ]").check({"connectx3", "rdma-uet"})
        for bad, cause in (
            (image("machine b700"), "is for arm64"),
            (image(f"sector {SECTOR.replace('eb63', '0000')}"), "no BIOS boot loader"),
            (image(f"sector {'00' * 512}"), "not a disk with a partition table"),
            (image("lacks ip", "lacks cloud-init"), "lacks cloud-init"),
            (image("lacks ip"), "lacks ip; install iproute2"),
            (image("disabled yes"), "cloud-init turned off"),
            (image("datasources Azure ]"), "add NoCloud"),
            (image(without=("module mlx4_ib",)), "lacks the modules mlx4_ib of 6.1.0-1-amd64"),
            (image("ID ubuntu", without=("module mlx4_en",)), "linux-modules-extra-6.1.0-1-amd64"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(Error, cause):
                bad.check({"connectx3"})

    def test_unreadable_system_is_tried(self) -> None:
        unknown = Image.parse(Path("lvm.qcow2"), f"sector {SECTOR}")
        unknown.check({"connectx3"})
        self.assertTrue(cloud.has_virtiofs(unknown, "tcg"))

    def test_shared_folder_is_never_stale(self) -> None:
        uncleared = ("init_on_alloc yes",)
        self.assertTrue(cloud.has_virtiofs(image(), "tcg"))
        self.assertTrue(cloud.has_virtiofs(image(without=uncleared), "kvm"))
        self.assertFalse(cloud.has_virtiofs(image(without=uncleared), "tcg"))
        with self.assertRaisesRegex(Error, "add init_on_alloc=1"):
            cloud.has_virtiofs(image(without=(*uncleared, "module 9p")), "tcg")
