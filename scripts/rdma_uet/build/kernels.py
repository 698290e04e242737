# SPDX-License-Identifier: GPL-2.0-or-later
"""Building for a Debian kernel other than a guest's stock one."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from rdma_uet.build import cache, debian, module, tools
from rdma_uet.build.rootfs import Rootfs, rootfs
from rdma_uet.program import Error


def replace_kernel(stock: Rootfs, root: Path, packages: Sequence[str], suite: str) -> Rootfs:
    """Make a system with the kernel of these packages. Its other files are links to `stock`'s."""
    system, added = Rootfs(root), root.with_name("added")
    debian.unpack_additions(stock.path, added, packages, suite)
    link = ["cp", "--archive", "--link", "--remove-destination"]
    tools.output([*link, stock.path, root])
    cache.remove(system.modules)
    tools.output([*link, added / "usr", root])
    cache.remove(added)
    return system


def driver_for(release: str, kernel: str) -> Path:
    """Our driver for the kernel of a Debian release whose `uname -r` is `kernel`."""
    stock = rootfs(release)
    if kernel == stock.release:
        return next(module.installed(stock).rglob(module.FILE))
    system, files = _with_headers(stock, kernel), module.sources()

    def make(folder: Path) -> None:
        with module.tree(system, files) as built:
            shutil.copy(built.path / module.FOLDER / module.FILE, folder)

    return cache.result("kernel-driver", (system, files), make) / module.FILE


def _with_headers(stock: Rootfs, kernel: str) -> Rootfs:
    package = f"linux-headers-{kernel}"

    def make(folder: Path) -> None:
        backports = () if stock.suite == debian.TESTING else (f"{stock.suite}-backports",)
        suites = (x for x in (stock.suite, *backports) if debian.has_package(package, x))
        if not re.fullmatch(r"[0-9][a-z0-9.+~-]*", kernel) or not (suite := next(suites, None)):
            raise Error(f"Debian {stock.suite}'s mirror has no {package} to build the driver with")
        replace_kernel(stock, folder / "root", [package], suite)

    return Rootfs(cache.result("rootfs-headers", (stock, kernel), make) / "root")
