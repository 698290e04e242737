# SPDX-License-Identifier: GPL-2.0-or-later
"""Node 1 loses its card in every way, each time under ib_write_bw, and then uses it again.

With the IOMMU, DMA to memory that the driver has let go is an error in the kernel's log.
"""

# fabric short: --iommu --allow-reboot
# fabric full: --cpus 2 --ports 2 --allow-reboot

import contextlib
import errno
import os
import time
from functools import partial

import card
import host
from load import VICTIM, netdev_works, roce_works, stream
from scenario import barrier, check

FULL = bool(os.environ["SCENARIO_FULL"])
# Only the long run is timed, as CI's host may be busy.
SECONDS_ALLOWED = 10
# The driver's own value.
COMMAND_TIMEOUT_MS = 5000


@contextlib.contextmanager
def stopwatch():
    began = time.monotonic()
    yield
    seconds = time.monotonic() - began
    print(f"the port was back after {seconds:.1f} s")
    assert seconds < SECONDS_ALLOWED or not FULL


def identity():
    """What a restart keeps."""
    netdev = os.environ["FABRIC_NETDEV"]
    addresses = card.run("ip", "-oneline", "address", "show", netdev)
    names = [card.VERBS / os.environ["FABRIC_DEV"] / "node_guid"]
    names += [card.FUNCTION / "net" / netdev / name for name in ("ifindex", "mtu", "address")]
    return addresses, [name.read_text() for name in names]


def restart(cause, log):
    before = identity()
    with stopwatch():
        cause()
        log.expect("restarted as")
        card.await_port()
    assert identity() == before


def removal(leave, come_back, _log):
    with stopwatch():
        left = leave()
        assert not any(card.VERBS.iterdir())
        come_back(left)
        card.configure()


def fatal_error():
    host.inject("fatal")


def stalled_command():
    card.set_parameter("command_timeout_ms", COMMAND_TIMEOUT_MS if FULL else 300)
    host.inject("stall-command:nth=1")
    try:
        card.objects()
    except OSError as error:
        assert error.errno == errno.EIO
    else:
        raise AssertionError("the command was answered")
    finally:
        card.set_parameter("command_timeout_ms", COMMAND_TIMEOUT_MS)


def rmmod():
    card.run("rmmod", "rdma_uet")


# Each event, and the one complaint that the kernel should have about it.
EVENTS = {
    "fatal-error": (partial(restart, fatal_error), "fatal error; the device is stopped"),
    "stalled-command": (partial(restart, stalled_command), "command 0x2 got no answer"),
    "function-reset": (partial(restart, card.reset), None),
    "unbind": (partial(removal, card.unbind, lambda _: card.bind()), None),
    "rmmod": (partial(removal, rmmod, lambda _: None), None),
    "unplug": (partial(removal, card.unplug, card.plug), None),
}


def cause_event(name, writer):
    event, complaint = EVENTS[name]
    log = card.Log()
    with card.ready("await-reset") as waiter:
        assert writer.poll() is None
        event(log)
        card.expect_success(waiter)
    output = writer.communicate(timeout=card.TIMEOUT)[0]
    assert "poll CQ failed" in output, output
    if complaint:
        log.expect(complaint)
    log.expect_clean(complaint or "$^")


def under_load(name):
    try:
        with stream() as writer:
            try:
                if VICTIM:
                    cause_event(name, writer)
            finally:
                barrier()
    finally:
        roce_works()


def reboot():
    """Node 1 goes on in after_reboot()."""
    with stream():
        if VICTIM:
            card.run("busybox", "reboot", "-f")
        barrier()
    roce_works()


def after_reboot():
    barrier()
    roce_works()
    assert "rdma_uet" not in card.run("dmesg", "--level", "err")


def iommu_is_strict():
    assert (card.FUNCTION / "iommu_group/type").read_text() == "DMA\n"


def translated(traffic):
    log = card.Log()
    traffic()
    log.expect_clean()


def uet_works():
    output = card.run("uet-job", "--", "uet_bw", "--check", "--op", "send,write,read", "-n", "8")
    assert VICTIM or ("data checked" in output and output.count(" 65536 ") == 3), output


if os.environ["FABRIC_BOOT"] != "0":
    check("reboot", after_reboot)
else:
    if not FULL:
        check("iommu/strict", iommu_is_strict)
        check("iommu/roce", partial(translated, roce_works))
        check("iommu/uet", partial(translated, uet_works))
        check("iommu/netdev", partial(translated, netdev_works))
    for event_name in EVENTS:
        check(event_name, partial(under_load, event_name))
    check("reboot", reboot)
