# SPDX-License-Identifier: GPL-2.0-or-later
"""tshark judges what the card puts on the wire."""

import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from rdma_uet.build import host
from rdma_uet.fabric import launch, network
from rdma_uet.fabric.config import Config

PROGRAM = """
    both() { fabric-pair "$*" "$* node0"; }
    # A spare QP on one node keeps the two nodes' QP numbers apart.
    if ((FABRIC_RANK)); then
        ibv_ud_pingpong -g $FABRIC_GID -p 18700 >/dev/null &
        until rdma resource show qp | grep -q 'type UD'; do sleep 0.05; done
    fi
    both ibv_rc_pingpong -n 2 -m 1024 -s 2501 -g $FABRIC_GID
    both ibv_uc_pingpong -n 2 -m 1024 -s 2501 -g 0
    both ibv_ud_pingpong -n 2 -g $FABRIC_GID >/dev/null
    fabric-pair 'rping -s -C 2 -S 9001 -a ::' 'rping -c -C 2 -S 9001 -a node0-v6'
    kill $(jobs -p) 2>/dev/null || true
"""

ROCE = "udp.dstport == 4791"
FIRST_PORT = 0xC000
UD_SEND = 100
RC_SEND, RC_WRITE, RC_READ, RC_ACK = {0, 1, 2, 4}, {6, 7, 8}, {12, 13, 14, 15}, {17}
UC_SEND = {32, 33, 34}


def port_of_qps(qpn: int, dest_qpn: int) -> int:
    """The UDP source port of a connected QP that has no flow label."""
    return FIRST_PORT + (((dest_qpn << 24) + qpn) * 0x61C8864680B583EB % 2**64 >> 50)


def port_of_label(label: int) -> int:
    """The port that Linux derives from a flow label."""
    return FIRST_PORT | ((label & 0x3FFF) ^ (label >> 14))


class Capture(unittest.TestCase):
    capture: Path
    # For each node, the QP numbers of the RC and the UC pingpong.
    qpns: list[list[int]]

    @classmethod
    def setUpClass(cls) -> None:
        host.require("tshark")
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        nodes = launch.capture(Config(pcap=folder, timeout=300), ["bash", "-e", "-c", PROGRAM])
        if any(node.status for node in nodes):
            raise RuntimeError(nodes)
        cls.capture = folder / "node0.pcap"
        local_qpn = re.compile(r"local address:.*QPN (\w+)")
        cls.qpns = [[int(x, 0) for x in local_qpn.findall(node.stdout)] for node in nodes]

    def frames(self, condition: str, *fields: str) -> list[list[str]]:
        command = ["tshark", "-n", "-r", str(self.capture), "-o", "ip.check_checksum:TRUE"]
        # RoCEv2 leaves the UDP checksum zero over IPv6 too: the ICRC stands in for it.
        command += ["-o", "udp.ignore_ipv6_zero_checksum:TRUE"]
        command += ["-Y", condition, "-Tfields", *(f"-e{field}" for field in fields)]
        shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return [line.split("\t") for line in shown.splitlines()]

    def test_decodes_as_roce(self) -> None:
        opcodes = {opcode for (opcode,) in self.frames(ROCE, "infiniband.bth.opcode")}
        expected = RC_SEND | RC_WRITE | RC_READ | RC_ACK | UC_SEND | {UD_SEND}
        self.assertEqual(opcodes, set(map(str, expected)))
        self.assertTrue(self.frames("infiniband.cm.req", "frame.number"))

    def test_nothing_is_malformed(self) -> None:
        faulty = f"_ws.malformed || ({ROCE} && _ws.expert.severity >= warning)"
        self.assertEqual(self.frames(faulty, "frame.number", "_ws.expert.message"), [])

    def test_source_port_of_connected_qps(self) -> None:
        for index, path in enumerate(("ip", "ipv6.src == fe80::/64")):
            fields = ("eth.src", "infiniband.bth.destqp", "udp.srcport")
            found = self.frames(f"{path} && infiniband.bth.opcode < {UD_SEND}", *fields)
            qpns = [node[index] for node in self.qpns]
            self.assertNotEqual(qpns[0], qpns[1])
            self.assertEqual(
                {(mac, int(qpn, 0), int(port)) for mac, qpn, port in found},
                {
                    (network.mac(rank, 0), qpns[1 - rank], port_of_qps(qpns[rank], qpns[1 - rank]))
                    for rank in range(2)
                },
            )

    def test_source_port_of_datagrams(self) -> None:
        found = self.frames(f"ip && infiniband.bth.opcode == {UD_SEND}", "udp.srcport")
        self.assertEqual({int(port) for (port,) in found}, {FIRST_PORT})

    def test_flow_label_wins(self) -> None:
        found = self.frames(f"{ROCE} && ipv6.flow != 0", "ipv6.flow", "udp.srcport")
        self.assertTrue(found)
        for label, port in found:
            self.assertEqual(int(port), port_of_label(int(label, 0)))
