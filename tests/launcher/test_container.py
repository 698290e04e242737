# SPDX-License-Identifier: GPL-2.0-or-later
"""What the host makes of the archive that --container names. No VM is started."""

import bz2
import gzip
import json
import lzma
import os
from pathlib import Path
from unittest import mock

import images
from commands import CommandTest, fabric
from images import Image, Layout, hard_link, member, symlink, tar
from rdma_uet.build import bundles, container, oci_archive, oci_layers, oci_provider, rootfs, tools
from rdma_uet.build.guest import Guest
from rdma_uet.program import UsageError

LIBRARIES = "usr/lib/x86_64-linux-gnu"
ELF = b"\x7fELF\x02" + bytes(13) + b"\x3e\x00"
BASE = tar(member("etc/"), member("etc/base", b"base"))
TOP = tar(member("etc/top", b"top"))
IMAGE = Image([BASE, TOP, BASE], environment=["A=$(b) 'c'\n"], working_folder="/my work")
ARM = Image([TOP], platform="linux/arm64/v8")


def verbs_layer(release: str = "1.14.56.1", abi: int = 34, glibc: int = 41) -> bytes:
    library = ELF + b"\0IBVERBS_PRIVATE_%d\0/opt/etc/libibverbs.d\0" % abi
    return tar(
        member(f"{LIBRARIES}/libibverbs.so.{release}", library),
        symlink(f"{LIBRARIES}/libibverbs.so.1", f"libibverbs.so.{release}"),
        *[member(f"{LIBRARIES}/libc.so.6", ELF + b"\0GLIBC_2.%d\0" % glibc)] * bool(glibc),
    )


class ContainerTest(CommandTest):
    def file(self, archive: bytes) -> Path:
        (path := self.folder / "an image, 'mine'").write_bytes(archive)
        return path

    def extract(self, disk: Path) -> Path:
        top = self.folder / f"extracted{len(list(self.folder.iterdir()))}"
        tools.output(
            [*bundles.EROFS.command("fsck.erofs"), f"--extract={top}", "--no-preserve", disk]
        )
        return top

    def guest(self, archive: bytes, needs_driver: bool = True) -> Guest:
        stock = Guest(Path(), Path(), Path(), Path(), None)
        return container.guest(stock, self.file(archive), needs_driver)

    def assert_bad(self, archive: bytes, pattern: str) -> None:
        with self.assertRaisesRegex(UsageError, f"^--container: .*mine': .*{pattern}.*; .+\\Z"):
            self.guest(archive)

    def files(self, *layers: bytes) -> list[str]:
        """What the index says that the container will see."""
        with oci_archive.opened(self.file(images.oci(Image(layers))), self.folder) as archive:
            disk = self.folder / "disk"
            index = oci_layers.pack(archive, archive.image(), disk, oci_provider.EXAMINED)
        return sorted(x.path for x in index if not x.info.isdir())


class Formats(ContainerTest):
    def assert_unpacks(self, archive: bytes) -> None:
        image = container.unpack(self.file(archive))
        self.assertEqual(image.layers, ["2", "1", "0"])
        self.assertEqual(image.environment, IMAGE.environment)
        self.assertEqual(image.working_folder, "/my work")
        top = self.extract(image.disk)
        found = {str(x.relative_to(top)): x.read_text() for x in top.glob("*/*/*")}
        self.assertEqual(found, {"0/etc/base": "base", "1/etc/top": "top", "2/etc/base": "base"})

    def test_docker_layouts(self) -> None:
        self.assert_unpacks(images.old_docker(IMAGE))
        self.assert_unpacks(images.new_docker(IMAGE))
        self.assert_unpacks(images.new_docker(IMAGE, indexed=False))

    def test_compressed_layers(self) -> None:
        for compress in (bytes, gzip.compress, images.zstd):
            self.assert_unpacks(images.oci(IMAGE, compress=compress))

    def test_compressed_archives(self) -> None:
        for compress in (gzip.compress, bz2.compress, lzma.compress, images.zstd):
            self.assert_unpacks(compress(images.old_docker(IMAGE)))

    def test_several_platforms(self) -> None:
        layout = Layout()
        others = [ARM, *(Image([TOP], platform=x) for x in ("linux/amd64/v3", "unknown/unknown"))]
        never_pulled = Layout().image(Image([BASE], platform="linux/s390x"))
        manifests = [never_pulled, *map(layout.image, others), layout.image(IMAGE)]
        self.assert_unpacks(layout.archive(layout.index(*manifests)))

    def test_one_image_with_two_tags(self) -> None:
        self.assert_unpacks(images.oci(IMAGE, Image(**vars(IMAGE) | {"name": "mine:1"})))

    def test_an_archive_is_unpacked_once(self) -> None:
        disk = container.unpack(self.file(images.old_docker(IMAGE))).disk
        with mock.patch.object(oci_layers, "pack", side_effect=AssertionError):
            self.assertEqual(container.unpack(self.file(images.old_docker(IMAGE))).disk, disk)
        self.assertNotEqual(container.unpack(self.file(images.oci(Image([TOP])))).disk, disk)


