# SPDX-License-Identifier: GPL-2.0-or-later
"""Ethernet frames for Python scenarios, and packet sockets on the first netdev."""

import os
import socket
import struct

ETH_P_IP = 0x0800
# IEEE 802 keeps this type for experiments.
ETH_P_TEST = 0x88B5
_SO_RCVBUFFORCE = 33


def mac(rank):
    return bytes([0x52, 0x54, 0x00, 0x77, 1, rank + 1])


def address(rank):
    return f"10.77.1.{rank + 1}"


def packet_socket(ethertype):
    link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    link.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 1 << 22)
    link.bind((os.environ["FABRIC_NETDEV"], ethertype))
    return link


def ethernet(destination, payload=b"", ethertype=ETH_P_TEST):
    """A frame from node 1."""
    return (destination + mac(1) + struct.pack("!H", ethertype) + payload).ljust(60, b"\0")


def _checksum(data):
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    return struct.pack("!H", 0xFFFF - total % 0xFFFF)


def udp(source_port, port, payload, damage=0):
    """A datagram of even length from node 1 to node 0. `damage` is added to its checksum."""
    addresses = socket.inet_aton(address(1)) + socket.inet_aton(address(0))
    length = 8 + len(payload)
    ports = struct.pack("!3H", source_port, port, length)
    pseudo = addresses + struct.pack("!3H", socket.IPPROTO_UDP, length, damage)
    start = struct.pack("!BxH4xBB", 0x45, 20 + length, 64, socket.IPPROTO_UDP)
    header = start + _checksum(start + addresses) + addresses
    datagram = ports + _checksum(pseudo + ports + payload) + payload
    return ethernet(mac(0), header + datagram, ETH_P_IP)
