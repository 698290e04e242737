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
    """A target, and how this run did. Without a relation it is only reported."""

    name: str
    value: float
    unit: str
    relation: str = ""
    bound: float = 0

    @property
    def met(self) -> bool | None:
        """Whether the target was met, or None if it is only reported."""
        return _RELATIONS[self.relation](self.value, self.bound) if self.relation else None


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
    relation: str = ""
    bound: float = 0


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


def _share_of_host(name: str, contender: str, relation: str = "") -> _Target:
    terms = ((f.WRITE_1M, OURS), (f.WRITE_1M, contender))
    return _Target(f"{f.WRITE_1M.name}: share of {name}", terms, "%", relation, 100)


_TARGETS = (
    *(_beats_rival(figure, 50) for figure in (f.WRITE_64K, f.SEND_64K, f.READ_64K)),
    _Target(
        f"{f.WRITE_64K.name}: {CONNECTX3}'s share of {OURS}",
        ((f.WRITE_64K, CONNECTX3), (f.WRITE_64K, OURS)),
        "%",
        ">=",
        80,
    ),
    _share_of_host("plain host UDP", HOST, ">="),
    _share_of_host("host UDP with GSO", HOST_GSO),
    _beats_rival(f.WRITE_RATE, 30),
    *(_beats_rival(figure, 10) for figure in (f.WRITE_LATENCY, f.SEND_LATENCY, f.READ_LATENCY)),
    _keeps_up(f.UET_1M, f.WRITE_1M, "RoCE"),
    _keeps_up(f.FI_UET, f.FI_RXM, "verbs;ofi_rxm", 100),
    _keeps_up(f.MANY_QPS, f.ONE_QP, "1 QP"),
    # A QP with less than half of an even share counts as starved.
    _own(f.LEAST_SHARE, ">=", 50),
    _keeps_up(f.MANY_RULES, f.ONE_RULE, "1 rule"),
    _beats_rival(f.TCP, 1),
    _beats_rival(f.REGISTER_LARGE, 1),
    _scales(f.REGISTER_LARGE, f.REGISTER_SMALL),
    _beats_rival(f.CREATE_MANY, 1),
    _scales(f.CREATE_MANY, f.CREATE_FEW),
    _adds_memory("idle", f.MEMORY_IDLE, 8),
    _adds_memory("4,000 QPs", f.MEMORY_BUSY, 64),
    _own(f.QMP, "<=", 100),
    _own(f.RETRANSMISSIONS, "<=", 0),
)


def judge(results: Results, clock_errors: dict[str, float]) -> Iterator[Verdict]:
    """The targets whose figures were all taken. `clock_errors` are fractions, by contender."""
    for target in _TARGETS:
        if all(contender in results.get(figure, ()) for figure, contender in target.terms):
            values = [results[figure][contender].summary for figure, contender in target.terms]
            value = _COMBINE[target.unit](*values) if values[1:] else values[0]
            yield Verdict(target.name, value, target.unit, target.relation, target.bound)
    for contender, error in clock_errors.items():
        name = f"{contender} guest's clock: error against the host's"
        yield Verdict(name, 100 * abs(error), "%", "<=", _MAX_CLOCK_ERROR_PERCENT)
