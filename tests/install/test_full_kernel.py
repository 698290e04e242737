# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver on the kernel of Debian's backports, with the provider as it is."""

import unittest

from rdma_uet.build import backports, module
from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config

FLAP = """
ibv_asyncwatch >/tmp/events &
until grep -qs 'event FD' /tmp/events; do sleep 0.1; done
ip link set "$FABRIC_NETDEV2" down && ip link set "$FABRIC_NETDEV2" up
until grep -q PORT_ACTIVE /tmp/events; do sleep 0.1; done
grep -c PORT_ERR /tmp/events
"""
# Each command, and what it must print on the last node. Most meet a change since 6.12.
COMMANDS = {
    "fabric-pair 'rping -s -C 3 -V' 'rping -c -a node0 -C 3 -V -v'": "ping data: rdma-ping-2",
    "uet-job --hosts node1,node0 -- uet_bw --check --op send,write,read -n 16": "data checked",
    'ethtool --show-rxfh "$FABRIC_NETDEV"': r"with \d+ RX ring",
    'ethtool --show-nfc "$FABRIC_NETDEV" rx-flow-hash udp4': "L4 bytes 2 & 3",
    **dict.fromkeys(("verbs-queues", "port-statistics", "netdev-rss"), "(?m)^ok "),
    FLAP: r"\A1\n",
}


class Backports(unittest.TestCase):
    def test_rdma_works(self) -> None:
        system = backports.system()
        driver = next(module.installed(system).rglob("rdma_uet.ko"))
        with launch.boot(Config(ports=2, kernel=system.kernel, modules=(driver,))) as fabric:
            self.assertEqual(fabric.capture(["uname", "-r"])[0].stdout.strip(), system.release)
            for command, expected in COMMANDS.items():
                nodes = fabric.capture(["bash", "-c", command], timeout=300)
                with self.subTest(command):
                    self.assertEqual([node.status for node in nodes], [0, 0], nodes)
                    self.assertRegex(nodes[-1].stdout, expected)
                    self.assertNotIn("not ok", nodes[-1].stdout)
