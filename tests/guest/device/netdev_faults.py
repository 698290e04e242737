# SPDX-License-Identifier: GPL-2.0-or-later
"""Cases for node 0: its netdev reports a failed queue or a lost interrupt, and carries on."""

import os
import subprocess
import time
from functools import partial
from pathlib import Path

import card
import host

_QUEUE_FAILED = r"(queue \d+|RSS QP) failed"
_LOST_INTERRUPT = "recovered from a lost interrupt"
_MISSED = "channel 0 missed an interrupt"
# The driver's least time between restarts.
_RESTART_SECONDS = 0.25


def _ping(peer="node1"):
    command = ["ping", "-c", "1", "-W", "0.3", peer]
    return subprocess.run(command, check=False, capture_output=True).returncode == 0


def await_ping(peer="node1"):
    card.eventually(partial(_ping, peer), "an answer")


def _netdev(attribute):
    return int(Path("/sys/class/net", os.environ["FABRIC_NETDEV"], attribute).read_text())


def _report(name):
    return host.properties(name)[name]


def _handle(report, kind=None):
    """The last of the netdev's objects of a kind."""
    return [x["handle"] for x in _report(report) if kind in (None, x.get("type"))][-1]


def _survive(rules, complaint, restarts=1):
    """The card is not reset, and RDMA does not even see the link change."""
    log, objects, changes = card.Log(), card.objects(), _netdev("carrier_changes")
    host.inject(rules)
    card.eventually(lambda: _ping() and log.count(complaint), complaint)
    log.expect("queues restarted", restarts)
    await_ping()
    assert host.heal()
    card.expect_objects(objects)
    assert _netdev("carrier_changes") == changes
    assert log.count("queues restarted") == restarts
    assert not log.count("restarted as")
    log.expect_clean(f"{_QUEUE_FAILED}|{_LOST_INTERRUPT}|{_MISSED}")


def send_queue():
    _survive(f"qp-error:qp={_handle('qps', 'raw')}:nth=2", "send queue 0 failed")


def receive_queue():
    _survive(f"qp-error:qp={_handle('wqs')}", "receive queue 0 failed")


def rss_qp():
    """The queue that fails is one that ethtool has put in place of the first."""
    card.run("ethtool", "-X", os.environ["FABRIC_NETDEV"], "equal", "1")
    card.run("ethtool", "-X", os.environ["FABRIC_NETDEV"], "default")
    _survive(f"qp-error:qp={_handle('qps', 'RSS')}", "RSS QP failed")


def completion_queue():
    """A ping makes one completion in each direction."""
    for nth in (1, 2):
        _survive(f"cq-overrun:nth={nth}", "completion queue 0 failed")


def idle_channel():
    """The queues of a second channel, which has had no traffic, are watched too."""
    card.run("ethtool", "-L", os.environ["FABRIC_NETDEV"], "combined", "2")
    _survive(f"qp-error:qp={_handle('wqs')}", "receive queue 1 failed")
    card.run("ethtool", "-L", os.environ["FABRIC_NETDEV"], "combined", "1")


def lost_completion():
    _survive("lose-interrupt:vector=1:nth=1", _MISSED, restarts=0)


def lost_failure():
    """The interrupt that would report a failed queue is itself lost."""
    rules = f"lose-interrupt:vector=0:nth=1+qp-error:qp={_handle('qps', 'raw')}"
    _survive(rules, f"{_LOST_INTERRUPT} on vector 0")


def lost_fatal_error():
    """The driver finds the error although nothing gives the card a command."""
    log = card.Log()
    host.inject("lose-interrupt:vector=0:nth=1+fatal")
    log.expect("restarted as")
    assert host.heal()
    card.await_port()
    await_ping()


def failed_restart():
    """The carrier is off for as long as new queues cannot be made."""
    log, objects = card.Log(), card.objects()
    host.inject(f"fail-command:command=CREATE_WQ+qp-error:qp={_handle('wqs')}")
    card.eventually(lambda: _report("fault-counts")[0]["fired"] > 2, "more attempts")
    assert not _netdev("carrier")
    assert log.count("cannot restart the queues") == 1
    host.heal()
    card.eventually(lambda: _netdev("carrier"), "the carrier")
    await_ping()
    card.expect_objects(objects)


def lasting_fault():
    """Queues that fail at every frame are not replaced at every frame."""
    log, began = card.Log(), time.monotonic()
    host.inject("qp-error:every=1")
    with card.running("ping", "-i", "0.01", "-c", "6000", "node1", stdout=subprocess.DEVNULL):
        log.expect("queues restarted", 4)
    host.heal()
    await_ping()
    assert log.count("queues restarted") <= 1 + (time.monotonic() - began) / _RESTART_SECONDS


CASES = {
    "send-queue": send_queue,
    "receive-queue": receive_queue,
    "rss-qp": rss_qp,
    "completion-queue": completion_queue,
    "idle-channel": idle_channel,
    "lost-completion": lost_completion,
    "lost-failure": lost_failure,
    "lost-fatal-error": lost_fatal_error,
    "failed-restart": failed_restart,
    "lasting-fault": lasting_fault,
}
