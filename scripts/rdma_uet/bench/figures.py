# SPDX-License-Identifier: GPL-2.0-or-later
"""The figures that a run can have, and the samples of them that it took."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

OURS, RIVAL, HOST, HOST_GSO = "rdma-uet", "Soft-RoCE", "host UDP", "host UDP, GSO"
CONNECTX3 = "connectx3"
# rdma-uet with an unprivileged user's socket buffer, and connectx3 as the README starts it.
SMALL_BUFFER, PLAIN_QEMU = "small buffer", "plain QEMU"
CONTENDERS = (OURS, CONNECTX3, SMALL_BUFFER, PLAIN_QEMU, RIVAL, HOST, HOST_GSO)

KIB = 1 << 10
MIB = 1 << 20


@dataclass(frozen=True)
class Figure:
    """One row of the results."""

    name: str
    unit: str
    # The function that reduces the samples of all rounds to one value.
    summarize: Callable[[Sequence[float]], float] = statistics.median

    @property
    def is_time(self) -> bool:
        """Whether less is better."""
        return self.unit in ("us", "ms")


def size_name(size: int) -> str:
    """A size in its largest whole unit."""
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


WRITE_64K = Figure("write bandwidth, 64 KiB", "MiB/s")
SEND_64K = Figure("send bandwidth, 64 KiB", "MiB/s")
READ_64K = Figure("read bandwidth, 64 KiB", "MiB/s")
WRITE_1M = Figure("write bandwidth, 1 MiB", "MiB/s")
UET_1M = Figure("UET bandwidth, 1 MiB", "MiB/s")
FI_UET = Figure("fi_pingpong over uet, 1 MiB", "MiB/s")
FI_RXM = Figure("fi_pingpong over verbs;ofi_rxm, 1 MiB", "MiB/s")
WRITE_RATE = Figure("write rate, 64 B", "1/s")
WRITE_LATENCY = Figure("write latency, 8 B", "us")
SEND_LATENCY = Figure("send latency, 8 B", "us")
READ_LATENCY = Figure("read latency, 8 B", "us")
# Every contender has these. Programs rely on their order, and on --only picking among them.
HEADLINES = (WRITE_64K, SEND_64K, READ_64K, WRITE_RATE, WRITE_LATENCY, SEND_LATENCY, READ_LATENCY)
ONE_QP = Figure("bandwidth of 1 QP", "MiB/s")
MANY_QPS = Figure("bandwidth of 1,024 QPs", "MiB/s")
LEAST_SHARE = Figure("least share of 1,024 QPs", "%")
ONE_RULE = Figure("RSS rate, 1 rule", "1/s")
MANY_RULES = Figure("RSS rate, 1,000 rules", "1/s")
TCP = Figure("TCP bandwidth", "MiB/s")
REGISTER_SMALL = Figure("registering 100 MiB", "ms")
REGISTER_LARGE = Figure("registering 1 GiB", "ms")
CREATE_FEW = Figure("creating 400 QPs", "ms")
CREATE_MANY = Figure("creating 4,000 QPs", "ms")
# For each kind of object, a tenth of the most that a user may bring, and that most.
SCALE = {
    kind: {x: Figure(f"creating and closing {x:,} {kind}", "ms") for x in (most // 10, most)}
    for kind, most in (("QPs", 100_000), ("regions", 600_000), ("flows", 600_000))
}
MEMORY_IDLE = Figure("QEMU's memory, idle", "MiB")
MEMORY_BUSY = Figure("QEMU's memory, 4,000 QPs", "MiB", max)
QMP = Figure("slowest QMP answer", "ms", max)
RETRANSMISSIONS = Figure("retransmissions", "count", sum)

SWEEP_SIZES = tuple(64 << shift for shift in range(0, 15, 2))
BANDWIDTH_SWEEP = {x: Figure(f"sweep: bandwidth, {size_name(x)}", "MiB/s") for x in SWEEP_SIZES}
LATENCY_SWEEP = {x: Figure(f"sweep: latency, {size_name(x)}", "us") for x in SWEEP_SIZES}


@dataclass(frozen=True)
class Sample:
    """One reading, and for a bandwidth the host cores that were busy meanwhile."""

    value: float
    cores: float | None = None


@dataclass
class Series:
    """One contender's samples of one figure."""

    figure: Figure
    values: list[float] = field(default_factory=list)
    # Nanoseconds of host CPU time for each byte of payload.
    costs: list[float] = field(default_factory=list)

    def add(self, sample: Sample) -> None:
        """Record a round."""
        self.values.append(sample.value)
        if sample.cores is not None and sample.value and self.figure.unit == "MiB/s":
            self.costs.append(sample.cores * 1e9 / (sample.value * MIB))

    @property
    def summary(self) -> float:
        """The median, unless the figure is a worst case or a total."""
        return self.figure.summarize(self.values)

    @property
    def cost(self) -> float:
        """The median of the host CPU time for a byte."""
        return statistics.median(self.costs)

    @property
    def spread(self) -> float:
        """Half the range of the samples, as a fraction of their median."""
        middle = statistics.median(self.values)
        return (max(self.values) - min(self.values)) / 2 / middle if middle else 0


# For each figure, each contender's samples.
Results = dict[Figure, dict[str, Series]]
