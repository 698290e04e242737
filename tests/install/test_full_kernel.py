# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver on the kernel of Debian's backports, with the provider as it is."""

import unittest

from versions import assert_scenarios

from rdma_uet.build import backports, module
from rdma_uet.fabric import config, launch

# Between them, these reach the verbs, the netdev, recovery and kernel consumers.
SCENARIOS = (
    "addressing",
    "driver",
    "rdma-core/short",
    "recovery/short",
    "roce",
    "steering",
    "storage/short",
    "uet-local",
    "uet/quick",
    "verbs/short",
)
FLAP = """
ibv_asyncwatch >/tmp/events &
until grep -qs 'event FD' /tmp/events; do sleep 0.1; done
ip link set "$FABRIC_NETDEV" down && ip link set "$FABRIC_NETDEV" up
until grep -q PORT_ACTIVE /tmp/events; do sleep 0.1; done
grep -c PORT_ERR /tmp/events
"""


class Backports(unittest.TestCase):
    def setUp(self) -> None:
        self.system = backports.system()
        driver = next(module.installed(self.system).rglob("rdma_uet.ko"))
        self.options = [f"--kernel={self.system.kernel}", f"--module={driver}"]

    def test_a_lost_link_is_one_event(self) -> None:
        """Later kernels report a port's events themselves."""
        with launch.boot(config.parse([*self.options, "--timeout=300"])) as fabric:
            self.assertEqual(fabric.capture(["uname", "-r"])[0].stdout.strip(), self.system.release)
            self.assertEqual([x.stdout for x in fabric.capture(["bash", "-c", FLAP])], ["1\n"] * 2)

    def test_scenarios(self) -> None:
        assert_scenarios(self, SCENARIOS, *self.options)