class Layers(ContainerTest):
    def test_whiteouts(self) -> None:
        lower = tar(*map(member, ("gone", "kept", "tree/a", "opaque/a", "again/a", "opaque/d/a")))
        upper = (
            ".wh.gone",
            ".wh.tree",
            "opaque/d/b",
            "opaque/.wh..wh..opq",
            ".wh.again",
            "again/b",
        )
        found = self.files(lower, b"", tar(), tar(*map(member, upper)))
        self.assertEqual(found, ["/again/b", "/kept", "/opaque/d/b"])

    def test_opaque_root(self) -> None:
        layers = [BASE, tar(member(".wh..wh..opq"), member("new")), TOP]
        self.assertEqual(self.files(*layers), ["/etc/top", "/new"])
        self.assertEqual(container.unpack(self.file(images.oci(Image(layers)))).layers, ["2", "1"])

    def test_links_resolve_within_the_image(self) -> None:
        (outside := self.folder / "outside").mkdir()
        lower = tar(symlink("lib", "usr/lib"), symlink("out", str(outside)), member("/absolute"))
        upper = tar(member("lib/a"), member("out/b"), hard_link("c", "lib/a"))
        expected = ["/absolute", "/c", "/lib", "/out", f"{outside}/b", "/usr/lib/a"]
        self.assertEqual(self.files(lower, upper), sorted(expected))
        self.assertEqual(list(outside.iterdir()), [])


