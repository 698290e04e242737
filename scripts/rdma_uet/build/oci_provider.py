# SPDX-License-Identifier: GPL-2.0-or-later
"""Chooses the build of our provider that an image's libibverbs can load.

A provider shares private structures with libibverbs. They may change in any release of rdma-core,
even one that keeps the private ABI's number, so the release must be the same.
"""

import posixpath
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import bundles, cache, debian, prebuilt, rootfs, tools, userland
from rdma_uet.build.oci_archive import BadImageError
from rdma_uet.build.oci_layers import Entry, Index
from rdma_uet.program import INSTALLED

# The files whose content examine() needs.
EXAMINED = re.compile(r"libibverbs\.so\.1.*|libc\.so\.6|libc-2\.\d+\.so")

_STABLE_RELEASES = {44: debian.OLDSTABLE, 56: debian.SUITE}
_LIBRARIES = "usr/lib/x86_64-linux-gnu"
_TOOLS = ("uet-job", "uet_bw", "uet_pingpong")
# Where the loader looks after LD_LIBRARY_PATH, in the common distributions.
_SEARCHED = ("/usr/local/lib", "/usr/local/lib64", f"/{_LIBRARIES}", "/usr/lib64", "/usr/lib")
_FILE_NAME = re.compile(r"libibverbs\.so\.1\.\d+\.(\d+)\..*")
_ELF_X86_64 = re.compile(rb"\x7fELF\x02.{13}\x3e\x00", re.DOTALL)
_CURE = "install our provider in the image (docs/containers.md), or use --nic connectx3"


@dataclass(frozen=True)
class Verbs:
    """What an image's libibverbs asks of a provider."""

    path: str
    # rdma-core's release and private ABI, or 0 if the file does not tell.
    release: int
    abi: int
    # The folder in which it looks for the names of providers.
    settings: str
    # The minor version of the image's glibc 2, or 0 if it has none.
    glibc: int


def examine(index: Index, environment: tuple[str, ...]) -> Verbs | None:
    """None if the image needs no provider, because it has ours or has no libibverbs."""
    variables = dict(x.split("=", 1) for x in environment)
    folders = [*variables.get("LD_LIBRARY_PATH", "").split(":"), *_SEARCHED]
    if not (library := _find(index, folders, "libibverbs.so.1")):
        return None
    abi = _abi(library.data)
    if any(x.path.endswith(f"/librdma_uet-rdmav{abi}.so") for x in index):
        return None
    release = _FILE_NAME.fullmatch(posixpath.basename(library.path))
    settings = re.search(rb"\0(/[ -~]*/libibverbs\.d)/*\0", library.data)
    libc = _find(index, folders, "libc.so.6")
    return Verbs(
        library.path,
        int(release[1]) if release else 0,
        abi,
        settings[1].decode() if settings else "/etc/libibverbs.d",
        _glibc(libc.data) if libc else 0,
    )


def choose(verbs: Verbs) -> Path:
    """A folder with the provider and tools that fit, as `meson install` lays them out."""
    if not verbs.release:
        raise BadImageError(f"{verbs.path} does not name its release of rdma-core; {_CURE}")
    if not verbs.glibc:
        raise BadImageError(f"it has no glibc, which our provider is built for; {_CURE}")
    built = _built_for(verbs.release)
    provider = (built / _LIBRARIES / "libuetdv.so.1").read_bytes()
    ours = f"our provider for rdma-core {verbs.release}"
    if (abi := _abi(provider)) != verbs.abi:
        raise BadImageError(f"its libibverbs has private ABI {verbs.abi}, {ours} {abi}; {_CURE}")
    if (glibc := _glibc(provider)) > verbs.glibc:
        raise BadImageError(f"it has glibc 2.{verbs.glibc}, and {ours} needs 2.{glibc}; {_CURE}")
    return built


def copy(built: Path, verbs: Verbs, destination: Path) -> None:
    """Lay the files out at their paths in the image. The library goes beside libibverbs."""
    folder = posixpath.dirname(verbs.path)
    places = (folder, verbs.settings, "/usr/local/bin", "/usr/local/include/infiniband")
    libraries, settings, programs, headers = (
        destination / posixpath.normpath(x).lstrip("/") for x in places
    )
    for place in (libraries, settings, programs, headers):
        place.mkdir(parents=True, exist_ok=True)
    shutil.copy(built / _LIBRARIES / "libuetdv.so.1", libraries)
    for name in ("libuetdv.so", f"librdma_uet-rdmav{verbs.abi}.so"):
        (libraries / name).symlink_to("libuetdv.so.1")
    if (plug_ins := built / _LIBRARIES / "libfabric").is_dir():
        shutil.copytree(plug_ins, libraries / "libfabric", dirs_exist_ok=True)
    (settings / "rdma_uet.driver").write_text(f"driver {folder}/librdma_uet\n")
    for name in _TOOLS:
        shutil.copy(built / "usr/bin" / name, programs)
    shutil.copy(built / "usr/include/infiniband/uetdv.h", headers)


def _find(index: Index, folders: list[str], name: str) -> Entry | None:
    """A library in the first of the folders that has it, or else anywhere."""
    elsewhere = sorted(x.path for x in index if x.path.endswith(f"/{name}"))
    for path in [*(f"{x}/{name}" for x in folders if x), *elsewhere]:
        entry = index.get(index.resolve(path) or [])
        if entry and _ELF_X86_64.match(entry.data):
            return entry
    return None


def _abi(program: bytes) -> int:
    return max(map(int, re.findall(rb"\0IBVERBS_PRIVATE_(\d{1,4})", program)), default=0)


def _glibc(program: bytes) -> int:
    """The newest version of glibc's symbols that a library has or needs."""
    return max(map(int, re.findall(rb"\0GLIBC_2\.(\d{1,4})", program)), default=0)


def _built_for(release: int) -> Path:
    suites = dict(_STABLE_RELEASES)
    if INSTALLED:
        suites = {number: suite for number, suite in suites.items() if suite == debian.SUITE}
    elif release > max(suites):
        suites[_testing_release()] = debian.TESTING
    if release not in suites:
        known = ", ".join(f"{number} ({suite})" for number, suite in suites.items())
        builder = "this installation has our provider" if INSTALLED else "our provider is built"
        raise BadImageError(f"it has rdma-core {release}, and {builder} only for {known}; {_CURE}")
    return _from_disk() if INSTALLED else userland.installed(rootfs.rootfs(suites[release]))


def _testing_release() -> int:
    folder = debian.unpacked("libibverbs", "libibverbs1", suite=debian.TESTING) / _LIBRARIES
    return max(int(x[1]) for path in folder.iterdir() if (x := _FILE_NAME.fullmatch(path.name)))


def _from_disk() -> Path:
    disk = prebuilt.guest(prebuilt.LAYER)

    def make(folder: Path) -> None:
        extract = [f"--extract={folder}/root", "--no-preserve", str(disk)]
        tools.output([*bundles.EROFS.command("fsck.erofs"), *extract])

    return cache.result("installed-layer", (disk, disk.stat().st_mtime_ns), make) / "root"
