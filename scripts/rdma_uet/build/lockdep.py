# SPDX-License-Identifier: GPL-2.0-or-later
"""A small kernel that checks locking, from Debian's source. Debian's own build does not."""

import shutil
from pathlib import Path

from rdma_uet.build import cache, debian, host, tools
from rdma_uet.program import Error

_PACKAGE = debian.LINUX_SOURCE
_TOOLS = ("gcc", "make", "flex", "bison", "bc", "lz4", "libelf-dev", "xz-utils")
_OPTIONS = Path(__file__).with_suffix(".config")


def _source() -> Path:
    def make(folder: Path) -> None:
        package = folder / "package"
        debian.unpack_packages(package, _PACKAGE)
        unpack: tools.Command = ["tar", "-xf", package / f"usr/src/{_PACKAGE}.tar.xz"]
        tools.step(f"Unpacking {_PACKAGE}", [*unpack, "--no-same-owner"], cwd=folder)
        cache.remove(package)

    return cache.result("linux-source", (debian.SUITE, _PACKAGE), make) / _PACKAGE


def _configure(kbuild: tools.Command, objects: Path, options: list[str]) -> None:
    (objects / "wanted.config").write_text("".join(f"{option}\n" for option in options))
    configure = [*kbuild, "KCONFIG_ALLCONFIG=wanted.config", "allnoconfig"]
    tools.step("Configuring the lockdep kernel", configure)
    chosen = (objects / ".config").read_text().splitlines()
    if dropped := [option for option in options if option not in chosen]:
        raise Error(f"{_OPTIONS.name} lacks what these depend on: {', '.join(dropped)}")


def _install(kbuild: tools.Command, source: Path, objects: Path, prefix: Path) -> None:
    release = (objects / "include/config/kernel.release").read_text().strip()
    headers = f"{source}/scripts/package/install-extmod-build {prefix}/headers"
    settings = [f"INSTALL_MOD_PATH={prefix}", "DEPMOD=true", f"KBUILD_RUN_COMMAND={headers}"]
    install = [*kbuild, *settings, "modules_install", "run-command"]
    tools.step("Installing the lockdep kernel", install)
    build = prefix / "lib/modules" / release / "build"
    build.unlink()
    build.symlink_to("../../../headers")
    (prefix / "boot").mkdir()
    shutil.copy(objects / "arch/x86/boot/bzImage", prefix / "boot/vmlinuz")


def _prefix() -> Path:
    options = [x for x in _OPTIONS.read_text().splitlines() if x.startswith("CONFIG_")]

    def make(folder: Path) -> None:
        host.require(*_TOOLS)
        source = _source()
        objects = cache.work_tree("lockdep", source, host.release())
        kbuild: tools.Command = ["make", f"-j{tools.JOBS}", "-C", source, f"O={objects}"]
        _configure(kbuild, objects, options)
        tools.step("Building the lockdep kernel", [*kbuild, "bzImage", "modules"])
        _install(kbuild, source, objects, folder)

    return cache.result("lockdep", (_PACKAGE, host.release(), options), make)


def kernel() -> Path:
    """The image, with its modules where `fabric run --kernel` looks for them."""
    return _prefix() / "boot/vmlinuz"


def headers() -> Path:
    """The folder in which the host's `make` builds modules for it."""
    return _prefix() / "headers"
