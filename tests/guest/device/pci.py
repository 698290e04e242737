# SPDX-License-Identifier: GPL-2.0-or-later
"""The card as a PCI function: failed queues, lost interrupts, AER, INTx, namespaces and hot-add.

Each event happens to node 0. Node 1 is its peer, and has nothing to do in most cases.
"""

# fabric: --qemu-arg=-device --qemu-arg=pcie-root-port,id=spare,chassis=9

import os
import subprocess
from functools import partial
from pathlib import Path

import card
import host
import netdev_faults
from load import loopback_rping
from scenario import barrier, check

VICTIM = os.environ["FABRIC_RANK"] == "0"
PEER = "node1" if VICTIM else "node0"
# AER's report of an error takes several lines.
AER_REPORT = r"PCIe Bus Error|error status/mask|\[ ?\d+\] |TLP Header|AER: |PCIe error"


def pair(server, client):
    limit = f"timeout {card.TIMEOUT}"
    card.run("fabric-pair", f"{limit} {server}", f"{limit} {client}")


def rping():
    """Both sides sleep on CQ events."""
    pair("rping -s -V -C 3 -S 9000", "rping -c -V -C 3 -S 9000 -a node0")


def alone(case):
    try:
        if VICTIM:
            case()
    finally:
        barrier()


def then_rping(case):
    try:
        alone(case)
    finally:
        rping()


def read_counters(folder):
    return {path.name: int(path.read_text()) for path in (card.port() / folder).iterdir()}


def traffic_counters():
    """The port counters count RoCE and UET in words of four bytes, and no traffic of the netdev."""
    rping()
    card.run("uet-job", "--", "uet_bw", "--op", "write", "-n", "4")
    netdev_faults.await_ping(PEER)

    def agree():
        own, standard = read_counters("hw_counters"), read_counters("counters")
        wanted = {}
        for way, word in (("tx", "xmit"), ("rx", "rcv")):
            assert own[f"{way}_roce_packets"] and own[f"{way}_uet_packets"]
            packets = own[f"{way}_roce_packets"] + own[f"{way}_uet_packets"]
            assert packets < own[f"{way}_packets"]
            wanted[f"port_{word}_data"] = (own[f"{way}_roce_bytes"] + own[f"{way}_uet_bytes"]) // 4
            wanted[f"port_{word}_packets"] = wanted[f"unicast_{word}_packets"] = packets
        return standard == dict.fromkeys(standard, 0) | wanted

    card.eventually(agree, lambda: f"{read_counters('counters')}, {read_counters('hw_counters')}")
    barrier()


def pull_cable():
    for up, state in ((False, "DOWN"), (True, "ACTIVE")):
        host.qmp("set_link", name="nic0", up=up)
        card.eventually(lambda wanted=state: wanted in (card.port() / "state").read_text(), state)


def error_counters():
    if VICTIM:
        host.inject("corrupt:dir=rx:proto=roce:opcode=read-response:count=2")
    rping()
    if VICTIM:
        host.heal()
        pull_cable()
        counters = read_counters("counters")
        assert (counters["port_rcv_errors"], counters["link_downed"]) == (2, 1), counters


def transfer_with_faults():
    """TCP's data is whole although queues fail on both nodes, while they are full."""
    faults = ("qp-error:every=40", "cq-overrun:every=55", "lose-interrupt:every=7")
    host.inject("+".join(f"{fault}:count=2" for fault in faults))
    pair("busybox nc -l -p 5000 -e cat /usr/bin/bash", "cmp /usr/bin/bash - </dev/tcp/node0/5000")
    assert host.heal()
    netdev_faults.await_ping(PEER)
    barrier()


def inject_error(name):
    answer = host.qmp(
        "human-monitor-command", **{"command-line": f"pcie_aer_inject_error nic0 {name}"}
    )
    assert answer.startswith("OK"), answer


def correctable_error():
    """A correctable error is counted, and disturbs nothing."""
    log, before = card.Log(), card.objects()
    inject_error("BAD_TLP")
    card.eventually(
        lambda: "BadTLP 1" in (card.FUNCTION / "aer_dev_correctable").read_text(), "the count"
    )
    assert card.objects() == before
    assert not log.count("restarted as")


