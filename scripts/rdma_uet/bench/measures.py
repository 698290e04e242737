# SPDX-License-Identifier: GPL-2.0-or-later
"""What is measured, and on which contenders."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from rdma_uet.bench import figures, guests, udp
from rdma_uet.bench.figures import (
    CONNECTX3,
    HOST,
    HOST_GSO,
    KIB,
    MIB,
    OURS,
    PLAIN_QEMU,
    RIVAL,
    SMALL_BUFFER,
    Figure,
    Sample,
)
from rdma_uet.bench.pair import Pair
from rdma_uet.bench.tuning import tuned
from rdma_uet.program import UsageError

_UDP_MODES = {HOST: "bandwidth", HOST_GSO: "gso"}
_SMALL = 8
_ALL_PAIRS = (OURS, CONNECTX3, RIVAL)


@dataclass(frozen=True)
class Measure:
    """A step of a round. Its functions take --seconds, and return a sample of each figure."""

    key: str
    figures: tuple[Figure, ...]
    on_guests: Callable[[Pair, int], Sequence[Sample]]
    on_host: Mapping[str, Callable[[int], Sequence[Sample]]] = field(default_factory=dict)
    pairs: tuple[str, ...] = (OURS, RIVAL)
    packages: tuple[str, ...] = ()
    # The pairs that take it in the first round only.
    once: tuple[str, ...] = ()

    @property
    def is_sweep(self) -> bool:
        """Whether it is for the plots rather than the table."""
        return self.key.startswith("sweep")

    def matches(self, text: str) -> bool:
        """Whether --only with this text picks it."""
        if self.is_sweep:
            return text in ("sweep", self.key)
        return any(text in name for name in (self.key, *(x.name for x in self.figures)))


def _bandwidth(key: str, figure: Figure, tool: str, size: int, *more_pairs: str) -> Measure:
    on_host = {name: partial(udp.bandwidth, mode, size) for name, mode in _UDP_MODES.items()}
    on_guests = partial(tuned, guests.bandwidth, figure, tool, size)
    return Measure(key, (figure,), on_guests, on_host, (OURS, CONNECTX3, *more_pairs, RIVAL))


def _latency(key: str, figure: Figure, tool: str, trips: int) -> Measure:
    on_host = {HOST: partial(udp.latency, trips, _SMALL)}
    on_guests = partial(tuned, guests.latency, figure, tool, _SMALL)
    return Measure(key, (figure,), on_guests, on_host, _ALL_PAIRS)


MEASURES = (
    # These come first, while QEMU's heap holds nothing that other measures left.
    Measure("memory-idle", (figures.MEMORY_IDLE,), guests.idle_memory, once=(OURS, RIVAL)),
    Measure("memory-qps", (figures.MEMORY_BUSY,), guests.busy_memory, pairs=(OURS,), once=(OURS,)),
    _bandwidth("write-64k", figures.WRITE_64K, "ib_write_bw", 64 * KIB),
    _bandwidth("send-64k", figures.SEND_64K, "ib_send_bw", 64 * KIB),
    _bandwidth("read-64k", figures.READ_64K, "ib_read_bw", 64 * KIB),
    _bandwidth("write-1m", figures.WRITE_1M, "ib_write_bw", MIB, SMALL_BUFFER, PLAIN_QEMU),
    Measure("uet-1m", (figures.UET_1M,), guests.uet_bandwidth, pairs=(OURS,)),
    Measure("libfabric", (figures.FI_UET, figures.FI_RXM), guests.libfabric, pairs=(OURS,)),
    Measure(
        "write-rate",
        (figures.WRITE_RATE,),
        partial(tuned, guests.message_rate, figures.WRITE_RATE, "ib_write_bw", 64),
        {name: partial(udp.message_rate, mode, 64) for name, mode in _UDP_MODES.items()},
        _ALL_PAIRS,
    ),
    _latency("write-lat", figures.WRITE_LATENCY, "ib_write_lat", trips=1),
    _latency("send-lat", figures.SEND_LATENCY, "ib_send_lat", trips=1),
    _latency("read-lat", figures.READ_LATENCY, "ib_read_lat", trips=2),
    Measure(
        "many-qps",
        (figures.ONE_QP, figures.MANY_QPS, figures.LEAST_SHARE),
        guests.many_qps,
        # Soft-RoCE needs many seconds to work off the backlog, and no target depends on it.
        once=(RIVAL,),
    ),
    Measure(
        "rss",
        (figures.ONE_RULE, figures.MANY_RULES),
        partial(guests.local, "steer", (1, 1000)),
        pairs=(OURS,),
    ),
    Measure("tcp", (figures.TCP,), guests.tcp, packages=("iperf3",)),
    Measure(
        "register",
        (figures.REGISTER_SMALL, figures.REGISTER_LARGE),
        partial(guests.local, "register", (100, 1024)),
    ),
    Measure(
        "create",
        (figures.CREATE_FEW, figures.CREATE_MANY),
        partial(guests.local, "create", (400, 4000)),
    ),
    *(
        Measure(
            f"scale-{kind.lower()}",
            tuple(sizes.values()),
            partial(guests.local, f"scale-{kind.lower()}", tuple(sizes)),
            pairs=(OURS,),
            once=(OURS,),
        )
        for kind, sizes in figures.SCALE.items()
    ),
    Measure("qmp", (figures.QMP,), guests.qmp_answer, pairs=(OURS,)),
    Measure(
        "sweep-bandwidth",
        tuple(figures.BANDWIDTH_SWEEP.values()),
        partial(guests.sweep, "stream"),
        {name: partial(udp.bandwidth_sweep, mode) for name, mode in _UDP_MODES.items()},
    ),
    Measure(
        "sweep-latency",
        tuple(figures.LATENCY_SWEEP.values()),
        partial(guests.sweep, "ping-pong"),
        {HOST: udp.latency_sweep},
    ),
    Measure("retransmits", (figures.RETRANSMISSIONS,), guests.retransmissions, pairs=(OURS,)),
)


def choose(only: str, plots: bool) -> list[Measure]:
    """The measures for an --only option. Some figures have a comma in their own names."""
    if headlines := {x for x in figures.HEADLINES if only and only in x.name}:
        return [x for x in MEASURES if x.figures[0] in headlines or (plots and x.is_sweep)]
    whole = any(measure.matches(only) for measure in MEASURES)
    terms = [only] if whole else only.split(",")
    for term in terms:
        if not any(measure.matches(term) for measure in MEASURES) or (only and not term):
            raise UsageError(f"--only: no measure's name contains {term!r}")
    return [x for x in MEASURES if any(map(x.matches, terms)) or (plots and x.is_sweep)]
