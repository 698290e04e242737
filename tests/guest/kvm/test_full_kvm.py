# SPDX-License-Identifier: GPL-2.0-or-later
"""Both cards under KVM, between two nodes that have two vCPUs each, and through migrations."""

import nested

# Each side of a transfer runs once on each vCPU. With -e the pingpong waits for interrupts.
ROCE = """
    test "$(nproc)" = 2
    for cpu in 0 1; do
        pair() { taskset -c $cpu fabric-pair "$1" "$1 $2"; }
        taskset -c $cpu fabric-pair 'rping -s -V -C 3' 'rping -c -V -C 3 -v -a node0'
        pair "ibv_rc_pingpong -g $FABRIC_GID -c -e -n 100" node0
    done
    pair 'ib_write_bw -F -n 500' node0
"""
UET = "uet-job -- uet_bw --check --op send,write,read -n 100"
SHARE = """
    echo "from $FABRIC_RANK" >"file$FABRIC_RANK"
    fabric-barrier
    cat "file$((1 - FABRIC_RANK))"
"""


class Kvm(nested.NestedTest):
    cpus = 2

    def test_rdma_uet(self) -> None:
        output = self.run_on_nodes("--cpus 2 --share /srv", ROCE + SHARE + UET)
        self.assertEqual(output.count("[1] ping data: rdma-ping-2"), 2, output)
        self.assertIn("[0] from 1\n", output)

    def test_connectx3(self) -> None:
        output = self.run_on_nodes("--cpus 2 --nic connectx3", ROCE)
        self.assertEqual(output.count("[1] ping data: rdma-ping-2"), 2, output)

    def test_rdma_uet_migrates(self) -> None:
        self.migrate("rdma-uet")

    def test_connectx3_migrates(self) -> None:
        self.migrate("connectx3")

    def migrate(self, card: str) -> None:
        modules = "PYTHONPATH=usr/lib/rdma-uet/scripts:tests/guest/migration"
        output = self.run_on_host("env", modules, "python3", "tests/guest/kvm/migrate.py", card)
        self.assertEqual(output.count("] ok checked-traffic/transfer"), 2, output)
        self.assertEqual(output.count("migrated, KVM enabled: True"), 3, output)
