# SPDX-License-Identifier: GPL-2.0-or-later
"""clang-tidy, over each of the four builds that compile our C, with that build's own flags."""

import json
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import host_tests, module, qemu, userland, userns
from rdma_uet.build.rootfs import Rootfs, rootfs
from rdma_uet.build.sources import Snapshot
from rdma_uet.program import CHECKOUT, Error
from rdma_uet.suite import linters

# The options that change what a source means. Clang does not know many of gcc's others.
_JOINED = ("-D", "-U", "-I", "-std=", "-nostdinc", "-isystem", "-fshort-wchar", "-funsigned-char")
_SEPARATE = ("-include", "-iquote", "-isystem")


@dataclass(frozen=True)
class _Unit:
    """One run of the compiler."""

    folder: str
    source: str
    command: str

    def flags(self) -> Iterator[str]:
        words = iter(shlex.split(self.command))
        for word in words:
            if word in _SEPARATE:
                yield from (word, next(words))
            elif word.startswith(_JOINED):
                yield word


def check_device() -> None:
    """The device, as QEMU builds it."""
    with qemu.tree(qemu.REGULAR, Snapshot.of(*qemu.DEVICE_SOURCES)) as tree:
        tree.make("Building qemu", qemu.BINARY)
        _check_for_host(x for x in _database(tree.build) if "source/hw/rdma-uet/" in x.source)


def check_host_tests() -> None:
    """Unit tests, the simulator, qtests and the benchmark's helper."""
    with host_tests.tree(qemu.REGULAR) as tree, qemu.tree(tree.variant, tree.device) as base:
        base.make_libraries()
        ours = ("../source/tests/", "../source/scripts/")
        _check_for_host(x for x in _database(tree.out) if x.source.startswith(ours))


def check_module() -> None:
    """The kernel driver, and the tests' module."""
    with module.tree(rootfs(), module.sources()) as tree:
        _check_kbuild(tree)
    with module.test_tree(rootfs()) as tree:
        _check_kbuild(tree)


def _check_kbuild(tree: module.Tree) -> None:
    """Kbuild keeps each object's command in a file beside it."""
    headers = f"/usr/src/linux-headers-{tree.system.release}"
    units = []
    for source in sorted((CHECKOUT / tree.folder).rglob("*.c")):
        name = source.relative_to(CHECKOUT)
        record = tree.path / name.with_name(f".{name.stem}.o.cmd")
        if not record.exists():
            raise Error(f"{name} is not part of the module")
        command = record.read_text().partition("\n")[0].partition(" := ")[2]
        units.append(_Unit(headers, f"/build/{name}", command))
    _check_for_guest(units, tree.system, {"/build": tree.path})


def check_userland() -> None:
    """The provider and the guest's programs."""
    system = rootfs()
    with userland.tree(system, userland.sources()) as tree:
        _check_for_guest(_database(tree.path / "out"), system, tree.mounts)


def _database(folder: Path) -> list[_Unit]:
    entries = json.loads((folder / "compile_commands.json").read_text())
    return [_Unit(entry["directory"], entry["file"], entry["command"]) for entry in entries]


def _check_for_host(units: Iterable[_Unit]) -> None:
    # The analyzer takes every g_autofree for a leak. LeakSanitizer finds the real ones.
    _check(units, [], "--checks=-clang-analyzer-unix.Malloc")


def _check_for_guest(units: Iterable[_Unit], system: Rootfs, mounts: Mapping[str, Path]) -> None:
    """Run the host's clang-tidy among the guest's headers, and the paths that its builds see."""
    shown = {name: Path(name) for name in ("/usr", "/lib", "/lib64", "/etc")}
    shown |= {"/guest": system.path, "/usr/src": system.path / "usr/src", **mounts}
    prefix = [*userns.bwrap(), "--die-with-parent", "--unshare-pid"]
    prefix += ["--proc", "/proc", "--dev", "/dev"]
    for inside, outside in shown.items():
        prefix += ["--ro-bind", str(outside), inside]
    _check(units, prefix, "--extra-arg=--sysroot=/guest")


def _check(units: Iterable[_Unit], prefix: Sequence[str], option: str) -> None:
    settings = (CHECKOUT / ".clang-tidy").read_text()
    tidy = [linters.llvm("clang-tidy"), "--quiet", f"--config={settings}", option]
    # A helper that several programs link is compiled for each, but needs only one look.
    distinct = {unit.source: unit for unit in units}.values()
    if not distinct:
        raise Error("the build compiles none of our files")
    linters.run(
        *(
            [*prefix, "env", f"--chdir={x.folder}", *tidy, x.source, "--", "-w", *x.flags()]
            for x in distinct
        )
    )
