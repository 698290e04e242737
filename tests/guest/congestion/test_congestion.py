# SPDX-License-Identifier: GPL-2.0-or-later
"""Three senders into one port, with stock tools: counters, frames, settings and the plot.

Node 3 is a connectx3. Rates are left to the simulator, where time is exact.
"""

import csv
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from rdma_uet.build import host
from rdma_uet.fabric import faults, launch, network
from rdma_uet.fabric.config import Config
from rdma_uet.fabric.injector import Injector
from rdma_uet.fabric.running import Fabric

NICS = ("rdma-uet", "rdma-uet", "rdma-uet", "connectx3")
SENDERS = (1, 2, 3)

# Each of the ranks in $1 writes to node 0.
ROCE = """
    bw() { ib_write_bw -x $FABRIC_GID -n 48 -p $((18000 + $1)) "${@:2}"; }
    if ((FABRIC_RANK == 0)); then
        for rank in $1; do
            bw $rank &
            until ss -Hltn "sport = $((18000 + rank))" | grep -q .; do sleep 0.05; done
        done
    fi
    fabric-barrier
    if [[ $1 == *$FABRIC_RANK* ]]; then bw $FABRIC_RANK node0; fi
    for job in $(jobs -p); do wait $job; done
"""
# Nodes 1 and 2 each have a job with node 0.
UET = """
    bw() { uet-job --id $1 --hosts node$1,node0 -- uet_bw --check -n 100; }
    if ((FABRIC_RANK)); then bw $FABRIC_RANK; else bw 1 & bw 2; wait $!; fi
"""
# Node 2 routes from node 1 to node 0, through a slow queue that marks.
ROUTER = """
    sysctl -qw net.ipv4.conf.{{all,$FABRIC_NETDEV}}.{{send,accept}}_redirects=0
    if ((FABRIC_RANK == 1)); then ip route $1 {} via {}; fi
    if ((FABRIC_RANK == 2)); then
        sysctl -qw net.ipv4.ip_forward=1
        tc qdisc $1 dev $FABRIC_NETDEV root handle 1: tbf rate 20mbit burst 16k limit 4m
        [[ $1 == del ]] || tc qdisc add dev $FABRIC_NETDEV parent 1:1 \
            red limit 4m min 8k max 24k avpkt 4k probability 0.5 bandwidth 20mbit ecn
    fi
""".format(
    network.ipv4(0, 0),
    network.ipv4(2, 0),
)


