# SPDX-License-Identifier: GPL-2.0-or-later
"""The node's card and its driver, for Python scenarios that take them away and bring them back."""

import contextlib
import fcntl
import os
import re
import socket
import struct
import subprocess
import time
from pathlib import Path

import host

TIMEOUT = 60
VERBS = Path("/sys/class/infiniband")
FUNCTION = (VERBS / os.environ["FABRIC_DEV"] / "device").resolve()
DRIVER = (FUNCTION / "driver").resolve()
IS_CONNECTX3 = DRIVER.name == "mlx4_core"

_DEBUGFS = Path("/sys/kernel/debug/rdma_uet", FUNCTION.name)
_SIOCSIFFLAGS = 0x8914
_UP_AND_MULTICAST = 0x1001
_KERN_WARNING = 4


def eventually(condition, what):
    """Wait for a condition. One that raises OSError, as sysfs does midway, does not hold."""
    deadline = time.monotonic() + TIMEOUT
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if condition():
                return
        time.sleep(0.02)
    raise TimeoutError(what() if callable(what) else f"still waiting for {what}")


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextlib.contextmanager
def running(*command, **options):
    """A process that is killed at the end, unless it has ended."""
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def ready(*command):
    """The same, for a program that says when it is ready."""
    with running(*command, stdout=subprocess.PIPE) as process:
        line = process.stdout.readline()
        assert line == "ready\n", line
        yield process


def expect_success(process):
    output = process.communicate(timeout=TIMEOUT)[0]
    assert process.returncode == 0, (process.returncode, output)


class Log:
    """The kernel's messages from now on."""

    def __init__(self):
        self._descriptor = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(self._descriptor, 0, os.SEEK_END)
        self._records = []

    def __del__(self):
        os.close(self._descriptor)

    def _read(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                fields, text = os.read(self._descriptor, 8192).decode().split(";", 1)
                self._records.append((int(fields.split(",")[0]) & 7, text.splitlines()[0]))
        return self._records

    def count(self, pattern):
        return sum(bool(re.search(pattern, text)) for _, text in self._read())

    def expect(self, pattern, times=1):
        eventually(lambda: self.count(pattern) >= times, lambda: f"no {pattern}: {self._records}")

    def expect_clean(self, allowed="$^"):
        """No warning or error but those that match."""
        complaints = [text for level, text in self._read() if level <= _KERN_WARNING]
        # A busy host can cause these.
        allowed += "|^hrtimer: |^clocksource: |^workqueue: .* hogged CPU|^sched: "
        assert all(re.search(allowed, text) for text in complaints), complaints


def set_parameter(name, value):
    Path("/sys/module/rdma_uet/parameters", name).write_text(str(value))


def objects():
    """What the card holds, by kind."""
    text = (_DEBUGFS / "objects").read_text()
    return {kind: int(count) for kind, count in map(str.split, text.splitlines())}


def expect_objects(wanted):
    eventually(lambda: objects() == wanted, lambda: f"{objects()} is not {wanted}")


def bound():
    return (DRIVER / FUNCTION.name).exists()


def bind():
    (DRIVER / "bind").write_text(FUNCTION.name)


def unbind():
    (DRIVER / "unbind").write_text(FUNCTION.name)


def reset():
    (FUNCTION / "reset").write_text("1")


def unplug():
    """Remove the card from the machine, and return what plug() needs."""
    second = ("netdev2", "mac2") if "FABRIC_NETDEV2" in os.environ else ()
    properties = host.properties("netdev", "mac", "ports", "send-window", *second)
    host.qmp("device_del", id="nic0")
    eventually(lambda: not FUNCTION.exists(), "the guest to let the card go")
    eventually(
        lambda: all(x["name"] != "nic0" for x in host.qmp("qom-list", path="/machine/peripheral")),
        "QEMU to let the card go",
    )
    return properties


def plug(properties):
    kind = "connectx3" if IS_CONNECTX3 else "rdma-uet"
    host.qmp("device_add", driver=kind, id="nic0", bus="slot0", **properties)
    # The driver makes this last.
    last = FUNCTION / "infiniband" if IS_CONNECTX3 else _DEBUGFS
    eventually(last.exists, "the driver")


def open_netdevs():
    """Much quicker than configure(), and without addresses."""
    with socket.socket() as any_socket:
        for netdev in sorted((FUNCTION / "net").iterdir()):
            request = struct.pack("16sH22x", netdev.name.encode(), _UP_AND_MULTICAST)
            fcntl.ioctl(any_socket, _SIOCSIFFLAGS, request)


def configure():
    """Load the driver if need be, and set the ports up as at boot."""
    run("fabric-link-up")
    lines = Path("/run/fabric/environment").read_text().splitlines()
    os.environ.update(line.split("=", 1) for line in lines)


def port():
    return VERBS / os.environ["FABRIC_DEV"] / "ports/1"


def _has_ipv4_gid():
    for index in range(32):
        if (port() / f"gids/{index}").read_text().startswith("0000:" * 5 + "ffff:"):
            os.environ["FABRIC_GID"] = str(index)
            return True
    return False


def await_port():
    """Wait until the first port can be used again, under its old name and with no set-up."""
    eventually(lambda: "ACTIVE" in (port() / "state").read_text() and _has_ipv4_gid(), "the port")
