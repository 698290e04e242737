# SPDX-License-Identifier: GPL-2.0-or-later
"""The Debian packages, which Debian's tools make from a copy of debian/."""

import os
from pathlib import Path

from rdma_uet.build import cache, host, module, rootfs, tools, userland
from rdma_uet.build.sources import Snapshot
from rdma_uet.package import prefix
from rdma_uet.program import CHECKOUT

_SIDES = ("host", "guest")
_PASSED_ON = ("DEBFULLNAME", "DEBEMAIL", "RDMA_UET_KEEP")


def build(side: str, release: str, scratch: Path) -> list[Path]:
    """Make the packages for the host, or for guests of a Debian release, in a cache folder."""
    host.require("debhelper", "dh-dkms", "make")
    # debian/rules would compile these too, but would hide the progress and any password prompt.
    if side == "host":
        prefix.files()
    else:
        userland.installed(rootfs.rootfs(release))
    profiles = " ".join(f"pkg.rdma-uet.no{other}" for other in _SIDES if other != side)
    environment = tools.environment(RDMA_UET_CACHE=str(cache.root()), DEB_BUILD_PROFILES=profiles)
    environment["RDMA_UET_RELEASE"] = release
    environment["DEB_RULES_REQUIRES_ROOT"] = "no"  # dpkg-buildpackage would say so.
    environment |= {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    # A build in the checkout leaves large folders in debian/, and binary packages need none.
    recipe = [f"debian/{path.name}" for path in (CHECKOUT / "debian").iterdir() if path.is_file()]
    source = scratch / "rdma-uet"
    (Snapshot.of(*recipe) | module.sources()).write(source)
    (source / "scripts").symlink_to(CHECKOUT / "scripts")
    # dpkg-buildpackage would add only the files for an upload, whose checksums are slow.
    tools.step(f"Packing for the {side}", ["debian/rules", "clean", "binary"], source, environment)
    return sorted(scratch.glob("*.deb"), key=lambda path: path.name.split("_"))
