# SPDX-License-Identifier: GPL-2.0-or-later
"""What must still work while the card is busy. Any warning from a kernel fails the run.

RDMA_UET_LOAD_SECONDS sets how long the two writers go on.
"""

import os
import tempfile
import unittest
from pathlib import Path

from lib.monitor import Monitor

from rdma_uet.fabric import launch, network
from rdma_uet.fabric.config import Config

SECONDS = int(os.environ.get("RDMA_UET_LOAD_SECONDS", "4"))

# Node 0 serves a writer on each node. Node 1's lines of output make the host query QMP.
TWO_WRITERS = f"""
    stream="ib_write_bw -F -D {SECONDS}"
    if ((FABRIC_RANK == 0)); then
        $stream -p 18600 & $stream -p 18601 &
        until (($(ss -Hltn | wc -l) == 2)); do sleep 0.1; done
    fi
    fabric-barrier
    $stream -p 1860$FABRIC_RANK node0 &
    jobs=$(jobs -p)
    while ((FABRIC_RANK)) && [[ -d /proc/$! ]]; do echo query; sleep 1; done
    for job in $jobs; do wait $job; done
"""

# The card is taken from node 1 twice, each time in the middle of a stream.
REMOVAL = """
    driver=/sys/bus/pci/drivers/rdma_uet
    device=$(readlink -f /sys/class/infiniband/*/device)
    function=${device##*/}
    sent() { ethtool -S $FABRIC_NETDEV | awk '/ tx_roce_packets:/ { print $2 }'; }
    unbind() { echo $function >$driver/unbind; }
    bind() { echo $function >$driver/bind; }
    unplug() { echo device_del; while [[ -e $device ]]; do sleep 0.05; done; }
    plug() { echo device_add; until [[ -e $driver/$function ]]; do sleep 0.05; done; }

    for steps in 'unbind bind' 'unplug plug'; do
        set -- $steps
        stream='exec ib_write_bw -F -D 60'
        if ((FABRIC_RANK == 0)); then
            bash -c "$stream" &
            until [[ $(ss -Hltn) ]]; do sleep 0.05; done
            fabric-barrier
        else
            before=$(sent)
            fabric-barrier
            bash -c "$stream node0" &
            until (($(sent) > before + 1000)); do sleep 0.05; done
            began=$EPOCHREALTIME
            $1
            echo "$1 took $(((${EPOCHREALTIME/./} - ${began/./}) / 1000)) ms"
            [[ ! $(ls /sys/class/infiniband) ]]
        fi
        fabric-barrier
        kill -KILL $! || true
        wait
        if ((FABRIC_RANK == 1)); then
            $2
            fabric-link-up
            . /run/fabric/environment
        fi
        fabric-barrier
        fabric-pair 'rping -s -V -C 3' 'rping -c -V -C 3 -a node0'
        echo "works after $2"
    done
"""


class Load(unittest.TestCase):
    def run_watched(self, program, requests):
        """Run a program on two nodes. Some lines of node 1 ask for a call with the monitor."""
        monitor = Monitor(Path(self.enterContext(tempfile.TemporaryDirectory())))
        lines = []

        def on_line(rank, _stream, data):
            lines.append(f"[{rank}] {data.decode()}")
            if rank == 1 and data.decode() in requests:
                requests[data.decode()](monitor)

        fabric = Config(qemu_args=monitor.qemu_args, timeout=SECONDS + 240)
        statuses = launch.run(fabric, ["bash", "-e", "-c", program], on_line)
        self.assertEqual(statuses, [0, 0], "\n".join(lines))
        return lines

    def test_two_writers(self):
        answers = []
        lines = self.run_watched(
            TWO_WRITERS, {"query": lambda monitor: answers.append(monitor.run(0, "query-status"))}
        )
        self.assertEqual({answer["status"] for answer in answers}, {"running"})
        self.assertEqual(sum(line[4:].startswith(" 65536 ") for line in lines), 4)

    def test_removal(self):
        card = {"driver": "rdma-uet", "bus": "slot0", "netdev": "wire0", "mac": network.mac(1, 0)}
        lines = self.run_watched(
            REMOVAL,
            {
                "device_del": lambda monitor: monitor.run(1, "device_del", id="nic0"),
                "device_add": lambda monitor: monitor.run(1, "device_add", id="new", **card),
            },
        )
        print(*(line for line in lines if " took " in line), sep="\n")
        self.assertIn("[1] works after plug", lines)
