# SPDX-License-Identifier: GPL-2.0-or-later
"""The addresses of the nodes and of their hosts.

Ranks count from 0. So do a node's ports, through all its cards, and each is on its own network.
"""

import re
import socket
from typing import NamedTuple

VXLAN_PORT = 4789
LAST_UDP_PORT = 65535
# Each network is like the one before it, with every UDP port this much higher.
NETWORK_OFFSET = 100

_ADDRESS = re.compile(r"(?:\[([^]]+)\]|([^][:]+))(?::([0-9]{1,5})(?:-([0-9]{1,5}))?)?")


class Address(NamedTuple):
    """A socket on a host, in numbers."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def family(self) -> socket.AddressFamily:
        """IPv4 or IPv6."""
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET

    def plus(self, offset: int) -> "Address":
        """A later port of the same host. Port 0, which lets the kernel choose, stays."""
        return Address(self.host, self.port and self.port + offset)


def resolve(text: str) -> list[Address]:
    """The addresses that HOST[:PORT[-LAST]] stands for. Raises ValueError."""
    if not (match := _ADDRESS.fullmatch(text)):
        raise ValueError(f"{text!r} is not HOST or HOST:PORT; IPv6 goes in brackets")
    first = int(match[3] or VXLAN_PORT)
    last = int(match[4] or first)
    if not first <= last <= LAST_UDP_PORT:
        raise ValueError(f"{text!r} has a port out of range")
    try:
        found = socket.getaddrinfo(match[1] or match[2], None, type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError) as error:
        raise ValueError(f"cannot resolve {text!r}") from error
    # All parts must choose alike for a name that has both kinds of address, so IPv4 wins.
    host = str(min(found, key=lambda entry: entry[0])[4][0])
    return [Address(host, port) for port in range(first, last + 1)]


def parse_ranks(text: str) -> tuple[int, ...]:
    """The numbers in a list such as 0,2-5. Raises ValueError."""
    ranks: set[int] = set()
    for item in text.split(","):
        match = re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", item)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise ValueError(f"{text!r} is not a list of ranks, such as 0,2-3")
        ranks.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return tuple(sorted(ranks))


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


def hosts(nodes: int, ports: int) -> str:
    """The text of /etc/hosts."""
    lines = ["127.0.0.1 localhost", "::1 ip6-localhost"]
    for rank in range(nodes):
        for port in range(ports):
            lines.append(f"{ipv4(rank, port)} {name(rank, port)}")
            lines.append(f"{ipv6(rank, port)} {name(rank, port)}-v6")
    return "\n".join(lines)
