# SPDX-License-Identifier: GPL-2.0-or-later
"""A small initrd: busybox, and the modules that mount the guest's disks and shared folder."""

import gzip
import lzma
import shutil
from collections.abc import Sequence
from pathlib import Path

from rdma_uet.build import cache, host, tools
from rdma_uet.build.rootfs import Rootfs
from rdma_uet.build.sources import Snapshot

NEEDED = ("virtio_pci", "virtio_console", "virtio_blk", "erofs", "overlay")
FOR_SHARE = "virtiofs"
_INIT = "scripts/guest/init"


def initrd(system: Rootfs, modules: Sequence[str] = (*NEEDED, FOR_SHARE)) -> Path:
    """The archive, uncompressed because an emulated CPU is slow to decompress it."""
    init = Snapshot.of(_INIT).files[_INIT]

    def make(folder: Path) -> None:
        root = folder / "root"
        (root / "modules").mkdir(parents=True)
        (root / "init").write_bytes(init.data)
        (root / "init").chmod(0o755)
        shutil.copy(system.path / "usr/bin/busybox", root)
        for position, module in enumerate(_load_order(system, modules)):
            _decompress(module, root / "modules" / f"{position:02}-{module.name.split('.')[0]}.ko")
        pack = "cd /build/root && find . | busybox cpio -o -H newc -R 0:0 >../initrd"
        tools.step("Making the initrd", [*system.enter({"/build": folder}), "sh", "-c", pack])
        cache.remove(root)

    return cache.result("initrd", (system, modules, init), make) / "initrd"


def _decompress(module: Path, plain: Path) -> None:
    data = module.read_bytes()
    match module.suffix:
        case ".xz":
            plain.write_bytes(lzma.decompress(data))
        case ".gz":
            plain.write_bytes(gzip.decompress(data))
        case ".zst":
            host.require("zstd")
            tools.output(["zstd", "--decompress", module, "-o", plain])
        case _:
            plain.write_bytes(data)


def _load_order(system: Rootfs, modules: Sequence[str]) -> list[Path]:
    query = ["modprobe", "--set-version", system.release, "--show-depends", "--all", *modules]
    lines = map(str.split, tools.output([*system.enter({}), *query]).splitlines())
    paths = (words[1] for words in lines if words[0] == "insmod")
    return [system.modules / path.partition("/modules/")[2] for path in dict.fromkeys(paths)]
