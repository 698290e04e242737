# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest with the user's own kernel or modules, or with the modules that their image needs."""

import dataclasses
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, module, rootfs, tools
from rdma_uet.build.guest import Guest
from rdma_uet.build.initrd import FOR_SHARE, NEEDED, initrd
from rdma_uet.program import UsageError

_DRIVER = "rdma_uet"
_FOR_IMAGE = ("crc32c_generic", "ext4", "squashfs", "xfs")

# The x86 boot protocol: a magic number, and where the text of the version is, less 0x200.
_MAGIC = slice(0x202, 0x206)
_VERSION = slice(0x20E, 0x210)
_SETUP_BYTES = 1 << 16


@dataclass(frozen=True)
class _System(rootfs.Rootfs):
    """The guest's Debian system, with another kernel's modules in place of its own."""

    top: Path

    @property
    def modules(self) -> Path:
        return self.top / "root/usr/lib/modules"

    def enter(self, mounts: Mapping[str, Path]) -> list[str]:
        return super().enter({"/usr/lib/modules": self.modules, **mounts})


def guest(
    stock: Guest, kernel: Path | None, modules: Sequence[Path], image: bool, driver: bool
) -> Guest:
    """The stock guest with the user's changes. With `driver`, it must have the card's driver."""
    if not (kernel or modules or image):
        return stock
    release = _release(kernel or stock.kernel)
    source = _modules_of(kernel, release) if kernel else None
    given = {_name(path): _checked(path, release) for path in modules}
    system = rootfs.rootfs(stock.release)
    source = source or system.modules / release
    updates = {_name(x): x for x in source.glob("*/**/*.ko*") if _is_update(x, source)} | given
    if driver and _DRIVER not in updates.keys() | _provided(source):
        updates[_DRIVER] = _driver(system, source)
    if not (kernel or image):
        return dataclasses.replace(stock, modules=(_updates_disk(system, updates),))
    own = _with_modules(system, source)
    early = [*NEEDED, FOR_SHARE, *(_FOR_IMAGE if image else ())]
    provided = _provided(source)
    return dataclasses.replace(
        stock,
        kernel=kernel or stock.kernel,
        initrd=initrd(own, [name for name in early if name in provided]),
        modules=(own.top / "modules.erofs", *([_updates_disk(own, updates)] if updates else [])),
        has_virtiofs=FOR_SHARE in provided,
    )


def _name(path: Path) -> str:
    return path.name.partition(".")[0].replace("-", "_")


def _is_update(path: Path, source: Path) -> bool:
    return path.relative_to(source).parts[0] not in ("kernel", "build", "source")


def _release(kernel: Path) -> str:
    with kernel.open("rb") as file:
        setup = file.read(_SETUP_BYTES)
    version = setup[int.from_bytes(setup[_VERSION], "little") + 0x200 :]
    if setup[_MAGIC] != b"HdrS" or not (match := re.match(rb"[0-9][\w.+~-]*", version)):
        raise UsageError(f"--kernel: {kernel} is not a bzImage")
    return match[0].decode()


def _modules_of(kernel: Path, release: str) -> Path:
    """Find the modules of a kernel in PREFIX/boot, as `make modules_install` lays them out."""
    places = [kernel.parent.parent / lib / "modules" / release for lib in ("lib", "usr/lib")]
    found = next((place for place in places if (place / "modules.builtin").exists()), None)
    if not found:
        raise UsageError(f"--kernel: its modules are not installed in {places[0]}")
    if missing := set(NEEDED) - _provided(found):
        raise UsageError(f"--kernel: it was built without {', '.join(sorted(missing))}")
    return found.resolve()


def _provided(source: Path) -> set[str]:
    built_in = map(Path, (source / "modules.builtin").read_text().split())
    return {_name(path) for path in (*built_in, *source.glob("kernel/**/*.ko*"))}


def _checked(path: Path, release: str) -> Path:
    magic = re.search(rb"vermagic=([!-~]+)", path.read_bytes())
    if not magic:
        raise UsageError(f"--module: {path} is not a kernel module")
    if magic[1].decode() != release:
        raise UsageError(f"--module: {path} is for Linux {magic[1].decode()}, not {release}")
    return path


def _identity(folder: Path) -> list[tuple[Path, int, int]]:
    files = sorted([*folder.glob("modules.*"), *folder.glob("kernel/**/*.ko*")])
    return [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files]


def _driver(system: rootfs.Rootfs, source: Path) -> Path:
    """Another kernel was built on this host, so the host's compiler is the one to use."""
    if source.name == system.release:
        return next(module.installed(system).rglob(f"{_DRIVER}.ko"))
    if not (source / "build/Makefile").exists():
        raise UsageError(f"--kernel: {source}/build is missing, so give --module {_DRIVER}.ko")
    files = module.sources()

    def make(folder: Path) -> None:
        files.mirror(folder)
        kbuild: tools.Command = ["make", f"-j{tools.JOBS}", "-C", source / "build"]
        target = [f"M={folder / module.FOLDER}", "modules"]
        tools.step(f"Building the driver for Linux {source.name}", [*kbuild, *target])

    built = cache.result("custom-driver", (_identity(source), files), make)
    return built / module.FOLDER / f"{_DRIVER}.ko"


def _with_modules(system: rootfs.Rootfs, source: Path) -> _System:
    """A copy of a kernel's modules, as a folder and as a disk."""

    def make(folder: Path) -> None:
        own = _System(system.path, folder)
        copy = own.modules / source.name
        (copy / "kernel").mkdir(parents=True)
        for path, _, _ in identity:
            (copy / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy / path.relative_to(source))
        if not (copy / "modules.dep.bin").exists():
            tools.step("Indexing the kernel's modules", [*own.enter({}), "depmod", own.release])
        _pack(folder)

    identity = _identity(source)
    return _System(system.path, cache.result("custom-kernel", (system, identity), make))


def _updates_disk(system: rootfs.Rootfs, updates: Mapping[str, Path]) -> Path:
    """Modules that take the place of any with the same names, with modprobe's indexes for them."""
    contents = {path.name: path.read_bytes() for path in updates.values()}

    def make(folder: Path) -> None:
        modules = folder / "root/usr/lib/modules" / system.release
        (modules / "updates").mkdir(parents=True)
        for name, data in contents.items():
            (modules / "updates" / name).write_bytes(data)
        for index in module.indexes(system, modules / "updates").glob("modules.*"):
            shutil.copy(index, modules)
        _pack(folder)
        cache.remove(folder / "root")

    return cache.result("custom-modules", (system, contents), make) / "modules.erofs"


def _pack(folder: Path) -> None:
    tools.output(["chmod", "--recursive", "a+rX", folder / "root"])
    rootfs.make_image("Packing modules for the guest", folder / "root", folder / "modules.erofs")
