# SPDX-License-Identifier: GPL-2.0-or-later
"""Refuses a fabric that the host's out-of-memory killer would end before it had booted."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rdma_uet.fabric.config import MIN_MEMORY, Config
from rdma_uet.program import Error


def check(config: Config, root: Path = Path("/")) -> None:
    """A guest takes memory only as it touches it, but a boot touches about MIN_MEMORY."""
    needed = len(config.here) * MIN_MEMORY
    free = min(_limits(root), default=needed)
    if needed > free:
        raise Error(f"too little memory: the nodes need {needed} MiB to boot, of {free} MiB free")


def _limits(root: Path) -> Iterator[int]:
    """In MiB: what the host can spare, and what each of our control groups allows."""
    info = (root / "proc/meminfo").read_text()
    yield sum(map(int, re.findall(r"(?m)^(?:MemAvailable|SwapFree): +(\d+)", info))) >> 10
    with suppress(OSError):
        for own in re.findall(r"(?m)^0::/(.*)", (root / "proc/self/cgroup").read_text()):
            for group in (Path(own), *Path(own).parents):
                with suppress(OSError, ValueError):  # no such controller, or "max"
                    yield int((root / "sys/fs/cgroup" / group / "memory.max").read_text()) >> 20
