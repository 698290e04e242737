# SPDX-License-Identifier: GPL-2.0-or-later
"""The targets that the figures should meet."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rdma_uet.bench import figures as f
from rdma_uet.bench.figures import CONNECTX3, HOST, HOST_GSO, OURS, RIVAL, Figure, Results

_RELATIONS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "<": operator.lt,
}
_MAX_CLOCK_ERROR_PERCENT = 1

# A figure, and the contender for which it was measured.
Term = tuple[Figure, str]


@dataclass(frozen=True)
class Verdict:
    """A target, and how this run did."""

    name: str
    value: float
    unit: str
    relation: str
    bound: float

    @property
    def met(self) -> bool:
        """Whether the target was met."""
        return _RELATIONS[self.relation](self.value, self.bound)


def ratio(above: float, below: float) -> float:
    """A quotient that may be infinite."""
    return above / below if below else math.inf


def _percent(part: float, whole: float) -> float:
    return 100 * ratio(part, whole)


# Each unit says how a target's terms combine.
_COMBINE: dict[str, Callable[..., float]] = {"x": ratio, "%": _percent, "MiB": operator.sub}


@dataclass(frozen=True)
class _Target:
    name: str
    terms: tuple[Term, ...]
    unit: str
    relation: str
    bound: float
    # The property of a Series that is compared.
    reading: str = "summary"


def _beats_rival(figure: Figure, times: float) -> _Target:
    ours, rival = (figure, OURS), (figure, RIVAL)
    terms = (rival, ours) if figure.is_time else (ours, rival)
    peer = "virtio-net" if figure == f.TCP else RIVAL
    return _Target(f"{figure.name}: speed-up over {peer}", terms, "x", ">=", times)


def _keeps_up(figure: Figure, base: Figure, base_name: str, percent: float = 80) -> _Target:
    terms = ((figure, OURS), (base, OURS))
    return _Target(f"{figure.name}: share of {base_name}", terms, "%", ">=", percent)


def _scales(large: Figure, small: Figure) -> _Target:
    terms = ((large, OURS), (small, OURS))
    return _Target(f"{large.name}: time over {small.name}", terms, "x", "<=", 12)


def _adds_memory(name: str, figure: Figure, limit: float) -> _Target:
    terms = ((figure, OURS), (f.MEMORY_IDLE, RIVAL))
    return _Target(f"host memory beyond a VM with virtio-net, {name}", terms, "MiB", "<", limit)


def _own(figure: Figure, relation: str, bound: float) -> _Target:
    return _Target(figure.name, ((figure, OURS),), figure.unit, relation, bound)


def _share(figure: Figure, contender: str, base: str, percent: float) -> _Target:
    terms = ((figure, contender), (figure, base))
    name = f"{figure.name}: {contender}'s share of {base}"
    return _Target(name, terms[::-1] if figure.is_time else terms, "%", ">=", percent)


def _over_host(figure: Figure, host: str, times: float, reading: str = "summary") -> _Target:
    name = f"{figure.name}: {'CPU time ' * (reading == 'cost')}over that of {host}"
    return _Target(name, ((figure, OURS), (figure, host)), "x", "<=", times, reading)


def _is_steady(figure: Figure) -> _Target:
    return _Target(f"{figure.name}: spread", ((figure, OURS),), "±", "<=", 0.25, "spread")


_BANDWIDTHS = (f.WRITE_64K, f.SEND_64K, f.READ_64K)
_LATENCIES = (f.WRITE_LATENCY, f.SEND_LATENCY, f.READ_LATENCY)

_TARGETS = (
    _share(f.WRITE_1M, OURS, HOST_GSO, 50),
    _over_host(f.WRITE_1M, HOST_GSO, 2, "cost"),
    *(_beats_rival(figure, 100) for figure in _BANDWIDTHS),
    _keeps_up(f.UET_1M, f.WRITE_1M, "RoCE", 90),
    _beats_rival(f.WRITE_RATE, 60),
    *(_over_host(figure, HOST, 4) for figure in _LATENCIES),
    *map(_is_steady, _LATENCIES),
    *(_share(x, CONNECTX3, OURS, 80) for x in (f.WRITE_1M, *f.HEADLINES)),
    _share(f.WRITE_1M, f.SMALL_BUFFER, OURS, 70),
    _share(f.WRITE_1M, f.PLAIN_QEMU, CONNECTX3, 90),
    _keeps_up(f.FI_UET, f.FI_RXM, "verbs;ofi_rxm", 100),
    _keeps_up(f.MANY_QPS, f.ONE_QP, "1 QP"),
    # A QP with less than half of an even share counts as starved.
    _own(f.LEAST_SHARE, ">=", 50),
    _keeps_up(f.MANY_RULES, f.ONE_RULE, "1 rule"),
    _beats_rival(f.TCP, 1),
    _beats_rival(f.REGISTER_SMALL, 1),
    _beats_rival(f.REGISTER_LARGE, 1),
    _scales(f.REGISTER_LARGE, f.REGISTER_SMALL),
    _beats_rival(f.CREATE_MANY, 1),
    _scales(f.CREATE_MANY, f.CREATE_FEW),
    *(_scales(*reversed(sizes.values())) for sizes in f.SCALE.values()),
    _adds_memory("idle", f.MEMORY_IDLE, 8),
    _adds_memory("4,000 QPs", f.MEMORY_BUSY, 64),
    _own(f.QMP, "<=", 100),
    _own(f.RETRANSMISSIONS, "<=", 0),
)


def judge(results: Results, clock_errors: dict[str, float]) -> Iterator[Verdict]:
    """The targets whose figures were all taken. `clock_errors` are fractions, by contender."""
    for target in _TARGETS:
        if all(contender in results.get(figure, ()) for figure, contender in target.terms):
            values = [getattr(results[figure][who], target.reading) for figure, who in target.terms]
            value = _COMBINE[target.unit](*values) if values[1:] else values[0]
            yield Verdict(target.name, value, target.unit, target.relation, target.bound)
    for contender, error in clock_errors.items():
        name = f"{contender} guest's clock: error against the host's"
        yield Verdict(name, 100 * abs(error), "%", "<=", _MAX_CLOCK_ERROR_PERCENT)