class BadInput(ContainerTest):
    def test_the_command_says_one_line(self) -> None:
        for file, cause in {
            self.folder / "missing": "is not a readable file",
            self.file(images.oci(ARM)): "--platform linux/amd64",
        }.items():
            done = fabric("--nic=connectx3", f"--container={file}", "--", "true")
            self.assertEqual(done.returncode, 2)
            self.assertIn(cause, done.stderr.splitlines()[-1])
            self.assertNotIn("Traceback", done.stderr)

    def test_no_image(self) -> None:
        for archive in (b"", b"FROM debian\n" * 100, gzip.compress(b"text")):
            self.assert_bad(archive, "not a tar archive")
        for archive in (tar(), tar(member("manifest.json", b"[]")), Layout().archive()):
            self.assert_bad(archive, "holds no image")
        with self.assertRaisesRegex(UsageError, "not with `docker export`"):
            self.guest(BASE)
        self.assert_bad(images.oci(Image([])), "is empty")

    def test_another_platform(self) -> None:
        self.assert_bad(images.old_docker(ARM), "is for linux/arm64/v8")
        self.assert_bad(images.oci(Image([TOP], platform="windows/amd64")), "is for windows/amd64")

    def test_several_images(self) -> None:
        for write in (images.old_docker, images.oci):
            archive = write(IMAGE, Image([TOP], name="other\n:1"))
            self.assert_bad(archive, r"2 images \(mine:latest, other\?:1\)")

    def test_truncated(self) -> None:
        whole = images.old_docker(IMAGE)
        for length in range(512, len(whole.rstrip(b"\0")), 256):
            self.assert_bad(whole[:length], "truncated")
        for compress in (gzip.compress, bz2.compress, lzma.compress, images.zstd):
            self.assert_bad(compress(whole)[:-20], "truncated")
            cut = images.oci(IMAGE, compress=lambda data, whole=compress: whole(data)[:-20])
            self.assert_bad(cut, "truncated")

    def test_damaged(self) -> None:
        archive = images.old_docker(Image([tar(member("file", b"content"))]))
        self.assert_bad(archive.replace(b"content", b"changed"), "does not match its digest")
        for manifest in (b"{", b"[1]", b'{"a": 1}', b"[{}]", b"[" * 100000):
            self.assert_bad(tar(member("manifest.json", manifest)), "malformed")
        self.assert_bad(images.oci(Image([TOP], environment=["A=\0"])), "malformed")
        layout = Layout()
        manifest = layout.image(Image([TOP]), bytes)
        del layout.blobs[f"blobs/sha256/{images.sha256(TOP)}"]
        self.assert_bad(layout.archive(manifest), "lacks 'blobs/")

    def test_paths_that_leave_the_root(self) -> None:
        for members in (
            [member("../file")],
            [member("a/../../file")],
            [member("../")],
            [hard_link("link", "../file")],
            [symlink("up", "../.."), member("up/file")],
            [symlink("loop", "loop"), member("loop/file")],
            [member(".wh...")],
        ):
            self.assert_bad(images.oci(Image([tar(*members)])), "reaches outside")
        self.assert_bad(images.oci(Image([tar(hard_link("a", __file__))])), "no file to link to")

    def test_members_that_leave_the_archive(self) -> None:
        (config := self.folder / "config").write_bytes(IMAGE.config)
        for name in (str(config), os.path.relpath(config, "/nowhere"), "link"):
            manifest = json.dumps([{"Config": name, "Layers": []}]).encode()
            archive = tar(symlink("link", str(config)), member("manifest.json", manifest))
            self.assert_bad(archive, "leads outside the archive")


class Provider(ContainerTest):
    def supplied(self, *layers: bytes, needs_driver: bool = True) -> Path:
        guest = self.guest(images.oci(Image(layers)), needs_driver)
        return self.extract(guest.runtime[0]) / "usr/local/share/fabric-container/provider"

    def test_the_one_that_fits(self) -> None:
        libraries = rootfs.rootfs().path / LIBRARIES
        real = [(libraries / name).resolve() for name in ("libibverbs.so.1", "libc.so.6")]
        layer = tar(
            *(member(f"usr/lib64/{x.name}", x.read_bytes()) for x in real),
            symlink("usr/lib64/libibverbs.so.1", real[0].name),
        )
        top = self.supplied(layer)
        setting = (top / "etc/libibverbs.d/rdma_uet.driver").read_text()
        self.assertEqual(setting, "driver /usr/lib64/librdma_uet\n")
        self.assertIn(b"uetdv_alloc_job", (top / "usr/lib64/librdma_uet-rdmav34.so").read_bytes())

    def test_another_prefix(self) -> None:
        self.assertTrue((self.supplied(verbs_layer()) / "opt/etc/libibverbs.d").is_dir())

    def test_none_is_needed(self) -> None:
        odd = verbs_layer("1.14.50.0")
        ours = tar(member(f"{LIBRARIES}/libibverbs/librdma_uet-rdmav34.so"))
        self.assertFalse(self.supplied(BASE).exists())
        self.assertFalse(self.supplied(odd, ours).exists())
        self.assertFalse(self.supplied(odd, tar(member("usr/.wh.lib"))).exists())
        self.assertFalse(self.supplied(odd, needs_driver=False).exists())

    def test_none_fits(self) -> None:
        for layer, cause in {
            verbs_layer("1.14.50.0"): r"rdma-core 50, .* 44 \(bookworm\), 56 \(trixie\)",
            verbs_layer("1.0.0"): "does not name its release",
            verbs_layer(abi=57): "private ABI 57, our provider for rdma-core 56 34",
            verbs_layer(glibc=5): r"glibc 2\.5, .* needs 2\.\d+",
            verbs_layer(glibc=0): "no glibc",
        }.items():
            self.assert_bad(images.oci(Image([layer])), cause)
