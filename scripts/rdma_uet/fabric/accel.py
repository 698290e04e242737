# SPDX-License-Identifier: GPL-2.0-or-later
"""Chooses between KVM and emulation."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from rdma_uet.build import cache
from rdma_uet.build.guest import Guest
from rdma_uet.fabric.config import MIN_MEMORY
from rdma_uet.fabric.machine import Platform
from rdma_uet.program import Error, say

# Several times what KVM needs, and about what emulation needs: anything slower is no gain.
_PROBE_SECONDS = 6
# How long the first, second and later failed probes are cached. A busy host can cause one.
_RETRY_SECONDS = (0, 120, 900, 3600)
_GREETING = "guest-is-running"


def choose(wanted: str, qemu: Path, guest: Guest) -> Platform:
    """The platform for an --accel option."""
    kvm = Platform(qemu, guest, "kvm")
    permitted = os.access("/dev/kvm", os.R_OK | os.W_OK)
    if wanted == "kvm" and not permitted:
        raise Error("--accel kvm: /dev/kvm is missing or not accessible")
    if wanted == "kvm" or (wanted == "auto" and permitted and kvm_works(lambda: _boots(kvm))):
        return kvm
    return Platform(qemu, guest, "tcg")


def kvm_works(probe: Callable[[], bool]) -> bool:
    """Inside another VM, /dev/kvm may open and yet not run a guest, so it has to be tried.

    A success is remembered until the host reboots, and a failure only for a while.
    """
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    folder = cache.result("kvm-probes", boot, lambda _folder: None)
    if (folder / "works").exists():
        return True
    failures = [path.stat().st_mtime for path in folder.glob("failure-*")]
    if not failures:
        say("Checking whether KVM works")
    elif 0 <= time.time() - max(failures) < _RETRY_SECONDS[: len(failures)][-1]:
        return False
    works = probe()
    # Probes that fail side by side make the same file, and so count as one.
    (folder / ("works" if works else f"failure-{len(failures)}")).touch()
    if not (works or failures):
        say("It does not, or the host is busy: the CPUs will be emulated")
    return works


def _boots(kvm: Platform) -> bool:
    command = kvm.bare_machine(1, MIN_MEMORY, "rdinit=/busybox", "--", "echo", _GREETING)
    try:
        console = subprocess.run(
            [*command, "-serial", "stdio"],
            input=b"",
            capture_output=True,
            timeout=_PROBE_SECONDS,
            check=False,
        ).stdout
    except subprocess.TimeoutExpired:
        return False
    return _GREETING.encode() in console.splitlines()
