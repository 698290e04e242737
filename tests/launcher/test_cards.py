# SPDX-License-Identifier: GPL-2.0-or-later
"""Several cards in each node."""

import json

from commands import CommandTest
from rdma_uet.fabric import config, faults, launch
from rdma_uet.fabric.injector import Injector

DESCRIBE = """
    for n in '' 2 3 4; do
        dev=FABRIC_DEV$n port=FABRIC_PORT$n
        echo "$(basename "$(readlink "/sys/class/infiniband/${!dev}/device")") ${!port}"
    done
"""
REACHABLE = 'for n in "" -2 -3 -4; do ping -qc1 -W3 node1$n >/dev/null && echo "node1$n"; done; :'


class Cards(CommandTest):
    def test_each_card_has_its_own_function_and_networks(self) -> None:
        options = ["--nic=rdma-uet,connectx3", "--cards=2", "--ports=2", "--timeout=120"]
        with launch.boot(config.parse([*options, f"--artifacts={self.folder}"])) as fabric:
            for node in fabric.capture(["bash", "-ec", DESCRIBE]):
                expected = [f"0000:0{card}:00.0 {port}" for card in (1, 2) for port in (1, 2)]
                self.assertEqual(node.stdout.splitlines(), expected)

            pair = ("rping -s -V -C 3", "rping -c -V -C 3 -a node0-4")
            self.assertEqual(fabric.run(["fabric-pair", *pair]), [0, 0])

            Injector(fabric).apply(faults.parse(["partition", "0", "port=3"]))
            (node,) = fabric.capture(["bash", "-c", REACHABLE], ranks=[0])
            self.assertEqual(node.stdout.split(), ["node1", "node1-2", "node1-4"])
            self.assertEqual(fabric.run(["false"]), [1, 1])

        first, second = (
            json.loads((self.folder / "node0" / name).read_text())["fault-counts"]
            for name in ("card.json", "card-2.json")
        )
        self.assertFalse(first)
        self.assertTrue(second)
        self.assertTrue((self.folder / "node1/node1-4.pcap").exists())
