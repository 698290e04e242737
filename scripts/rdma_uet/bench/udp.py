# SPDX-License-Identifier: GPL-2.0-or-later
"""The same figures for bare UDP datagrams as large as the frames. Only payload counts."""

import functools
import resource
import shutil
import time
from pathlib import Path

from rdma_uet.bench.figures import MIB, SWEEP_SIZES, Sample
from rdma_uet.bench.guests import PATH_MTU, SWEEP_FRACTION
from rdma_uet.build import cache, host, host_tests, qemu, tools
from rdma_uet.build.sources import Snapshot

# An RDMA write's Ethernet, IPv4, UDP and base transport headers, and its ICRC.
_FRAME_OVERHEAD = 14 + 20 + 8 + 12 + 4
# Native code is steady at once, so it needs less time than a guest.
_FRACTION = 0.3


@functools.cache
def program() -> Path:
    """udp-stream, built if need be."""

    def make(folder: Path) -> None:
        with host_tests.tree(qemu.REGULAR) as tree:
            tree.make("Building udp-stream", tree.out / "udp-stream")
            shutil.copy(tree.out / "udp-stream", folder)

    inputs = (host.release(), Snapshot.of(host_tests.UDP_STREAM))
    return cache.result("udp-stream", inputs, make) / "udp-stream"


def _children_cpu() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _run(mode: str, payload: int, seconds: float) -> float:
    frame = payload + _FRAME_OVERHEAD
    return float(tools.output([program(), mode, str(frame), str(seconds * _FRACTION)]))


def bandwidth(mode: str, size: int, seconds: float) -> list[Sample]:
    """MiB/s for messages of this size. The mode is `bandwidth` or `gso`."""
    payload = min(size, PATH_MTU)
    start, used = time.monotonic(), _children_cpu()
    arrived = _run(mode, payload, seconds)
    cores = (_children_cpu() - used) / (time.monotonic() - start)
    return [Sample(arrived * payload / (payload + _FRAME_OVERHEAD), cores)]


def message_rate(mode: str, size: int, seconds: float) -> list[Sample]:
    """Messages a second, each in one datagram."""
    return [Sample(bandwidth(mode, size, seconds)[0].value * MIB / size)]


def latency(trips: int, size: int, seconds: float) -> list[Sample]:
    """The median time of so many one-way trips."""
    return [Sample(trips * _run("latency", size, seconds))]


def bandwidth_sweep(mode: str, seconds: float) -> list[Sample]:
    """A short sample at each size. All sizes above the path MTU are the same frames."""
    payloads = [min(size, PATH_MTU) for size in SWEEP_SIZES]
    taken = {x: bandwidth(mode, x, seconds * SWEEP_FRACTION)[0].value for x in set(payloads)}
    return [Sample(taken[payload]) for payload in payloads]


def latency_sweep(seconds: float) -> list[Sample]:
    """A short sample at each size that fits one frame."""
    sizes = (size for size in SWEEP_SIZES if size <= PATH_MTU)
    return [latency(1, size, seconds * SWEEP_FRACTION)[0] for size in sizes]
