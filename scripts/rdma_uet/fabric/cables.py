# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's sockets that carry the nodes' frames.

QEMU could neither pick free port numbers nor tell them to the other nodes, so it gets the sockets
ready made.
"""

import socket
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from rdma_uet.fabric.config import MAX_SOCKET_BUFFER, Config
from rdma_uet.fabric.network import NETWORK_OFFSET, Address
from rdma_uet.program import Error

_ANY_LOCAL_PORT = Address("127.0.0.1", 0)
# A cable accepts datagrams only from its remotes, so a wildcard address cannot be one of those.
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}
# Linux lets root exceed net.core.rmem_max and wmem_max with these; Python has no names for them.
_FORCED = {socket.SO_SNDBUF: 32, socket.SO_RCVBUF: 33}
# What Linux charges a socket for a frame with 4 KiB of payload.
_BYTES_PER_FRAME = 9 << 10
_MIN_WINDOW = 2
_MAX_WINDOW = 512


@dataclass(frozen=True)
class Plug:
    """One port's socket, those that it talks to, and how many packets it may have in flight."""

    descriptor: int
    remotes: Sequence[Address]
    send_window: int


def send_window(buffer: int, senders: int) -> int:
    """Frames in one sender's share of a buffer. One more share is for reads and other traffic."""
    return max(_MIN_WINDOW, min(buffer // _BYTES_PER_FRAME // (senders + 1), _MAX_WINDOW))


class Cables:
    """A socket for each port of each node here. The same ports of all nodes form a full mesh."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._resources = ExitStack()
        self._alone = config.nodes == 1 and not config.peers
        # A single node's cables lead to sockets that nobody reads.
        self._sockets: dict[int, list[socket.socket]] = {
            rank: [] for rank in ((0, 1) if self._alone else config.here)
        }

    def bind(self) -> None:
        """Make the sockets."""
        config = self._config
        for port in range(0 if config.backend == "user" else config.networks):
            if config.backend == "unix":
                pair = socket.socketpair(type=socket.SOCK_DGRAM)
                ends = [self._resources.enter_context(end) for end in pair]
            else:
                first = (config.listen or _ANY_LOCAL_PORT).plus(port * NETWORK_OFFSET)
                ends = [self._bound(first.plus(number)) for number in range(len(config.here))]
                if self._alone:
                    ends.append(self._bound(first._replace(port=0)))
            if config.backend == "dgram":
                ends[0].connect(ends[1].getsockname())
                ends[1].connect(ends[0].getsockname())
            for sockets, end in zip(self._sockets.values(), ends, strict=True):
                sockets.append(end)

    def addresses(self) -> dict[int, list[Address]]:
        """Where each rank's ports listen."""
        if self._config.backend == "unix":
            return {}
        return {
            rank: [_address_of(end) for end in sockets] for rank, sockets in self._sockets.items()
        }

    def plugs(self, rank: int, elsewhere: dict[int, list[Address]]) -> list[Plug]:
        """A node's ports, given the addresses of the ranks in other parts."""
        others = [v for k, v in (self.addresses() | elsewhere).items() if k != rank]
        plugs = []
        for port, end in enumerate(self._sockets[rank]):
            remotes = [addresses[port] for addresses in others]
            remotes += [peer.plus(port * NETWORK_OFFSET) for peer in self._config.peers]
            senders = max(1, len(remotes), self._config.nodes - 1)
            _enlarge(end, min(self._config.socket_buffer * senders, MAX_SOCKET_BUFFER))
            window = send_window(end.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF), senders)
            plugs.append(Plug(end.fileno(), list(dict.fromkeys(remotes)), window))
        return plugs

    def release(self, rank: int) -> None:
        """Close the sockets of a node whose QEMU has gone.

        The host then refuses what the others send to it. That is how their cables tell a dead node
        from one that is only stalled.
        """
        for end in self._sockets[rank]:
            end.close()

    def close(self) -> None:
        """Release the sockets."""
        self._resources.close()

    def _bound(self, address: Address) -> socket.socket:
        end = self._resources.enter_context(socket.socket(address.family, socket.SOCK_DGRAM))
        try:
            end.bind(address)
        except OSError as error:
            raise Error(f"cannot listen on UDP {address}: {error.strerror}") from error
        return end


def _address_of(end: socket.socket) -> Address:
    host, port = end.getsockname()[:2]
    return Address(_LOOPBACK.get(host, host), port)


def _enlarge(end: socket.socket, size: int) -> None:
    for option, forced in _FORCED.items():
        try:
            end.setsockopt(socket.SOL_SOCKET, forced, size)
        except PermissionError:
            end.setsockopt(socket.SOL_SOCKET, option, size)
