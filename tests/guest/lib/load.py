# SPDX-License-Identifier: GPL-2.0-or-later
"""Traffic between two nodes, for Python scenarios. Node 1 is the one that loses its card."""

import contextlib
import os
import subprocess
from pathlib import Path

import card

VICTIM = os.environ["FABRIC_RANK"] == "1"
PEER = "node0" if VICTIM else "node1"


def pair(server, client):
    card.run("fabric-pair", f"timeout {card.TIMEOUT} {server}", f"timeout {card.TIMEOUT} {client}")


def roce_works():
    pair("rping -s -V -C 3 -S 9000", "rping -c -V -C 3 -S 9000 -a node0")


def packets(direction):
    if card.IS_CONNECTX3:
        word = "xmit" if direction == "tx" else "rcv"
        return int((card.port() / f"counters/port_{word}_packets").read_text())
    return int((card.port() / f"hw_counters/{direction}_roce_packets").read_text())


@contextlib.contextmanager
def stream():
    """ib_write_bw in both directions."""
    command = ["ib_write_bw", "-F", "-b", "-D", "3600", *([PEER] if VICTIM else [])]
    sent, received = packets("tx"), packets("rx")
    if VICTIM:
        card.run("fabric-barrier")
    with card.running(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        if VICTIM:
            card.eventually(
                lambda: min(packets("tx") - sent, packets("rx") - received) > 500, "load"
            )
        else:
            card.eventually(lambda: " 0A " in listening_sockets(), "the server")
            card.run("fabric-barrier")
        yield process


def listening_sockets():
    return Path("/proc/net/tcp").read_text() + Path("/proc/net/tcp6").read_text()


def netdev_works(server="node0"):
    pair(
        "busybox nc -l -p 5000 -e cat /usr/bin/bash",
        f"cmp /usr/bin/bash - </dev/tcp/{server}/5000",
    )


def loopback_rping(address, *prefix):
    options = ("-V", "-C", "3", "-a", address)
    with card.running(*prefix, "rping", "-s", *options) as server:
        listing = (*prefix, "rdma", "resource", "show", "cm_id")
        card.eventually(lambda: "LISTEN" in card.run(*listing), "the server")
        card.run(*prefix, "timeout", str(card.TIMEOUT), "rping", "-c", *options)
        card.expect_success(server)
