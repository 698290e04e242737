# SPDX-License-Identifier: GPL-2.0-or-later
"""The `build` command."""

from collections.abc import Callable
from pathlib import Path

from rdma_uet.build import bundles, debian, graft, lockdep, module, qemu, userland
from rdma_uet.build.guest import guest
from rdma_uet.build.rootfs import rootfs
from rdma_uet.build.sources import Snapshot
from rdma_uet.package import prefix
from rdma_uet.program import CHECKOUT, Parser, UsageError


def _qemu_tree() -> Path:
    with qemu.tree(qemu.REGULAR, Snapshot.of(*qemu.DEVICE_SOURCES)) as tree:
        tree.make_libraries()
        return tree.top


# These depend on the guest's release.
_GUEST_PARTS: dict[str, Callable[[str], Path]] = {
    "rootfs": lambda release: rootfs(release).path,
    "module": lambda release: module.installed(rootfs(release)),
    "userland": lambda release: userland.installed(rootfs(release)),
    "guest": lambda release: guest(release=release).layer,
}
_OTHER_PARTS: dict[str, Callable[[], Path]] = {
    "qemu": qemu.binary,
    "qemu-sanitized": lambda: qemu.binary(qemu.SANITIZED),
    "qemu-tree": _qemu_tree,
    "virtiofsd": bundles.VIRTIOFSD.files,
    "lockdep": lockdep.kernel,
    "prefix": prefix.files,
}
_PARTS = sorted([*_GUEST_PARTS, *_OTHER_PARTS])
_DEFAULT = ("qemu", "guest", "virtiofsd")


def main(arguments: list[str]) -> int:
    """Build the named parts and print where each is."""
    parser = Parser(description="Set up and build, and print the path of each result.")
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"{', '.join(_PARTS)} (default: {' '.join(_DEFAULT)})",
    )
    parser.add_argument(
        "--graft", type=Path, metavar="DIR", help="the same as scripts/graft --link DIR"
    )
    parser.add_argument(
        "--release",
        type=str.lower,
        choices=debian.RELEASES,
        default=debian.SUITE,
        help=f"the guest's Debian release (default: {debian.SUITE})",
    )
    options = parser.parse_args(arguments)
    if options.graft:
        graft.link(CHECKOUT, options.graft)
        return 0
    if unknown := [part for part in options.parts if part not in _PARTS]:
        raise UsageError(f"unknown part {unknown[0]!r}; choose from {', '.join(_PARTS)}")
    for part in options.parts or _DEFAULT:
        path = _GUEST_PARTS[part](options.release) if part in _GUEST_PARTS else _OTHER_PARTS[part]()
        print(path, flush=True)
    return 0
