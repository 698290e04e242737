# SPDX-License-Identifier: GPL-2.0-or-later
"""The syntax of faults: [WHEN] ACTION [VALUE] [RANKS] [port=N]."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rdma_uet.fabric.network import parse_ranks
from rdma_uet.program import CARDS

ACTIONS = ("loss", "link-down", "link-up", "partition", "heal", "kill", "inject", "link")
_NEED_RANKS = ("partition", "kill")
_NEED_CARD = ("loss", "inject", "link")
_PER_PORT = ("loss", "link-down", "link-up", "partition", "link")
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,6})?"
_ALL = 100


@dataclass(frozen=True)
class Fault:
    """Something to do to some nodes, at a time or at a barrier."""

    action: str
    value: str = ""
    # None stands for all.
    ranks: tuple[int, ...] | None = None
    port: int | None = None
    seconds: float = 0
    barrier: int = 0

    def overlaps(self, other: "Fault") -> bool:
        """Whether the two have a port of some node in common."""
        nodes = not (self.ranks and other.ranks and set(self.ranks).isdisjoint(other.ranks))
        return nodes and (None in (self.port, other.port) or self.port == other.port)

    def check(self, nics: Sequence[str], ports: int) -> None:
        """Raise ValueError if a fabric with these cards cannot do it."""
        ranks = set(self.ranks or range(len(nics)))
        if max(ranks) >= len(nics):
            raise ValueError(f"there is no node {max(ranks)}")
        if self.port is not None and not 1 <= self.port <= ports:
            raise ValueError(f"there is no port {self.port}")
        soft = {rank for rank, kind in enumerate(nics) if kind not in CARDS}
        if self.action in _NEED_CARD and (ranks & soft if self.ranks else ranks == soft):
            raise ValueError(f"{self.action} needs the card, and node {min(ranks & soft)} has none")
        if self.action == "partition" and len(ranks) == len(nics):
            raise ValueError("a partition needs a node on its other side")
        if self.action == "partition" and soft & ranks and soft - ranks:
            raise ValueError("a partition cannot come between two Soft-RoCE nodes")


def check_link(settings: str) -> str:
    """Raise ValueError unless link settings have the right form. The card judges their values."""
    for setting in settings.split(","):
        if not re.fullmatch(r"[\w-]+=[^:=]*", setting.strip()):
            raise ValueError(f"a link takes KEY=VALUE, as in rate=200Mbit, not {setting!r}")
        if setting.strip().lower().startswith("port="):
            raise ValueError("for one port, use a fault such as '0s link rate=200Mbit port=2'")
    return settings


def parse(words: Sequence[str], seconds: float = 0, barrier: int = 0) -> Fault:
    """A fault without its time. Raises ValueError."""
    action, *rest = words or [""]
    if action not in ACTIONS:
        raise ValueError(f"{action!r} is not one of {', '.join(ACTIONS)}")
    port = None
    if action in _PER_PORT and rest and re.fullmatch(r"port=[0-9]{1,2}", rest[-1]):
        port = int(rest.pop().removeprefix("port="))
    value = rest.pop(0) if action in _NEED_CARD and rest else ""
    if action == "loss" and not (re.fullmatch(f"{_NUMBER}%", value) and float(value[:-1]) <= _ALL):
        raise ValueError("loss needs a rate from 0% to 100%")
    if action == "inject" and not value:
        raise ValueError("inject needs a rule")
    if action == "link":
        check_link(value)
    ranks = parse_ranks(rest.pop(0)) if rest and action != "heal" else None
    if rest:
        raise ValueError(f"{rest[0]!r} does not belong after {action}")
    if action in _NEED_RANKS and not ranks:
        raise ValueError(f"{action} needs a list of ranks")
    return Fault(action, value, ranks, port, seconds, barrier)


def parse_timed(text: str) -> Fault:
    """A fault that begins with seconds, as in 2.5s, or with a barrier's number, as in barrier2."""
    when, *words = text.split() or [""]
    if match := re.fullmatch(f"({_NUMBER})s?", when):
        return parse(words, seconds=float(match[1]))
    if match := re.fullmatch(r"barrier([1-9][0-9]{0,8})", when):
        return parse(words, barrier=int(match[1]))
    raise ValueError(f"{text!r} does not begin with a time, such as 5s or barrier1")