class Congestion(unittest.TestCase):
    fabric: Fabric
    folder: Path

    @classmethod
    def setUpClass(cls) -> None:
        host.require("tshark")
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        config = Config(NICS, memory=384, timeout=300, link="rate=0.2gbit", pcap=cls.folder)
        cls.fabric = cls.enterClassContext(launch.boot(config))

    def setUp(self) -> None:
        self.fault("link rate=200Mbit,buffer=512K,ecn=off,pfc=off,trim=off,xoff=auto")
        self.before = [self.counters(rank) for rank in range(len(NICS))]

    def fault(self, text: str) -> None:
        Injector(self.fabric).apply(faults.parse(text.split()))

    def counters(self, rank: int) -> Counter[str]:
        return Counter(self.fabric.nodes[rank].vm.monitor.get("nic0", "links")[0]["counters"])

    def rise(self, rank: int, name: str) -> int:
        return self.counters(rank)[name] - self.before[rank][name]

    def shell(self, script: str, *arguments: str, ranks: tuple[int, ...] | None = None) -> str:
        nodes = self.fabric.capture(["bash", "-e", "-c", script, "bash", *arguments], ranks=ranks)
        self.assertFalse(any(node.status for node in nodes), nodes)
        return nodes[0].stdout

    def frames(self, condition: str, *fields: str) -> set[tuple[str, ...]]:
        command = ["tshark", "-n", "-r", str(self.folder / "node0.pcap"), "-Y", condition]
        command += ["-Tfields", *(f"-e{field}" for field in fields)]
        shown = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        return {tuple(line.split("\t")) for line in shown.splitlines()}

    def incast(self) -> None:
        """Node 0's link is slower than any sender's, so it queues however they are timed."""
        self.fault("link rate=50Mbit 0")
        self.shell(ROCE, "1 2 3")

    def test_tail_drop(self) -> None:
        self.incast()
        self.assertGreater(self.rise(0, "rx_discards_phy"), 0)
        self.assertEqual(self.rise(0, "np_cnp_sent") + self.rise(0, "tx_pause_ctrl_phy"), 0)

    def test_pfc(self) -> None:
        self.fault("link pfc=on,xoff=64K")
        self.incast()
        self.assertEqual(self.rise(0, "rx_discards_phy"), 0)
        for rank in SENDERS:
            self.assertGreater(self.rise(rank, "rx_prio0_pause"), 0)
        fields = ("eth.dst", "macc.cbfc.enbv", "macc.cbfc.pause_time.c0")
        self.assertEqual(
            self.frames("macc.opcode == 0x0101", *fields),
            {(network.mac(x, 0), "0x0001", time) for x in SENDERS for time in ("0", "65535")},
        )

    def test_dcqcn(self) -> None:
        self.fault("link ecn=on")
        self.incast()
        for rank in SENDERS:
            self.assertGreater(self.rise(rank, "rp_cnp_handled"), 0)
        counters = "cd /sys/class/infiniband/$FABRIC_DEV/ports/1/hw_counters; cat $@"
        values = self.shell(counters, "np_cnp_sent", "np_ecn_marked_roce_packets", ranks=(0,))
        sent, marked = map(int, values.split())
        self.assertTrue(0 < sent <= marked, values)
        fields = ("eth.dst", "ip.dsfield.dscp", "frame.len", "_ws.malformed")
        self.assertLessEqual(
            {(network.mac(x, 0), "48", "74", "") for x in SENDERS},
            self.frames("infiniband.bth.opcode == 0x81", *fields),
        )

    def test_trimming(self) -> None:
        self.fault("link rate=20Mbit,buffer=16K,trim=on 0")
        self.shell(UET, ranks=(0, 1, 2))
        self.assertGreater(self.rise(0, "rx_trims_phy"), 0)
        self.assertEqual(self.rise(0, "rx_uet_trimmed"), self.rise(0, "rx_trims_phy"))

    def test_router(self) -> None:
        self.fault("link rate=off")
        self.shell(ROUTER, "add")
        self.addCleanup(self.shell, ROUTER, "del")
        self.shell(ROCE, "1")
        self.assertEqual(self.rise(0, "rx_ecn_mark"), 0)
        self.assertGreater(self.rise(0, "np_ecn_marked_roce_packets"), 0)
        self.assertGreater(self.rise(1, "rp_cnp_handled"), 0)

    def test_pause_storm(self) -> None:
        """A sender that is paused for good still gets its data through."""
        self.fault("inject pause-storm 0")
        self.addCleanup(self.fault, "heal")
        self.fabric.wait_until(lambda: self.rise(1, "tx_pause_storm_error_events"), 60)
        self.assertGreater(self.rise(1, "tx_pause_storm_error_events"), 0)
        self.shell(ROCE, "1")

    def test_guest_settings(self) -> None:
        script = """
            await() { until "${@:2}" | grep -q "$1"; do sleep 0.05; done; }
            await 'Speed: 50Mb/s' ethtool $FABRIC_NETDEV
            dcb pfc show dev $FABRIC_NETDEV prio-pfc
            ethtool -A $FABRIC_NETDEV rx off
            ethtool -a $FABRIC_NETDEV
            ethtool -A $FABRIC_NETDEV rx on
            dcb pfc set dev $FABRIC_NETDEV prio-pfc all:off 5:on
        """
        self.fault("link rate=50Mbit,pfc=3")
        with self.subTest("rdma-uet"):
            shown = self.shell(script, ranks=(2,))
            self.assertIn("2:off 3:on 4:off", shown)
            self.assertRegex(shown, r"RX:\s+off\s+TX:\s+on")
        with self.subTest("connectx3"):
            self.shell(script.replace("50Mb", "100Mb"), ranks=(3,))
        for rank in (2, 3):
            report = self.fabric.nodes[rank].vm.monitor.get("nic0", "links")[0]
            self.assertEqual(report["lossless"], 1 << 5)
        # These two no longer follow their links, and another test needs them to obey PFC.
        self.shell("dcb pfc set dev $FABRIC_NETDEV prio-pfc all:on", ranks=(2, 3))


class Plot(unittest.TestCase):
    def test_picture_and_samples(self) -> None:
        file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "new" / "a<b>&c.svg"
        fault = faults.parse_timed("barrier1 link rate=50Mbit,ecn=on,buffer=512K 0")
        config = Config(memory=384, timeout=300, link="rate=200Mbit", plot=file, faults=(fault,))
        nodes = launch.capture(config, ["bash", "-e", "-c", ROCE, "bash", "1"])
        self.assertFalse(any(node.status for node in nodes), nodes)

        with file.with_suffix(".csv").open(encoding="utf-8") as table:
            rows = [row for row in csv.DictReader(table) if row["node"] == "0"]
        self.assertEqual([float(rows[x]["link_mbit"]) for x in (0, -1)], [200, 50])
        marks = sum(int(row["marks"]) for row in rows)
        self.assertGreater(marks, 0)
        words = set(ElementTree.parse(file).getroot().itertext())
        self.assertLessEqual({"node1", "into node0", "buffer", f"ECN marks: {marks:,}"}, words)
