# SPDX-License-Identifier: GPL-2.0-or-later
"""Cases for one node: what the driver does about resets that are not routine."""

import contextlib
import os
import subprocess
from pathlib import Path

import card
import host

_NVMET = Path("/sys/kernel/config/nvmet")
_SUBSYSTEM = "nqn.2014-08.org.example:recovery"
_DISK = Path("/dev/nvme0n1")


def _works():
    card.await_port()
    with card.ready("every-object"):
        pass


def _fail_and_restart(rules="fatal"):
    log = card.Log()
    host.inject(rules)
    log.expect("restarted as")
    card.await_port()
    return log


def every_object():
    """ib_core takes down a process that has one of each kind, and is using them."""
    before = card.objects()
    with card.ready("every-object") as program:
        log = _fail_and_restart()
        card.expect_success(program)
    card.expect_objects(before)
    log.expect_clean("fatal error")


def settings():
    """The name that a user gave, and the netdev's configuration."""
    name, netdev = os.environ["FABRIC_DEV"], os.environ["FABRIC_NETDEV"]
    card.run("rdma", "dev", "set", name, "name", "chosen")
    card.run("ip", "link", "set", netdev, "promisc", "on", "mtu", "5000")
    os.environ["FABRIC_DEV"] = "chosen"

    def ports():
        states = host.properties("port-states")["port-states"]
        return [[x[key] for key in ("mtu", "enabled", "promiscuous")] for x in states]

    before = ports()
    _fail_and_restart()
    assert ports() == before
    card.run("rdma", "dev", "set", "chosen", "name", name)
    card.run("ip", "link", "set", netdev, "promisc", "off")
    card.configure()


def lost_interrupt():
    """The next command finds the fault."""
    log = card.Log()
    host.inject("lose-interrupt:vector=0:nth=1+fatal")
    with contextlib.suppress(OSError):
        card.objects()
    log.expect("fatal error")
    log.expect("restarted as")
    assert host.heal()
    _works()


def giving_up():
    """A restart that fails is repeated, but not for ever. A reset starts afresh."""
    log = card.Log()
    card.set_parameter("max_recoveries", 2)
    card.reset()
    host.inject("fatal+fail-command:command=CREATE_EQ")
    log.expect("giving up after 2 restarts")
    assert log.count("restart failed") == 2
    assert not any(card.VERBS.iterdir())
    assert (card.FUNCTION / "net" / os.environ["FABRIC_NETDEV"] / "carrier").read_text() == "0\n"

    host.heal()
    card.set_parameter("max_recoveries", 1000)
    card.reset()
    _works()


def _serve_nvme():
    card.run("modprobe", "nvmet-rdma", "use_srq=1")
    card.run("modprobe", "--all", "nvme-rdma", "brd")
    card.run("mount", "-t", "configfs", "none", "/sys/kernel/config")
    subsystem, port = _NVMET / "subsystems" / _SUBSYSTEM, _NVMET / "ports/1"
    for folder in (subsystem, subsystem / "namespaces/1", port):
        folder.mkdir()
    for path, value in {
        subsystem / "attr_allow_any_host": "1",
        subsystem / "namespaces/1/device_path": "/dev/ram0",
        subsystem / "namespaces/1/enable": "1",
        port / "addr_trtype": "rdma",
        port / "addr_adrfam": "ipv4",
        # A listener on the card's own address would end with the ib_device.
        port / "addr_traddr": "0.0.0.0",
        port / "addr_trsvcid": "4420",
    }.items():
        path.write_text(value)
    (port / "subsystems" / _SUBSYSTEM).symlink_to(subsystem)


def _readable():
    with _DISK.open("rb"):
        return True


def _connect_nvme():
    options = f"transport=rdma,traddr=10.77.1.1,trsvcid=4420,nqn={_SUBSYSTEM},queue_size=16"
    Path("/dev/nvme-fabrics").write_text(options)
    card.eventually(_readable, "the disk")


def nvme():
    """Host and target both drain their QPs, the target's on an SRQ, before the card can go."""
    _serve_nvme()
    before = card.objects()
    _connect_nvme()
    card.run("dd", "if=/usr/bin/bash", f"of={_DISK}", "bs=64k", "count=4", "oflag=direct")

    # With the frames lost, the read is certain to be in flight.
    host.inject("drop")
    read = ["dd", f"if={_DISK}", "bs=64k", "count=4", "iflag=direct"]
    with card.running(*read, stdout=subprocess.DEVNULL) as reader:
        card.eventually(lambda: host.properties("fault-counts")["fault-counts"][0]["fired"], "I/O")
        _fail_and_restart()
        assert reader.wait(card.TIMEOUT) != 0
    card.expect_objects(before)

    _connect_nvme()
    data = subprocess.run(read, check=True, stdout=subprocess.PIPE).stdout
    assert data == Path("/usr/bin/bash").read_bytes()[: 4 << 16]


CASES = {
    "every-object": every_object,
    "settings": settings,
    "lost-interrupt": lost_interrupt,
    "giving-up": giving_up,
    "nvme": nvme,
}
