# SPDX-License-Identifier: GPL-2.0-or-later
"""uet-job's options, and so the GID index, choose the framing on the wire."""

import struct
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config

UDP, UET_PROTOCOL, UET_PORT = 17, 253, 4793
FILE_HEADER, RECORD_HEADER, ETHERNET_HEADER = 24, 16, 14
# For each EtherType: the IP version, the offset of the protocol, and the header's size.
IP_HEADERS = {b"\x08\x00": (4, 9, 20), b"\x86\xdd": (6, 6, 40)}
# Each framing carries messages of a size of its own, which no other frame comes near.
SIZES = {("udp", 4): 1000, ("udp", 6): 2000, ("ip", 4): 3000, ("ip", 6): 4000}


def frames(capture: bytes) -> Iterator[bytes]:
    """The frames of a pcap file that this machine wrote."""
    at = FILE_HEADER
    while at < len(capture):
        (length,) = struct.unpack_from("=8xI", capture, at)
        at += RECORD_HEADER + length
        yield capture[at - length : at]


def framing(frame: bytes) -> tuple[str, int] | None:
    """The encapsulation and IP version of a UET frame."""
    version, protocol_at, size = IP_HEADERS[frame[12:ETHERNET_HEADER]]
    packet = frame[ETHERNET_HEADER:]
    if packet[protocol_at] == UET_PROTOCOL:
        return "ip", version
    if packet[protocol_at] == UDP and struct.unpack_from("!2xH", packet, size) == (UET_PORT,):
        return "udp", version
    return None


class Framing(unittest.TestCase):
    def test_each_framing(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        program = " && ".join(
            f"uet-job --encap {encap} -{version} -- uet_pingpong -n 1 --size {size}"
            for (encap, version), size in SIZES.items()
        )
        fabric = Config(nics=("rdma-uet",) * 2, pcap=folder, timeout=180)
        for node in launch.capture(fabric, ["bash", "-c", program]):
            self.assertEqual(node.status, 0, node.stderr)
        seen = {
            (framing(frame), len(frame) // 1000 * 1000)
            for frame in frames((folder / "node0.pcap").read_bytes())
            if len(frame) >= min(SIZES.values())
        }
        self.assertEqual(seen, set(SIZES.items()))