def uncorrectable_error(name):
    log, before = card.Log(), card.objects()
    with card.ready("await-reset") as waiter:
        inject_error(name)
        card.expect_success(waiter)
    log.expect("device recovery successful")
    assert log.count("PCIe error; the device is stopped") == log.count("restarted as") == 1
    log.expect_clean(AER_REPORT)
    card.await_port()
    card.expect_objects(before)


def rebind(msi):
    card.unbind()
    (card.FUNCTION / "msi_bus").write_text(str(int(msi)))
    card.bind()
    card.configure()
    assert (card.FUNCTION / "msi_irqs").exists() == msi


def without_msix():
    """Completions, asynchronous events and a fatal error all arrive, and need no health poll."""
    log = card.Log()
    try:
        alone(partial(rebind, msi=False))
        rping()
        if VICTIM:
            pull_cable()
            netdev_faults.await_ping()
            host.inject("fatal")
            log.expect("restarted as")
            card.await_port()
            log.expect_clean("fatal error")
            netdev_faults.lost_completion()
        barrier()
        rping()
    finally:
        alone(partial(rebind, msi=True))


def stays_in_namespace():
    name, netdev = os.environ["FABRIC_DEV"], os.environ["FABRIC_NETDEV"]
    inside = ("ip", "netns", "exec", "pod")
    card.run("rdma", "dev", "set", name, "name", "chosen")
    card.run("rdma", "dev", "set", "chosen", "netns", "pod")
    card.run("ip", "link", "set", netdev, "netns", "pod")
    card.run(*inside, "ip", "address", "add", "10.77.9.1/24", "dev", netdev)
    for link in ("lo", netdev):
        card.run(*inside, "ip", "link", "set", link, "up")

    for cause in (card.reset, partial(host.inject, "fatal")):
        log = card.Log()
        cause()
        log.expect("restarted as chosen")
        assert not card.run("rdma", "dev")
        card.eventually(lambda: "10.77.9.1" in card.run(*inside, "ibv_devinfo", "-v"), "the GID")
    loopback_rping("10.77.9.1", *inside)

    # A card that is down does not keep its namespace alive, and comes back without it.
    card.set_parameter("max_recoveries", 0)
    host.inject("fatal")
    log.expect("giving up")
    card.run("ip", "netns", "delete", "pod")
    card.eventually(Path("/sys/class/net", netdev).exists, "the namespace to end")
    card.reset()
    card.run("rdma", "dev", "set", "chosen", "name", name)


def namespace():
    card.run("rdma", "system", "set", "netns", "exclusive")
    card.run("ip", "netns", "add", "pod")
    try:
        stays_in_namespace()
    finally:
        subprocess.run(["ip", "netns", "delete", "pod"], check=False, stderr=subprocess.DEVNULL)
        card.set_parameter("max_recoveries", 5)
        card.configure()


def hot_add():
    """The port was empty at boot, so its window is too small for the whole doorbell BAR."""
    known = set(card.VERBS.iterdir())
    host.qmp("device_add", driver="rdma-uet", id="added", bus="spare", mac="52:54:00:00:00:0a")
    card.eventually(lambda: set(card.VERBS.iterdir()) - known, "the new device")
    (device,) = set(card.VERBS.iterdir()) - known
    (netdev,) = (device / "device/net").iterdir()
    card.run("ip", "address", "add", "10.77.8.1/24", "dev", netdev.name)
    # A port that has no back end only loops back.
    card.run("ip", "link", "set", netdev.name, "up")
    devinfo = ("ibv_devinfo", "-v", "-d", device.name)
    card.eventually(lambda: "10.77.8.1" in card.run(*devinfo), "the GID")
    loopback_rping("10.77.8.1")


# The cases count messages that the kernel would otherwise limit.
Path("/proc/sys/net/core/message_cost").write_text("0")
check("counters/traffic", traffic_counters)
check("counters/errors", error_counters)
for case_name, function in netdev_faults.CASES.items():
    check(f"netdev/{case_name}", partial(alone, function))
check("netdev/under-load", transfer_with_faults)
check("aer/correctable", partial(then_rping, correctable_error))
check("aer/non-fatal", partial(then_rping, partial(uncorrectable_error, "POISON_TLP")))
check("aer/fatal", partial(then_rping, partial(uncorrectable_error, "MALF_TLP")))
check("intx", without_msix)
check("namespace", partial(then_rping, namespace))
check("hot-add", partial(alone, hot_add))
