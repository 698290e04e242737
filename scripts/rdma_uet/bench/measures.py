# SPDX-License-Identifier: GPL-2.0-or-later
"""What is measured, and how one sample of it is taken on a fabric or on the host."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, host, host_tests, qemu, tools
from rdma_uet.build.sources import Snapshot
from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config
from rdma_uet.program import Error

# An RDMA write's Ethernet, IPv4, UDP and base transport headers, and its ICRC.
_FRAME_OVERHEAD = 14 + 20 + 8 + 12 + 4
_PATH_MTU = 4096
_LATENCY_ITERATIONS = 1000

# Where perftest prints the average bandwidth, the message rate and the median latency.
_COLUMNS = {"MiB/s": 3, "1/s": 4, "us": 4}
_SCALES = {"1/s": 1e6}


@dataclass(frozen=True)
class Measure:
    """One figure of one perftest program."""

    name: str
    unit: str
    tool: str
    size: int

    @property
    def is_latency(self) -> bool:
        """Whether less is better."""
        return self.unit == "us"

    def command(self, seconds: int) -> str:
        """The server's command line; the client's adds the server's name."""
        length = f"-n {_LATENCY_ITERATIONS}" if self.is_latency else f"-D {seconds}"
        return f"{self.tool} -d $FABRIC_DEV -x $FABRIC_GID -m {_PATH_MTU} -s {self.size} {length}"


MEASURES = (
    Measure("write bandwidth, 64 KiB", "MiB/s", "ib_write_bw", 65536),
    Measure("send bandwidth, 64 KiB", "MiB/s", "ib_send_bw", 65536),
    Measure("read bandwidth, 64 KiB", "MiB/s", "ib_read_bw", 65536),
    Measure("write rate, 64 B", "1/s", "ib_write_bw", 64),
    Measure("write latency, 8 B", "us", "ib_write_lat", 8),
    Measure("send latency, 8 B", "us", "ib_send_lat", 8),
    Measure("read latency, 8 B", "us", "ib_read_lat", 8),
)


def on_fabric(fabric: Config, measures: Sequence[Measure], seconds: int) -> dict[Measure, float]:
    """One sample of each measure, from one boot."""
    commands = (measure.command(seconds) for measure in measures)
    script = " && ".join(shlex.join(["fabric-pair", x, f"{x} node0"]) for x in commands)
    server, client = launch.capture(fabric, ["bash", "-c", script])
    lines = [line.split() for line in client.stdout.splitlines()]
    rows = [lines[number + 1] for number, words in enumerate(lines[:-1]) if "#bytes" in words]
    if server.status or client.status or len(rows) != len(measures):
        raise Error(f"perftest failed on {fabric.nics[0]}", server.stderr + client.stderr)
    return {
        measure: float(row[_COLUMNS[measure.unit]]) * _SCALES.get(measure.unit, 1)
        for measure, row in zip(measures, rows, strict=True)
    }


def on_host(measures: Sequence[Measure], seconds: int) -> dict[Measure, float]:
    """The same figures for bare UDP datagrams as large as the frames. Only payload counts."""
    program = _udp_stream()
    samples: dict[tuple[str, int], float] = {}
    results = {}
    for measure in measures:
        payload = min(measure.size, _PATH_MTU)
        frame = payload + _FRAME_OVERHEAD
        mode = "latency" if measure.is_latency else "bandwidth"
        if (mode, frame) not in samples:
            samples[mode, frame] = float(tools.output([program, mode, str(frame), str(seconds)]))
        # A read's latency is a round trip, where the others' is one way.
        trips = 2 if measure.tool == "ib_read_lat" else 1
        scale = {"MiB/s": payload / frame, "1/s": (1 << 20) / frame, "us": trips}[measure.unit]
        results[measure] = samples[mode, frame] * scale
    return results


def _udp_stream() -> Path:
    def make(folder: Path) -> None:
        with host_tests.tree(qemu.REGULAR) as tree:
            tree.make("Building udp-stream", tree.out / "udp-stream")
            shutil.copy(tree.out / "udp-stream", folder)

    inputs = (host.release(), Snapshot.of(host_tests.UDP_STREAM))
    return cache.result("udp-stream", inputs, make) / "udp-stream"
