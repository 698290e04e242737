# SPDX-License-Identifier: GPL-2.0-or-later
"""A small initrd: busybox, and the modules that mount the guest's disks and shared folder."""

import lzma
import shutil
from pathlib import Path

from rdma_uet.build import cache, tools
from rdma_uet.build.rootfs import Rootfs
from rdma_uet.build.sources import Snapshot

_MODULES = ("virtio_blk", "erofs", "overlay", "9pnet_virtio", "9p")
_INIT = "scripts/guest/init"


def initrd(system: Rootfs) -> Path:
    """The archive, uncompressed because an emulated CPU is slow to decompress it."""
    init = Snapshot.of(_INIT).files[_INIT]

    def make(folder: Path) -> None:
        root = folder / "root"
        (root / "modules").mkdir(parents=True)
        (root / "init").write_bytes(init.data)
        (root / "init").chmod(0o755)
        shutil.copy(system.path / "usr/bin/busybox", root)
        for position, module in enumerate(_load_order(system)):
            data = module.read_bytes()
            plain = lzma.decompress(data) if module.suffix == ".xz" else data
            (root / "modules" / f"{position:02}-{module.name.split('.')[0]}.ko").write_bytes(plain)
        pack = "cd /build/root && find . | busybox cpio -o -H newc -R 0:0 >../initrd"
        tools.step("Making the initrd", [*system.enter({"/build": folder}), "sh", "-c", pack])
        cache.remove(root)

    return cache.result("initrd", (system, _MODULES, init), make) / "initrd"


def _load_order(system: Rootfs) -> list[Path]:
    query = ["modprobe", "--set-version", system.release, "--show-depends", "--all", *_MODULES]
    lines = map(str.split, tools.output([*system.enter({}), *query]).splitlines())
    paths = (words[1] for words in lines if words[0] == "insmod")
    return [system.path / path.lstrip("/") for path in dict.fromkeys(paths)]
