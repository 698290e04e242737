# SPDX-License-Identifier: GPL-2.0-or-later
"""mlx4_en's filters, offloads, link and statistics. mlx4-programs.sh has its rings and TSO.

Most cases run on node 0, while node 1 puts on the wire whatever frames they ask for.
"""

# fabric short: --nic connectx3
# fabric full-b0: --nic connectx3 --cpus 2 --kernel-arg mlx4_core.log_num_mgm_entry_size=10

import os
import re
import socket
import struct
import subprocess
from functools import partial
from pathlib import Path

import card
import frames
import host
import load
from scenario import barrier, check

RANK = int(os.environ["FABRIC_RANK"])
NETDEV = os.environ["FABRIC_NETDEV"]
SIDE_CHANNEL = ("node1", 18603)
# A frame's length, and how many times to send it.
REQUEST = struct.Struct("HH")
MARKER = frames.ethernet(frames.mac(0), b"marker")
STRANGER = bytes.fromhex("020000000001")
GROUP = bytes.fromhex("01005e010203")
BROADCAST = b"\xff" * 6
UDP_PORT = 18604


def serve():
    with socket.create_server(SIDE_CHANNEL) as listener, frames.packet_socket(0) as link:
        barrier()
        with listener.accept()[0] as channel, channel.makefile("rb") as requests:
            while request := requests.read(REQUEST.size):
                length, count = REQUEST.unpack(request)
                for frame in [requests.read(length)] * count + [MARKER]:
                    link.send(frame)


def arrivals(channel, frame, count=1):
    """Have node 1 send a frame, and return how many of the test's type reached the netdev."""
    with frames.packet_socket(frames.ETH_P_TEST) as link:
        link.settimeout(card.TIMEOUT)
        channel.sendall(REQUEST.pack(len(frame), count) + frame)
        return list(iter(partial(link.recv, 1 << 14), MARKER)).count(frame)


def with_wire(case):
    if RANK:
        serve()
        return
    barrier()
    with socket.create_connection(SIDE_CHANNEL) as channel:
        case(partial(arrivals, channel))


def expect_filter(send, destination, passes):
    """The driver changes its filters from a work queue."""
    frame = frames.ethernet(destination)
    card.eventually(lambda: send(frame) == passes, f"{destination.hex()} to pass {passes} times")


def ip_link(*settings):
    card.run("ip", "link", "set", NETDEV, *settings)


def statistics():
    text = card.run("ethtool", "-S", NETDEV)
    return {name: int(value) for name, value in re.findall(r"(\w+): (\d+)", text)}


def expect_growth(before, name, least, most=float("inf")):
    """The driver asks the card four times a second."""

    def growth():
        return statistics()[name] - before[name]

    card.eventually(lambda: growth() >= least, lambda: f"{name} grew by {growth()}")
    assert growth() <= most, (name, growth())


def promiscuous(send):
    expect_filter(send, STRANGER, 0)
    ip_link("promisc", "on")
    for destination in (STRANGER, GROUP, frames.mac(0), BROADCAST):
        expect_filter(send, destination, 1)
    ip_link("promisc", "off")
    expect_filter(send, STRANGER, 0)
    expect_filter(send, BROADCAST, 1)


def multicast(send):
    expect_filter(send, GROUP, 0)
    for verb, passes in (("add", 1), ("delete", 0)):
        card.run("ip", "maddress", verb, GROUP.hex(":"), "dev", NETDEV)
        expect_filter(send, GROUP, passes)
    for state, passes in (("on", 1), ("off", 0)):
        ip_link("allmulticast", state)
        expect_filter(send, GROUP, passes)
        expect_filter(send, STRANGER, 0)


def second_address(send):
    for verb, passes in (("add", 1), ("delete", 0)):
        card.run("bridge", "fdb", verb, STRANGER.hex(":"), "dev", NETDEV)
        expect_filter(send, STRANGER, passes)


def receive_checksums(send):
    """The card vouches for a right checksum, and leaves a wrong one to the kernel."""
    before = statistics()
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("", UDP_PORT))
        receiver.settimeout(card.TIMEOUT)
        send(frames.udp(1, UDP_PORT, b"wrong." * 20, damage=1))
        send(frames.udp(1, UDP_PORT, b"right." * 20), 50)
        assert [receiver.recv(200) for _ in range(50)] == [b"right." * 20] * 50
    assert re.search(r"UdpInCsumErrors +1 ", card.run("nstat", "-asz"))
    expect_growth(before, "rx_csum_good", 50)


