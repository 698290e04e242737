# SPDX-License-Identifier: GPL-2.0-or-later
"""Meson for the host. Debian 12's is too old for QEMU, so every host runs Debian 13's."""

from pathlib import Path

from rdma_uet.build import debian, host, tools

PYTHON = "/usr/bin/python3"


def _folder() -> Path:
    host.require("python3-venv", "python3-setuptools", "ninja-build")
    return debian.unpacked("meson", "meson", "python3-pycotap")


def environment(*others: Path) -> dict[str, str]:
    """The environment for meson, and for ninja, which calls meson back.

    Python also sees the modules of any other unpacked packages.
    """
    folders = (f"{top}/usr/lib/python3/dist-packages" for top in (_folder(), *others))
    return tools.environment(PYTHONPATH=":".join(folders))


def command() -> list[str]:
    """The command that runs meson in that environment."""
    return [PYTHON, str(_folder() / "usr/bin/meson")]
