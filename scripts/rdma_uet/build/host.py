# SPDX-License-Identifier: GPL-2.0-or-later
"""Which hosts set-up runs on, and the packages that it installs there."""

import os
import platform
import shutil
import subprocess

from rdma_uet.build import cache, tools
from rdma_uet.program import INSTALLED, Error

# Without mount, mmdebstrap only warns, and then packages that need /proc fail to install.
BOOTSTRAP = ("mmdebstrap", "mount")

_ELSEWHERE = "the archive or the OCI image (docs/installing.md)"
# These lack Python 3.11 and LLVM 19, and their keyrings cannot verify Debian 13.
_TOO_OLD = ("buster", "bullseye", "bionic", "focal", "jammy")
# What stands for a package on a host without apt, if not the program of the same name.
_PROGRAMS = {
    "apt": "apt-get",
    "bubblewrap": "bwrap",
    "e2fsprogs": "mke2fs",
    "erofs-utils": "mkfs.erofs",
    "qemu-utils": "qemu-img",
    "xz-utils": "xz",
}


def system() -> dict[str, str]:
    """The host's os-release, which a bare container may lack."""
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {"ID": "linux", "PRETTY_NAME": "Linux"}


def release() -> str:
    """The host's distribution, on whose libraries everything built for the host depends."""
    names = system()
    return f"{names['ID']} {names.get('VERSION_CODENAME', '')}"


def as_root(purpose: str) -> list[str]:
    """The prefix that runs a command as root. Any password is asked for now, in plain view."""
    if os.geteuid() == 0:
        return []
    sudo = shutil.which("sudo")
    if not sudo or subprocess.run([sudo, "true"], check=False).returncode:
        raise Error(f"root or sudo is needed to {purpose}")
    return [sudo, "--preserve-env=http_proxy,https_proxy,no_proxy"]


def require(*packages: str) -> None:
    """Install those of the packages that are missing."""
    if not INSTALLED:
        _check_can_build()
    if not _uses_apt():
        _check_programs(packages)
        return
    if not _missing(packages):
        return
    with cache.lock("host-packages"):
        if missing := _missing(packages):
            names = " ".join(missing)
            apt = [*as_root(f"install {names}"), "env", "DEBIAN_FRONTEND=noninteractive"]
            apt += ["apt-get", "-o", "DPkg::Lock::Timeout=600"]
            tools.step("Updating the host's package lists", [*apt, "update"])
            install = [*apt, "install", "--yes", "--no-install-recommends", *missing]
            tools.step(f"Installing {len(missing)} host packages", install)


def _uses_apt() -> bool:
    names = system()
    return not {"debian", "ubuntu"}.isdisjoint([names["ID"], *names.get("ID_LIKE", "").split()])


def _check_can_build() -> None:
    if (machine := platform.machine()) != "x86_64":
        raise Error(f"this host is {machine}: use {_ELSEWHERE} on an x86-64 Linux machine")
    names = system()
    # Ubuntu's derivatives have code names of their own.
    if not _uses_apt() or names.get("UBUNTU_CODENAME", names.get("VERSION_CODENAME")) in _TOO_OLD:
        raise Error(
            "building needs Debian 12, Ubuntu 24.04 or later:"
            f" on {names.get('PRETTY_NAME', names['ID'])}, use {_ELSEWHERE}"
        )


def _check_programs(packages: tuple[str, ...]) -> None:
    """The archive runs on any distribution, but cannot install anything there."""
    path = tools.environment()["PATH"]
    programs = (_PROGRAMS.get(package, package) for package in packages)
    if missing := [name for name in programs if not shutil.which(name, path=path)]:
        raise Error(f"the host lacks {', '.join(missing)}: install that, or use the OCI image")


def _missing(packages: tuple[str, ...]) -> list[str]:
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n"]
    lines = set(tools.output(query).splitlines())
    return [package for package in packages if f"{package} installed" not in lines]
