# SPDX-License-Identifier: GPL-2.0-or-later
"""Which files each linter and formatter reads."""

import re
from pathlib import Path

from rdma_uet.build.sources import walk
from rdma_uet.program import CHECKOUT

_GUEST = ("guest-driver", "tests/guest", "examples")
_BUILD = (".ci", "meson.build", "meson.options", "debian", "action.yml")
_CODE = (*_BUILD, "hw", "include", "scripts", "tests", *_GUEST)


def code() -> list[Path]:
    """Every source file, relative to the checkout."""
    return sorted({path.relative_to(CHECKOUT) for path in walk(*_CODE)})


def c() -> list[Path]:
    """C sources and headers."""
    return [path for path in code() if path.suffix in (".c", ".h")]


def runs_in_guest(path: Path) -> bool:
    """C for the guest is written in Linux's style, and all other C in QEMU's."""
    return any(map(path.is_relative_to, _GUEST))


def _scripts(suffix: str, interpreter: bytes) -> list[Path]:
    def matches(path: Path) -> bool:
        first = (CHECKOUT / path).read_bytes().partition(b"\n")[0]
        return path.suffix == suffix or bool(re.match(b"#!.*" + interpreter, first))

    return [path for path in code() if matches(path)]


def python() -> list[Path]:
    """Python modules and commands."""
    return _scripts(".py", b"python3")


def shell() -> list[Path]:
    """Shell scripts."""
    return _scripts(".sh", b"sh$")
