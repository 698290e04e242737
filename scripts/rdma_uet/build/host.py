# SPDX-License-Identifier: GPL-2.0-or-later
"""Packages on the host: the only thing that set-up changes outside the cache."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

from rdma_uet.build import cache, tools
from rdma_uet.program import Error


def release() -> str:
    """The host's distribution, on whose libraries everything built for the host depends."""
    names = platform.freedesktop_os_release()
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


def _missing(packages: tuple[str, ...]) -> list[str]:
    query = Path("/usr/bin/dpkg-query")
    if not query.exists():
        raise Error("set-up needs a Debian 12 or 13 host")
    listing = tools.output([query, "--show", "--showformat=${Package} ${db:Status-Status}\n"])
    lines = set(listing.splitlines())
    return [package for package in packages if f"{package} installed" not in lines]
