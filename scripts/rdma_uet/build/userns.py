# SPDX-License-Identifier: GPL-2.0-or-later
"""User namespaces, which builds for the guest and many tests need.

Ubuntu 24.04 grants them only to programs with an AppArmor profile that says so. There we load such
a profile, until the next boot. It attaches to no program, so the rest of the host stays restricted.
"""

import functools
import subprocess
from pathlib import Path

from rdma_uet.build import host, tools
from rdma_uet.program import Error

_RESTRICTION = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PROFILE = Path(__file__).with_suffix(".apparmor")
_UNDER_PROFILE = ("aa-exec", "--profile=rdma-uet-userns", "--")
_UNSHARE = ("unshare", "--map-root-user", "--net", "true")
_SANDBOX = ("--unshare-pid", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true")


@functools.cache
def bwrap() -> tuple[str, ...]:
    """The command that runs bubblewrap."""
    host.require("bubblewrap")
    if not _complaint("bwrap", *_SANDBOX):
        return ("bwrap",)
    command = (*prefix(), "bwrap")
    if complaint := _complaint(*command, *_SANDBOX):
        raise Error(
            "the host forbids bubblewrap's namespaces: allow user namespaces, or make the"
            f" container privileged ({complaint})"
        )
    return command


def prefix() -> tuple[str, ...]:
    """What a command must start with, if anything, so that AppArmor lets it make namespaces."""
    restricted = _RESTRICTION.exists() and _RESTRICTION.read_text().strip() == "1"
    if not (restricted and _complaint(*_UNSHARE)):
        return ()
    host.require("apparmor")
    if _complaint(*_UNDER_PROFILE, *_UNSHARE):
        load = [*host.as_root("let AppArmor allow our user namespaces"), "apparmor_parser"]
        load += ["--replace", "--skip-cache", str(_PROFILE)]
        tools.step("Loading an AppArmor profile that allows user namespaces", load)
        if _complaint(*_UNDER_PROFILE, *_UNSHARE):
            raise Error(f"AppArmor forbids user namespaces: set kernel.{_RESTRICTION.name} to 0")
    return _UNDER_PROFILE


def _complaint(*command: str) -> str:
    """The last line from a command that fails, or nothing if it succeeds."""
    done = subprocess.run(
        command, env=tools.environment(), capture_output=True, text=True, check=False
    )
    return [f"status {done.returncode}", *done.stderr.splitlines()][-1] if done.returncode else ""
