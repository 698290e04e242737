# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the linters come from, and how one is run."""

import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rdma_uet.build import cache, debian, host, tools
from rdma_uet.program import CHECKOUT, Error

# Each release of these formats a little differently. Debian 12 and 13 both have this LLVM.
_LLVM = "19"
_LINUX = debian.LINUX_SOURCE


def llvm(tool: str) -> str:
    """clang-format or clang-tidy."""
    host.require(f"{tool}-{_LLVM}")
    return f"{tool}-{_LLVM}"


def kernel_checkpatch() -> Path:
    """Linux's checkpatch, which Debian ships only within the kernel's whole source."""

    def make(folder: Path) -> None:
        host.require("xz-utils")
        debian.unpack_packages(folder / "package", _LINUX)
        wanted = ("checkpatch.pl", "spelling.txt", "const_structs.checkpatch")
        unpack = ["tar", "-xf", f"package/usr/src/{_LINUX}.tar.xz", "--strip-components=2"]
        unpack += ["--no-same-owner", *(f"{_LINUX}/scripts/{name}" for name in wanted)]
        tools.step("Unpacking Linux's checkpatch", unpack, cwd=folder)
        cache.remove(folder / "package")

    return cache.result("kernel-checkpatch", _LINUX, make) / "checkpatch.pl"


def run(*commands: tools.Command, excused: Callable[[str], bool] = lambda _: False) -> None:
    """Run linters side by side in the checkout, and raise what the unsatisfied ones said."""

    def one(command: tools.Command) -> str:
        done = subprocess.run(
            command,
            cwd=CHECKOUT,
            env=tools.environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        said = (done.stdout or f"status {done.returncode}").splitlines() if done.returncode else []
        return "".join(f"{line}\n" for line in said if not excused(line))

    with ThreadPoolExecutor(tools.JOBS) as pool:
        if complaints := "".join(pool.map(one, commands)):
            raise Error("the linter has complaints", complaints)
