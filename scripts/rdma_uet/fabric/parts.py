# SPDX-License-Identifier: GPL-2.0-or-later
"""Keeps the separately started parts of one fabric in step.

The part with rank 0 listens on TCP, and the others connect to it. Each sends its whole state as a
line of JSON whenever that changes, and the listener passes every line on.
"""

import dataclasses
import ipaddress
import json
import secrets
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from rdma_uet.fabric.config import Config
from rdma_uet.fabric.loop import Channel, Loop
from rdma_uet.fabric.network import LAST_UDP_PORT, Address
from rdma_uet.fabric.stalls import HEARTBEAT_SECONDS, Stalls
from rdma_uet.program import EXIT_TIMEOUT, Error, UsageError, say

# Another part may have to build QEMU first.
_MEETING_SECONDS = 1800
_QUIET_SECONDS = 10
_RETRY_SECONDS = 0.5
_CONNECT_SECONDS = 5
# A host that vanishes is noticed within three minutes, and one that only stalls for two is not
# taken for such.
_KEEPALIVE = {socket.TCP_KEEPIDLE: 30, socket.TCP_KEEPINTVL: 10, socket.TCP_KEEPCNT: 14}


def _address(host: str, port: int) -> Address:
    """Check an address for QEMU's command line. An IPv6 zone is refused, as it may be any text."""
    if "%" in host or type(port) is not int or not 0 < port <= LAST_UDP_PORT:
        raise ValueError("not an address")
    return Address(str(ipaddress.ip_address(host)), port)


@dataclass(frozen=True)
class _State:
    """What one part tells the others."""

    name: str
    shape: str
    # For each of its ranks, where each port listens.
    addresses: dict[int, list[Address]]
    # The number of its phase: even while its nodes boot or run a command, and odd in between.
    step: int = 0
    # How many barriers all its nodes have reached in this command.
    barriers: int = 0
    # One of its nodes has ended the command, and so will reach no more.
    left: bool = False
    # All its nodes have been killed, so barriers do without them.
    gone: bool = False
    # Its heartbeats. They stop while a node is stalled, which is how the other parts can tell.
    signs_of_life: int = 0

    def encode(self) -> str:
        return json.dumps(dataclasses.asdict(self)) + "\n"

    @classmethod
    def decode(cls, line: bytes) -> "_State | None":
        with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
            fields = json.loads(line)
            addresses = {
                int(rank): [_address(host, port) for host, port in ports]
                for rank, ports in fields.pop("addresses").items()
            }
            state = cls(addresses=addresses, **fields)
            kinds = [type(x) for x in (state.name, state.shape, state.step, state.barriers)]
            if addresses and kinds == [str, str, int, int]:
                return state
        return None


