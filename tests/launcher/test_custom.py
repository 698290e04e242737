# SPDX-License-Identifier: GPL-2.0-or-later
"""The user's own kernel, module and image."""

import shutil

from commands import CommandTest, fabric, lines_of
from rdma_uet.build import module, rootfs
from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config


class Custom(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.stock = launch.platform(Config()).guest
        self.driver = next(module.installed(rootfs.rootfs()).rglob("rdma_uet.ko")).read_bytes()
        self.module = self.folder / "rdma_uet.ko"

    def test_module_kernel_and_image(self) -> None:
        self.module.write_bytes(self.driver + b"mine")
        image = self.folder / "an image, 'mine'"
        image.symlink_to(self.stock.root)
        done = fabric(
            *("--nodes=1", "--timeout=60", f"--module={self.module}", f"--image={image}"),
            *(f"--kernel={self.stock.kernel}", "--kernel-arg=mine=a, b", "--", "bash", "-ec"),
            'tail -c4 "$(modinfo -n rdma_uet)"; echo; echo "$mine"; ibv_devinfo | grep -o PORT_.*E',
        )
        self.assert_succeeded(done)
        self.assertEqual(lines_of(0, done.stdout), ["mine", "a, b", "PORT_ACTIVE"])

    def test_image_without_a_file_system(self) -> None:
        (image := self.folder / "image").write_bytes(bytes(1 << 20))
        launch.platform(Config(image=image))
        done = fabric("--nodes=1", f"--image={image}", "--", "true")
        self.assertEqual(done.returncode, 1)
        self.assertIn("--image: it holds no root file system", done.stderr.splitlines()[-1])

    def test_wrong_kernel(self) -> None:
        self.assert_refused(fabric(f"--kernel={__file__}", "--", "true"), "not a bzImage")
        (self.folder / "boot").mkdir()
        kernel = shutil.copy(self.stock.kernel, self.folder / "boot")
        self.assert_refused(
            fabric(f"--kernel={kernel}", "--", "true"), f"{self.folder}/lib/modules"
        )
        modules = self.folder / "lib/modules" / rootfs.rootfs().release
        modules.mkdir(parents=True)
        (modules / "modules.builtin").write_text("kernel/fs/overlayfs/overlay.ko\n")
        self.assert_refused(fabric(f"--kernel={kernel}", "--", "true"), "without erofs, virtio_blk")

    def test_wrong_module(self) -> None:
        for data, cause in {
            b"text": "not a kernel module",
            self.driver.replace(b"vermagic=6", b"vermagic=5"): "is for Linux 5.",
        }.items():
            self.module.write_bytes(data)
            self.assert_refused(fabric(f"--module={self.module}", "--", "true"), cause)