def received_statistics(send):
    """The side channel and the kernels add a few frames of their own."""
    before, count, size = statistics(), 200, 1000
    for destination in (BROADCAST, GROUP):
        send(frames.ethernet(destination, bytes(size - 14)), count)
    expect_growth(before, "rx_broadcast_packets", count, count + 20)
    expect_growth(before, "rx_packets_phy", count, 2 * count + 50)
    expect_growth(before, "rx_bytes_phy", count * size, (2 * count + 20) * size)
    expect_growth(before, "rx_packets", count, count + 50)
    expect_growth(before, "rx_errors", 0, 0)


def sent_statistics():
    before, count, size = statistics(), 200, 1000
    with frames.packet_socket(0) as link:
        for destination in (BROADCAST, GROUP) * count:
            link.send(frames.ethernet(destination, bytes(size - 14)))
    expect_growth(before, "tx_broadcast_packets", count, count + 20)
    expect_growth(before, "tx_multicast_packets", count, count + 20)
    expect_growth(before, "tx_packets_phy", 2 * count, 2 * count + 50)
    expect_growth(before, "tx_bytes_phy", 2 * count * size, (2 * count + 20) * size)


def reach(address, *options):
    card.run("ping", "-c", "1", "-w", "30", *options, address)


def mtu(size):
    ip_link("mtu", str(size))
    barrier()
    reach(load.PEER, "-M", "do", "-s", str(size - 28))
    barrier()


def offloads():
    """Node 0 sends a file with the card's help, and node 1's kernel checks the checksums."""
    before = statistics()
    card.run("ethtool", "-K", NETDEV, "rx", "off" if RANK else "on")
    load.netdev_works()
    card.run("ethtool", "-K", NETDEV, "rx", "on")
    assert re.search(r"TcpInCsumErrors +0 ", card.run("nstat", "-asz"))
    if not RANK:
        expect_growth(before, "tso_packets", 1)
        expect_growth(before, "tx_chksum_offload", 1)


def vlan(offloading_rank):
    """One card inserts and strips the tags, and the other node's kernel judges them."""
    state = "on" if offloading_rank == RANK else "off"
    card.run("ethtool", "-K", NETDEV, "rxvlan", state, "txvlan", state)
    card.run("ip", "link", "add", "vlan7", "link", NETDEV, "up", "type", "vlan", "id", "7")
    try:
        card.run("ip", "address", "add", f"10.77.7.{RANK + 1}/24", "dev", "vlan7")
        barrier()
        reach(f"10.77.7.{2 - RANK}", "-M", "do", "-s", "8972")
        load.netdev_works("10.77.7.1")
    finally:
        barrier()
        card.run("ip", "link", "delete", "vlan7")
        card.run("ethtool", "-K", NETDEV, "rxvlan", "on", "txvlan", "on")


def self_test():
    results = subprocess.getoutput(f"ethtool -t {NETDEV} offline")
    assert "result is PASS" in results, results
    assert re.findall(r"Test\s+(-?\d+)", results) == ["0"] * 5, results


def link_change():
    """Both drivers hear of it, and so does a verbs program."""
    carrier = Path("/sys/class/net", NETDEV, "carrier")
    with card.running("ibv_asyncwatch", stdout=subprocess.PIPE) as watch:
        assert "event FD" in watch.stdout.readline()
        for up, event in ((False, "PORT_ERR"), (True, "PORT_ACTIVE")):
            host.qmp("set_link", name="nic0", up=up)
            card.eventually(lambda up=up: int(carrier.read_text()) == up, "the carrier")
            assert any(event in line for line in watch.stdout)
            detected = "Link detected: yes" in card.run("ethtool", NETDEV)
            assert detected == up


def then_traffic(case):
    try:
        if not RANK:
            case()
    finally:
        barrier()
    reach(load.PEER)
    card.await_port()
    load.roce_works()


log = card.Log()
for function in (promiscuous, multicast, second_address, receive_checksums, received_statistics):
    check(function.__name__.replace("_", "-"), partial(with_wire, function))
check("sent-statistics", partial(then_traffic, sent_statistics))
check("mtu/1500", partial(mtu, 1500))
check("offloads", offloads)
check("mtu/9000", partial(mtu, 9000))
for rank in range(2):
    check(f"vlan/offload-on-node{rank}", partial(vlan, rank))
check("self-test", partial(then_traffic, self_test))
check("link-change", partial(then_traffic, link_change))
check("clean-dmesg", log.expect_clean)
