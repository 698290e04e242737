# SPDX-License-Identifier: GPL-2.0-or-later
"""Node 1 sends to node 0 through an SMC socket, and back. Neither may fall back to TCP."""

import os
import random
import socket
import struct
import subprocess

AF_SMC = 43
NETLINK_GENERIC = 16
REQUEST_AND_ACK = 0x5
CONTROLLER, GET_FAMILY, FAMILY_ID, FAMILY_NAME = 0x10, 3, 1, 2
ADD_UEID, UEID_ENTRY = 10, 1
HEADERS = struct.Struct("IHHIIBBH")
ATTRIBUTE = struct.Struct("HH")
ADDRESS = ("node0", 4001)
MESSAGE = random.Random(1).randbytes(1 << 20)


def request(family: int, command: int, kind: int, text: str) -> bytes:
    """Send a generic netlink command with one string, and return the first reply."""
    value = text.encode() + b"\0"
    attribute = ATTRIBUTE.pack(ATTRIBUTE.size + len(value), kind) + value
    attribute += bytes(-len(attribute) % 4)
    size = HEADERS.size + len(attribute)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC) as link:
        link.send(HEADERS.pack(size, family, REQUEST_AND_ACK, 0, 0, command, 1, 0) + attribute)
        return link.recv(1 << 16)


def smc_family() -> int:
    """The number of SMC's generic netlink family."""
    rest = request(CONTROLLER, GET_FAMILY, FAMILY_NAME, "SMC_GEN_NETLINK")[HEADERS.size :]
    while True:
        size, kind = ATTRIBUTE.unpack_from(rest)
        if kind == FAMILY_ID:
            return int(struct.unpack_from("H", rest, ATTRIBUTE.size)[0])
        rest = rest[size + -size % 4 :]


def barrier() -> None:
    """Wait for the other node."""
    subprocess.run(["fabric-barrier"], check=True)


def main() -> None:
    """Exchange the message, and look for SMC's QP while the connection is open."""
    # Python takes addresses only for families that it knows, so the socket passes for TCP.
    stream = socket.socket(socket.AF_INET, fileno=socket.socket(AF_SMC).detach())
    # Only version 2 runs on RoCEv2, and only between hosts that share an enterprise id.
    request(smc_family(), ADD_UEID, UEID_ENTRY, "TEST".ljust(32))
    server = os.environ["FABRIC_RANK"] == "0"
    if server:
        stream.bind(ADDRESS)
        stream.listen()
    barrier()
    if server:
        stream, _ = stream.accept()
    else:
        stream.connect(ADDRESS)
        stream.sendall(MESSAGE)
    assert stream.makefile("rb").read(len(MESSAGE)) == MESSAGE
    if server:
        stream.sendall(MESSAGE)
    qps = subprocess.check_output(["rdma", "resource", "show", "qp"], text=True)
    barrier()
    assert "smc" in qps, qps


main()
