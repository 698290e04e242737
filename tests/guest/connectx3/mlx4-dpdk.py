# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's dpdk-testpmd on node 0 sends node 1's frames back, over four RSS queues."""

# fabric full: --nic connectx3 --cpus 2 --mtu 1500 --packages dpdk-dev

import os
import re
import subprocess

import card
import frames
from scenario import barrier, check

QUEUES = 4
BURSTS = 200
# Fewer than one of testpmd's rings holds, so that it never has a reason to drop.
BURST = 50
UDP_PORT = 18605
TESTPMD = (
    *("stdbuf", "-oL", "dpdk-testpmd", "-l", "0-1", "-a", card.FUNCTION.name, "--"),
    *(f"--rxq={QUEUES}", f"--txq={QUEUES}", "--rss-udp", "--forward-mode=macswap"),
    "--total-num-mbufs=8192",
)


def forward():
    card.run("sysctl", "vm.nr_hugepages=96")
    card.run("mkdir", "-p", "/dev/hugepages")
    card.run("mount", "-t", "hugetlbfs", "none", "/dev/hugepages")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with card.running(*TESTPMD, **pipes) as testpmd:
        started = any("Press enter to exit" in line for line in testpmd.stdout)
        barrier()
        barrier()
        assert started
        report = testpmd.communicate("\n", card.TIMEOUT)[0]
    print(report)
    assert testpmd.returncode == 0
    streams = re.findall(r"Queue= *\d+ -+\s+RX-packets: (\d+) +TX-packets: (\d+)", report)
    assert len(streams) == QUEUES
    for received, sent in streams:
        assert int(sent) == int(received) > BURSTS * BURST / QUEUES / 2
    assert set(re.findall(r"[RT]X-dropped: (\d+)", report)) == {"0"}


def send_bursts(link):
    for burst in range(BURSTS):
        numbers = range(burst * BURST, (burst + 1) * BURST)
        sent = [frames.udp(1024 + n, UDP_PORT, os.urandom(20 + n % 700 * 2)) for n in numbers]
        for frame in sent:
            link.send(frame)
        back = [link.recv(2000) for _ in sent]
        assert sorted(back) == sorted(x[6:12] + x[:6] + x[12:] for x in sent)


def generate():
    with frames.packet_socket(frames.ETH_P_IP) as link:
        link.settimeout(card.TIMEOUT)
        barrier()
        try:
            send_bursts(link)
        finally:
            barrier()


check("testpmd", generate if int(os.environ["FABRIC_RANK"]) else forward)
