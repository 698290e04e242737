# SPDX-License-Identifier: GPL-2.0-or-later
"""The `package` command, which runs Debian's tools on a copy of debian/ in the cache."""

import os
import shutil
import tempfile
from pathlib import Path

from rdma_uet.build import cache, host, module, rootfs, tools, userland
from rdma_uet.build.sources import Snapshot
from rdma_uet.package import prefix
from rdma_uet.program import CHECKOUT, Parser, UsageError

_SIDES = ("host", "guest")
_PASSED_ON = ("DEBFULLNAME", "DEBEMAIL", "RDMA_UET_KEEP")


def main(arguments: list[str]) -> int:
    """Build the packages and print where each is."""
    parser = Parser(description="Build the Debian packages, in DIR/host and DIR/guest.")
    parser.add_argument(
        "folder", nargs="?", default="dist", type=Path, metavar="DIR", help="default: dist"
    )
    parser.add_argument("--only", choices=_SIDES, help="build the packages of one side")
    options = parser.parse_args(arguments)
    folders = {x: options.folder.absolute() / x for x in _SIDES if options.only in (None, x)}
    for folder in folders.values():
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot create {folder}: {error.strerror}") from error
    host.require("debhelper", "dh-dkms", "make")
    for side, folder in folders.items():
        print(*_build(side, folder), sep="\n", flush=True)
    return 0


def _build(side: str, destination: Path) -> list[Path]:
    # debian/rules would compile these too, but would hide the progress and any password prompt.
    if side == "host":
        prefix.files()
    else:
        userland.installed(rootfs.rootfs())
    profiles = " ".join(f"pkg.rdma-uet.no{other}" for other in _SIDES if other != side)
    environment = tools.environment(RDMA_UET_CACHE=str(cache.root()), DEB_BUILD_PROFILES=profiles)
    environment["DEB_RULES_REQUIRES_ROOT"] = "no"  # dpkg-buildpackage would say so.
    environment |= {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    # A build in the checkout leaves large folders in debian/, and binary packages need none.
    recipe = [f"debian/{path.name}" for path in (CHECKOUT / "debian").iterdir() if path.is_file()]
    with tempfile.TemporaryDirectory(dir=cache.work_tree("package")) as scratch:
        source = Path(scratch, "rdma-uet")
        (Snapshot.of(*recipe) | module.sources()).write(source)
        (source / "scripts").symlink_to(CHECKOUT / "scripts")
        # dpkg-buildpackage would add only the files for an upload, whose checksums are slow.
        command = ["debian/rules", "clean", "binary"]
        tools.step(f"Packing for the {side}", command, source, environment)
        built = sorted(Path(scratch).glob("*.deb"), key=lambda path: path.name.split("_"))
        return [shutil.move(path, destination / path.name) for path in built]
