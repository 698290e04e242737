# SPDX-License-Identifier: GPL-2.0-or-later
"""tshark judges connectx3's RoCEv1, which Soft-RoCE lacks. It checks no ICRC, so this does."""

import json
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

from rdma_uet.build import host
from rdma_uet.fabric import launch, network
from rdma_uet.fabric.config import Config

PROGRAM = """
    both() { fabric-pair "$*" "$* node0"; }
    both ibv_rc_pingpong -n 2 -m 1024 -s 2501 -g 0
    both ibv_uc_pingpong -n 2 -m 1024 -s 2501 -g 0
    both ibv_ud_pingpong -n 2 -g 0
    both ib_atomic_lat -F -n 5 -x 0
    mount -t configfs none /sys/kernel/config
    mkdir /sys/kernel/config/rdma_cm/$FABRIC_DEV
    echo 'IB/RoCE v1' >/sys/kernel/config/rdma_cm/$FABRIC_DEV/ports/1/default_roce_mode
    fabric-pair 'rping -s -V -C 2 -S 9001' 'rping -c -V -C 2 -S 9001 -a node0'
"""

ROCE_V1 = "eth.type == 0x8915"
RC_SEND, RC_WRITE, RC_READ, RC_ACK = {0, 1, 2, 4}, {6, 7, 8}, {12, 13, 14, 15}, {17}
RC_ATOMIC, UC_SEND, UD_SEND = {18, 20}, {32, 33, 34}, {100}
ETHERNET_BYTES, GRH_BYTES, LRH_BYTES = 14, 40, 8
NEXT_HEADER_BTH = 0x1B
# In the GRH, the traffic class, flow label and hop limit; in the BTH, the congestion bits.
VARIANT_BITS = {0: 0x0F, 1: 0xFF, 2: 0xFF, 3: 0xFF, 7: 0xFF, GRH_BYTES + 4: 0xFF}


def icrc(packet: bytes) -> bytes:
    """Of a packet from its GRH on. Ones stand for InfiniBand's LRH and for what may change."""
    invariant = bytearray(packet)
    for offset, bits in VARIANT_BITS.items():
        invariant[offset] |= bits
    return zlib.crc32(b"\xff" * LRH_BYTES + invariant).to_bytes(4, "little")


class RoceV1(unittest.TestCase):
    capture: Path

    @classmethod
    def setUpClass(cls) -> None:
        host.require("tshark")
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        config = Config(nics=("connectx3",) * 2, pcap=folder, timeout=300)
        nodes = launch.capture(config, ["bash", "-e", "-c", PROGRAM])
        if any(node.status for node in nodes):
            raise RuntimeError(nodes)
        cls.capture = folder / "node0.pcap"

    def tshark(self, condition: str, *options: str) -> str:
        command = ["tshark", "-n", "-r", str(self.capture), "-Y", condition, *options]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def values(self, condition: str, *fields: str) -> set[tuple[str, ...]]:
        shown = self.tshark(condition, "-Tfields", *(f"-e{field}" for field in fields))
        return {tuple(line.split("\t")) for line in shown.splitlines()}

    def test_decodes_as_roce_v1(self) -> None:
        opcodes = {int(opcode) for (opcode,) in self.values(ROCE_V1, "infiniband.bth.opcode")}
        rc = RC_SEND | RC_WRITE | RC_READ | RC_ACK | RC_ATOMIC
        self.assertEqual(opcodes, rc | UC_SEND | UD_SEND)
        self.assertTrue(self.values(f"{ROCE_V1} && infiniband.cm.req", "frame.number"))
        self.assertFalse(self.values("udp.port == 4791", "frame.number"))

    def test_nothing_is_malformed(self) -> None:
        faulty = f"_ws.malformed || ({ROCE_V1} && _ws.expert.severity >= warning)"
        self.assertEqual(self.values(faulty, "frame.number", "_ws.expert.message"), set())

    def test_grh(self) -> None:
        fields = ("eth.src", *(f"infiniband.grh.{x}" for x in ("ipver", "nxthdr", "sgid", "dgid")))
        link_local = [f"fe80::5054:ff:fe77:10{rank + 1}" for rank in range(2)]
        ipv4 = [f"::ffff:{network.ipv4(rank, 0)}" for rank in range(2)]
        self.assertEqual(
            self.values(ROCE_V1, *fields),
            {
                (network.mac(rank, 0), "6", str(NEXT_HEADER_BTH), gids[rank], gids[1 - rank])
                for rank in range(2)
                for gids in (link_local, ipv4)
            },
        )

    def test_length_and_icrc(self) -> None:
        found = json.loads(self.tshark(ROCE_V1, "-Tjsonraw", "-jframe"))
        self.assertTrue(found)
        for frame in found:
            packet = bytes.fromhex(frame["_source"]["layers"]["frame_raw"][0])[ETHERNET_BYTES:]
            self.assertEqual(int.from_bytes(packet[4:6]), len(packet) - GRH_BYTES)
            self.assertEqual(packet[-4:], icrc(packet[:-4]))
