# SPDX-License-Identifier: GPL-2.0-or-later
"""Pulling a port's cable, with QMP's set_link, shows in the netdev and in verbs."""

import unittest

from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config

# The program asks the host for each change with a line of output.
PROGRAM = """
    await() { until "$@" | grep -q "$wanted"; do sleep 0.05; done; echo "saw $wanted"; }
    ports=/sys/class/infiniband/$FABRIC_DEV/ports
    ibv_asyncwatch >/tmp/events &
    wanted='async event FD' await cat /tmp/events

    echo link down
    wanted='PORT_ERR.*port 2' await cat /tmp/events
    wanted='detected: no' await ethtool $FABRIC_NETDEV2
    echo states $(cat $ports/{1,2}/state)

    echo link up
    wanted='PORT_ACTIVE.*port 2' await cat /tmp/events
    wanted='detected: yes' await ethtool $FABRIC_NETDEV2
    echo states $(cat $ports/{1,2}/state)
    kill $!
"""


class Link(unittest.TestCase):
    def test_down_and_up(self) -> None:
        lines = []

        def on_line(_rank: int, _stream: str, data: bytes) -> None:
            lines.append(data.decode())
            if data.startswith(b"link "):
                fabric.qmp(0, "set_link", name="wire1", up=data == b"link up")

        with launch.boot(Config(nics=("rdma-uet",), ports=2, timeout=120), on_line) as fabric:
            (status,) = fabric.run(["bash", "-e", "-c", PROGRAM])
        self.assertEqual(status, 0, lines)
        self.assertEqual(
            [line for line in lines if line.startswith("states")],
            ["states 4: ACTIVE 1: DOWN", "states 4: ACTIVE 4: ACTIVE"],
        )