class Parts:
    """The other parts. Without --meet there are none, and nothing waits."""

    def __init__(self, loop: Loop, config: Config) -> None:
        self._loop = loop
        self._config = config
        shape = f"--nodes {config.nodes} --ports {config.ports} --vni {config.vni}"
        shape += f" --cards {config.cards}" if config.cards > 1 else ""
        self._own = _State(secrets.token_hex(8), shape, {})
        self._others: dict[str, _State] = {}
        # The names of the parts that have been heard on each connection.
        self._channels: dict[Channel, set[str]] = {}
        self._lost: set[str] = set()
        self._stalls: dict[str, Stalls] = {}
        self._next_beat = 0.0
        self._passed = 0
        self._listener: socket.socket | None = None

    def meet(self, own: dict[int, list[Address]]) -> dict[int, list[Address]]:
        """Exchange addresses, and return those of all the other ranks."""
        place = self._config.meet
        if not place:
            return {}
        self._own = dataclasses.replace(self._own, addresses=own)
        if 0 in own:
            self._listen(place)
        began, told = time.monotonic(), False
        while missing := self._missing():
            waited = time.monotonic() - began
            if waited > _MEETING_SECONDS:
                raise Error(f"--meet: rank {missing[0]} never came", status=EXIT_TIMEOUT)
            if waited > _QUIET_SECONDS and not told:
                say(f"Waiting at {place} for the part with rank {missing[0]}")
                told = True
            if not self._listener and not self._channels:
                self._connect(place)
            self._loop.run_once(_RETRY_SECONDS)
            self.check()
        self._stop_listening()
        return {k: v for part in self._others.values() for k, v in part.addresses.items()}

    def next_phase(self) -> None:
        """Announce that the boot or a command has ended here, or that the next command begins."""
        if self._own.step % 2:
            self._passed = 0
            self._update(step=self._own.step + 1, barriers=0, left=False)
        else:
            self._update(step=self._own.step + 1)

    def in_same_phase(self) -> bool:
        """Whether every other part has reached this part's phase."""
        return all(part.step >= self._own.step for part in self._others.values())

    def check(self) -> None:
        """Fail if a part has gone before the end of the boot or of the command."""
        for name in self._lost:
            if (part := self._others[name]).step < self._own.step | 1:
                raise Error(f"the part with node {min(part.addresses)} has failed or gone")

    def send_heartbeat(self, nodes: Iterable[Stalls]) -> None:
        """Tell the other parts, now and then, that none of the nodes here is stalled."""
        if not self._channels or time.monotonic() < self._next_beat:
            return
        if not any(node.is_stalled() for node in nodes):
            self._next_beat = time.monotonic() + HEARTBEAT_SECONDS / 2
            self._update(signs_of_life=self._own.signs_of_life + 1)

    def stalls(self) -> list[Stalls]:
        """When the other parts were stalled."""
        return list(self._stalls.values())

    def barrier(self, arrived: bool, left: bool, gone: bool) -> bool | None:
        """Announce this part's state. True once all nodes have arrived, False if one never will."""
        number = self._passed + 1
        self._update(barriers=number if arrived else self._own.barriers, left=left, gone=gone)
        absent = [x for x in self._others.values() if x.barriers < number and not x.gone]
        if arrived and not absent:
            self._passed = number
            return True
        return False if left or any(x.left or x.name in self._lost for x in absent) else None

    def close(self) -> None:
        """Close the connections to the other parts."""
        self._stop_listening()
        for channel in self._channels:
            channel.close()

    def _missing(self) -> list[int]:
        known = {rank for part in (self._own, *self._others.values()) for rank in part.addresses}
        return sorted(set(range(self._config.nodes)) - known)

    def _update(self, **changes: object) -> None:
        state = _State(**{**vars(self._own), **changes})
        if state != self._own:
            self._own = state
            self._tell(state)

    def _tell(self, state: _State) -> None:
        for channel, heard in self._channels.items():
            if state.name not in heard:
                channel.send(state.encode())

    def _listen(self, place: Address) -> None:
        try:
            listener = socket.create_server(place, family=place.family)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise Error(f"--meet: cannot listen on {place}: {cause}") from error
        self._listener = listener
        self._loop.watch(listener, lambda: self._greet(listener.accept()[0]))

    def _stop_listening(self) -> None:
        if self._listener:
            self._loop.forget(self._listener)
            self._listener.close()

    def _connect(self, place: Address) -> None:
        with suppress(OSError):  # it may not have started yet
            self._greet(socket.create_connection(place, _CONNECT_SECONDS))

    def _greet(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in {socket.TCP_NODELAY: 1, **_KEEPALIVE}.items():
            connection.setsockopt(socket.IPPROTO_TCP, option, value)
        channel: Channel = Channel(
            self._loop,
            connection,
            lambda line: self._on_line(channel, line),
            lambda: self._hang_up(channel),
        )
        self._channels[channel] = set()
        for state in (self._own, *self._others.values()):
            channel.send(state.encode())

    def _hang_up(self, channel: Channel) -> None:
        channel.close()
        for name in self._channels.pop(channel):
            self._lost.add(name)
            self._stalls[name].end()

    def _on_line(self, channel: Channel, line: bytes) -> None:
        state = _State.decode(line)
        if not state:
            self._hang_up(channel)
            return
        if state.name not in self._others:
            self._admit(state)
        self._channels[channel].add(state.name)
        self._others[state.name] = state
        self._stalls.setdefault(state.name, Stalls()).heartbeat()
        self._tell(state)

    def _admit(self, state: _State) -> None:
        ports = {len(addresses) for addresses in state.addresses.values()}
        if state.shape != self._own.shape or ports != {self._config.networks}:
            raise UsageError(f"--meet: one part has {self._own.shape!r}, another {state.shape!r}")
        if taken := state.addresses.keys() - self._missing():
            raise UsageError(f"--meet: two parts have rank {min(taken)}")
