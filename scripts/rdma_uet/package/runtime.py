# SPDX-License-Identifier: GPL-2.0-or-later
"""Python and the libraries and programs that the product needs, taken from Debian 13.

Each program runs under Debian's own dynamic loader, so the host needs only Linux and /bin/sh.

    bin/NAME       a script that runs the program
    libexec/NAME   the program
    loader/NAME    a link to the loader, which gives the process its name in ps and top
    lib/           the loader, the libraries and Python's standard library
"""

import os
import re
import shutil
from pathlib import Path

from rdma_uet.build import cache, debian, mirror, prebuilt, tools
from rdma_uet.program import Error

PACKAGES = (
    *("python3", "util-linux", "debian-archive-keyring"),
    *("libglib2.0-0t64", "libisal2", "libslirp0", "zlib1g"),
)

_PROGRAMS = ("python3", "setpriv", "unshare")
_LIBRARIES = "usr/lib/x86_64-linux-gnu"
_LOADER = "ld-linux-x86-64.so.2"
# The C library loads this by itself when a thread exits.
_UNWINDER = "libgcc_s.so.1"
# The loader expands $ORIGIN, whereas a folder's own name might hold one of its separators.
_SCRIPT = """\
#!/bin/sh
runtime=${{0%/*}}/{runtime}
exec "$runtime/loader/{name}" --library-path '$ORIGIN/../lib' --argv0 "$0" \\
    "$runtime/libexec/{name}" "$@"
"""


def write(folder: Path, documents: Path) -> None:
    """Make the folder, and put the copyright file of each package among the documents."""
    system = _system()
    for name in "bin", "lib", "libexec", "loader":
        (folder / name).mkdir(parents=True)
    for name in _LOADER, _UNWINDER:
        shutil.copy(system / _LIBRARIES / name, folder / "lib")
    for name in _PROGRAMS:
        shutil.copy(system / "usr/bin" / name, folder / "bin")
        adopt(folder / "bin" / name, folder)
    python = (system / "usr/bin/python3").resolve().name
    unwanted = shutil.ignore_patterns("sitecustomize.py", "config-*", "test")
    shutil.copytree(system / "usr/lib" / python, folder / "lib" / python, ignore=unwanted)
    for module in (folder / "lib" / python).glob("lib-dynload/*.so"):
        _add_libraries(module, folder)
    shutil.copy(system / mirror.KEYRING.relative_to("/"), folder.parent / prebuilt.KEYRING)
    for path in system.glob("usr/share/doc/*/copyright"):
        if not (copy := documents / f"copyright.{path.parent.name}").exists():
            shutil.copy(path, copy)


def adopt(program: Path, folder: Path) -> None:
    """Move a program into the folder, with its libraries, and leave a script in its place."""
    _add_libraries(program, folder)
    program.rename(folder / "libexec" / program.name)
    (folder / "loader" / program.name).symlink_to(f"../lib/{_LOADER}")
    relative = os.path.relpath(folder, program.parent)
    program.write_text(_SCRIPT.format(runtime=relative, name=program.name))
    program.chmod(0o755)


def libraries(program: Path) -> list[Path]:
    """The files of Debian 13 that a program links. It must need no others, and no newer ones."""
    folder = _system() / _LIBRARIES
    loader: tools.Command = [folder / _LOADER, "--library-path", folder, "--list", program]
    try:
        listing = tools.output(loader)
    except Error as error:
        cause = f"{program.name} needs newer libraries than Debian 13's: build on Debian 12 or 13"
        raise Error(cause, error.detail) from error
    needed = [folder / name for name in re.findall(r"(?m)^\s*([^/\s]+) => ", listing)]
    if missing := [path.name for path in needed if not path.exists()]:
        raise Error(
            f"{program.name} needs {missing[0]}, which is in none of the runtime's packages"
        )
    return needed


def _add_libraries(program: Path, folder: Path) -> None:
    for library in libraries(program):
        shutil.copy(library, folder / "lib")


def _system() -> Path:
    """The files of the packages, and of all that they depend on."""

    def make(folder: Path) -> None:
        nothing_installed = folder / "empty" / debian.STATUS
        nothing_installed.parent.mkdir(parents=True)
        nothing_installed.touch()
        debian.unpack_additions(folder / "empty", folder / "root", PACKAGES)

    return cache.result("runtime", (debian.SUITE, PACKAGES), make) / "root"
