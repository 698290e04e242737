# SPDX-License-Identifier: GPL-2.0-or-later
"""Node 1 loses its connectx3 in every way, each time under ib_write_bw, and then uses it again.

With the IOMMU, DMA to memory that the driver has let go is an error in the kernel's log.
Fault rules and reports come first, since they go by the numbers that the driver chose.
"""

# fabric full: --nic connectx3 --iommu --qemu-arg=-device --qemu-arg=pcie-root-port,id=spare

import json
import os
import subprocess
from functools import partial

import card
import host
from load import VICTIM, loopback_rping, netdev_works, pair, roce_works, stream
from scenario import barrier, check

# mlx4_en says these as warnings.
NEW_PORT = r"Port 1: (Using \d+ [RT]X rings|Initializing port)$"
# What the drivers say when their card has failed, and as they take it down without its help.
FAILURE = (
    r"Internal error detected|buf\[..\]|device (is going to be|was) reset|handle_catas_error"
    r"|failed: fw status = 0x1$|Fail to set mac"
)


def report(name):
    return host.properties(name)[name]


def works():
    roce_works()
    netdev_works()


def iommu():
    log = card.Log()
    assert (card.FUNCTION / "iommu_group/type").read_text() == "DMA\n"
    works()
    log.expect_clean()
    assert report("errors") == []


def qps_by_number():
    with card.running("ibv_rc_pingpong", "-g", "0", "-p", "18700", stdout=subprocess.DEVNULL):
        card.eventually(lambda: "type RC" in card.run("rdma", "resource", "show", "qp"), "a QP")
        listed = json.loads(card.run("rdma", "-j", "resource", "show", "qp"))
        wanted = [qp["lqpn"] for qp in listed if qp["type"] == "RC"]
        card.eventually(
            lambda: [qp["handle"] for qp in report("qps") if qp["type"] == "RC"] == wanted,
            lambda: f"{wanted} is not in {report('qps')}",
        )


def failed_command(name, complaint):
    host.inject(f"fail-command:command={name}:count=1")
    command = ["ibv_rc_pingpong", "-g", "0", "-p", "18700"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    assert host.heal()
    assert complaint in done.stderr, done.stderr


def loss():
    host.inject("drop:proto=roce:rate=1%")
    pair("rping -s -V -C 50 -S 65000", "rping -c -V -C 50 -S 65000 -a node0")
    barrier()
    assert host.heal() or VICTIM


def nothing_left():
    def counts():
        objects = report("usage")["objects"]
        return [objects[kind] for kind in ("qps", "cqs", "mrs", "srqs")]

    before = counts()
    roce_works()
    srq = f"ibv_srq_pingpong -n 4 -g {os.environ['FABRIC_GID']}"
    pair(srq, f"{srq} node0")
    card.eventually(lambda: counts() == before, lambda: f"{counts()} is not {before}")


def fatal_error():
    """The driver finds it by polling, resets the card and registers its devices anew."""
    log = card.Log()
    host.inject("fatal")
    log.expect("Internal error detected")
    log.expect("mlx4_restart_one was ended, ret=0")


def unbind():
    card.unbind()
    assert not any(card.VERBS.iterdir())
    card.bind()


def unplug():
    properties = card.unplug()
    assert not any(card.VERBS.iterdir())
    card.plug(properties)


def under_load(event, complaints=NEW_PORT):
    log = card.Log()
    try:
        with stream():
            try:
                if VICTIM:
                    event()
            finally:
                barrier()
    finally:
        card.configure()
        barrier()
        works()
    log.expect_clean(complaints)


def reload():
    card.run("rmmod", "mlx4_ib", "mlx4_en", "mlx4_core")


def rebind(msi):
    card.unbind()
    (card.FUNCTION / "msi_bus").write_text(str(int(msi)))
    card.bind()
    assert (card.FUNCTION / "msi_irqs").exists() == msi


def when_idle(event):
    log = card.Log()
    try:
        if VICTIM:
            event()
            card.configure()
    finally:
        barrier()
    works()
    log.expect_clean(NEW_PORT)


def hot_add():
    """The root port was empty at boot."""
    known = set(card.VERBS.iterdir())
    host.qmp("device_add", driver="connectx3", id="added", bus="spare", mac="52:54:00:00:00:0a")
    card.eventually(lambda: set(card.VERBS.iterdir()) - known, "the new device")
    (device,) = set(card.VERBS.iterdir()) - known
    card.eventually(lambda: any((device / "device/net").iterdir()), "its netdev")
    (netdev,) = (device / "device/net").iterdir()
    card.run("ip", "address", "add", "10.77.8.1/24", "dev", netdev.name)
    # A port that has no back end only loops back.
    card.run("ip", "link", "set", netdev.name, "up")
    devinfo = ("ibv_devinfo", "-v", "-d", device.name)
    card.eventually(lambda: "10.77.8.1" in card.run(*devinfo), "the GID")
    loopback_rping("10.77.8.1")


check("iommu", iommu)
check("reports/qps-by-number", qps_by_number)
check("reports/nothing-left", nothing_left)
check("faults/SW2HW_CQ", partial(failed_command, "SW2HW_CQ", "Couldn't create CQ"))
check("faults/RST2INIT_QP", partial(failed_command, "RST2INIT_QP", "Failed to modify QP to INIT"))
check("faults/loss", loss)
check("under-load/fatal-error", partial(under_load, fatal_error, f"{NEW_PORT}|{FAILURE}"))
check("under-load/unbind", partial(under_load, unbind))
check("under-load/unplug", partial(under_load, unplug))
check("reload", partial(when_idle, reload))
check("intx", partial(when_idle, partial(rebind, msi=False)))
check("msi-x-again", partial(when_idle, partial(rebind, msi=True)))
check("hot-add", hot_add)
