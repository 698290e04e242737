# SPDX-License-Identifier: GPL-2.0-or-later
"""The fabric's addresses and cables. Ranks and ports count from 0."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rdma_uet.fabric.config import Config

MTU = 9000

# Linux lets root exceed net.core.rmem_max and wmem_max with these; Python has no names for them.
_FORCED = {socket.SO_SNDBUF: 32, socket.SO_RCVBUF: 33}
# What Linux charges a socket for a frame with 4 KiB of payload.
_BYTES_PER_FRAME = 9 << 10
_MAX_WINDOW = 256


def mac(rank: int, port: int) -> str:
    """A port's Ethernet address."""
    return f"52:54:00:77:{port + 1:02x}:{rank + 1:02x}"


def ipv4(rank: int, port: int) -> str:
    """A port's address in its /24."""
    return f"10.77.{port + 1}.{rank + 1}"


def ipv6(rank: int, port: int) -> str:
    """A port's address in its /64."""
    return f"fd77:0:0:{port + 1}::{rank + 1}"


def name(rank: int, port: int) -> str:
    """A port's host name: node0 for the first, node0-2 for the second."""
    return f"node{rank}-{port + 1}" if port else f"node{rank}"


def hosts(config: Config) -> str:
    """The text of /etc/hosts."""
    lines = ["127.0.0.1 localhost", "::1 ip6-localhost"]
    for rank in range(config.nodes):
        for port in range(config.ports):
            lines.append(f"{ipv4(rank, port)} {name(rank, port)}")
            lines.append(f"{ipv6(rank, port)} {name(rank, port)}-v6")
    return "\n".join(lines)


@contextmanager
def cable(config: Config) -> Iterator[tuple[socket.socket, socket.socket]]:
    """Two datagram sockets that hear only each other.

    QEMU would neither enlarge their buffers nor pick free port numbers, so it gets them ready.
    """
    with ExitStack() as stack:
        if config.wire == "unix":
            near, far = (stack.enter_context(x) for x in socket.socketpair(type=socket.SOCK_DGRAM))
        else:
            near, far = (stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in "ab")
            near.bind(("127.0.0.1", 0))
            far.bind(("127.0.0.1", 0))
            near.connect(far.getsockname())
            far.connect(near.getsockname())
        for end in (near, far):
            for option, forced in _FORCED.items():
                try:
                    end.setsockopt(socket.SOL_SOCKET, forced, config.socket_buffer)
                except PermissionError:
                    end.setsockopt(socket.SOL_SOCKET, option, config.socket_buffer)
        yield near, far


def send_window(descriptor: int) -> int:
    """How many packets the card may have in flight on a cable, both of whose ends are alike."""
    with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_DGRAM) as end:
        held = end.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // _BYTES_PER_FRAME
    # The other half is for the data of our own reads, and for ordinary traffic.
    return max(2, min(held // 2, _MAX_WINDOW))
