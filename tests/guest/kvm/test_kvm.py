# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher and the card under KVM. One node in loopback is the cheapest way to show both."""

import nested

# rping sleeps until each completion, so it needs the card's interrupts. uet_bw polls.
PROGRAM = """
    rping -s -V -C 3 &
    until rdma resource show cm_id | grep -q LISTEN; do kill -0 $!; sleep 0.2; done
    rping -c -V -C 3 -v -a node0
    wait $!
    uet-job -- uet_bw --check --op send,write,read -n 20
"""


class Kvm(nested.NestedTest):
    def test_roce_and_uet(self) -> None:
        self.assertIn("ping data: rdma-ping-2", self.run_on_nodes("--nodes 1", PROGRAM))
