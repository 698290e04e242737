# SPDX-License-Identifier: GPL-2.0-or-later
"""Chooses between KVM and emulation."""

import os
import subprocess
from pathlib import Path

from rdma_uet.build import cache
from rdma_uet.build.guest import Guest
from rdma_uet.fabric.config import MIN_MEMORY
from rdma_uet.fabric.machine import Platform
from rdma_uet.program import Error, say

# Several times what KVM needs, and about what emulation needs: anything slower is no gain.
_PROBE_SECONDS = 6
_GREETING = "guest-is-running"


def choose(wanted: str, qemu: Path, guest: Guest) -> Platform:
    """The platform for an --accel option."""
    kvm = Platform(qemu, guest, "kvm")
    permitted = os.access("/dev/kvm", os.R_OK | os.W_OK)
    if wanted == "kvm" and not permitted:
        raise Error("--accel kvm: /dev/kvm is missing or not accessible")
    if wanted == "kvm" or (wanted == "auto" and permitted and _works(kvm)):
        return kvm
    return Platform(qemu, guest, "tcg")


def _works(kvm: Platform) -> bool:
    """Inside another VM, /dev/kvm may open and yet not run a guest. Try once per host boot."""

    def probe(folder: Path) -> None:
        say("Checking whether KVM works")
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
            console = b""
        if _GREETING.encode() in console.splitlines():
            (folder / "works").touch()
        else:
            say("It does not: the CPUs will be emulated")

    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return (cache.result("kvm-probe", boot, probe) / "works").exists()
