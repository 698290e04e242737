# SPDX-License-Identifier: GPL-2.0-or-later
"""One running VM, and the host's ends of its channels.

The channels are serial ports, so they work whatever the card under test does:

  console         the kernel's log
  stdout, stderr  the command's output, closed by a line that ends in the node's end mark
  control         the guest says "hello", "ready" or "failed", and "exit STATUS"; the host
                  answers the first with the settings, and later says "go" and "stop"
  barrier         the guest sends a token, and gets "TOKEN STATUS" when it may continue
  qemu            QEMU's own output, whose end tells that QEMU has exited
"""

import os
import re
import secrets
import shlex
import socket
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from rdma_uet.fabric import machine, network
from rdma_uet.fabric.config import Config

_GUEST_CHANNELS = ("console", "control", "barrier", "stdout", "stderr")
_KERNEL_FAULT = re.compile(
    r"\] (------------\[ cut here|WARNING: |BUG: |Oops: |Kernel panic|watchdog: BUG: )"
)
_CONSOLE_LINES_SHOWN = 30
_CONTEXT_LINES_SHOWN = 5
_FAULT_LINES_SHOWN = 150


class Channel:
    """A byte stream from a node, cut into lines."""

    def __init__(self, name: str, end: socket.socket) -> None:
        self.name = name
        self.socket = end
        self.closed = False
        self._partial = bytearray()

    def receive(self) -> list[bytes]:
        """The lines that one read completes. At the stream's end that includes the last part."""
        try:
            data = self.socket.recv(1 << 16)
        except ConnectionResetError:
            data = b""
        if not data:
            self.closed = True
            return [bytes(self._partial)] if self._partial else []
        self._partial += data
        if b"\n" not in data:
            return []
        *lines, self._partial = self._partial.split(b"\n")
        return [bytes(line) for line in lines]

    def send(self, text: str) -> None:
        """Write to the guest. If QEMU is gone, its own channel reports that."""
        with suppress(ConnectionError):
            self.socket.sendall(os.fsencode(text))


class Node:
    """A QEMU process, and how far its guest has come."""

    def __init__(
        self, platform: machine.Platform, config: Config, rank: int, cables: Sequence[int]
    ) -> None:
        self.rank = rank
        self.end_mark = secrets.token_hex(16)
        self.ready = False
        self.status: int | None = None
        self.barrier_token: str | None = None
        self.open_outputs = {"stdout", "stderr"}
        self.console: list[str] = []
        self.channels: dict[str, Channel] = {}
        self._config = config
        with ExitStack() as far_ends:
            passed = {}
            for name in (*_GUEST_CHANNELS, "qemu"):
                near, far = socket.socketpair()
                self.channels[name] = Channel(name, near)
                passed[name] = far_ends.enter_context(far).fileno()
            own_output = passed.pop("qemu")
            self.process = subprocess.Popen(
                machine.command(platform, config, rank, passed, cables),
                stdin=subprocess.DEVNULL,
                stdout=own_output,
                stderr=own_output,
                pass_fds=(*passed.values(), *cables),
                start_new_session=True,  # Ctrl-C is for the launcher alone
            )

    def kill(self) -> None:
        """End the VM. It has no disk to corrupt, and QEMU does not buffer captures."""
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        """Release everything."""
        self.kill()
        for channel in self.channels.values():
            channel.socket.close()

    def send_settings(self, command: Sequence[str]) -> None:
        """Tell the guest's agent who it is and what to run, as bash assignments."""
        config = self._config
        ports = range(config.ports)
        addressed = ports if config.wire != "user" else ()
        scalars = {
            "rank": self.rank,
            "size": config.nodes,
            "nic": config.nics[self.rank],
            "mtu": network.MTU if addressed else "",
            "hosts": network.hosts(config),
            "shared": "yes" if config.share else "",
            "end_mark": self.end_mark,
        }
        arrays = {
            "macs": [network.mac(self.rank, port) for port in ports],
            "ipv4": [network.ipv4(self.rank, port) for port in addressed],
            "ipv6": [network.ipv6(self.rank, port) for port in addressed],
            "command": command,
        }
        lines = [f"{name}={shlex.quote(str(value))}" for name, value in scalars.items()]
        lines += [f"{name}=({shlex.join(values)})" for name, values in arrays.items()]
        self.channels["control"].send("\n".join(lines) + "\n\0")

    def kernel_fault(self) -> str:
        """The kernel's report of an oops, warning or panic, if it made one."""
        for number, line in enumerate(self.console):
            if _KERNEL_FAULT.search(line):
                first = max(0, number - _CONTEXT_LINES_SHOWN)
                return self._prefixed(self.console[first : number + _FAULT_LINES_SHOWN])
        return ""

    def console_tail(self) -> str:
        """The kernel's latest messages."""
        return self._prefixed(self.console[-_CONSOLE_LINES_SHOWN:])

    def _prefixed(self, lines: list[str]) -> str:
        return "\n".join(f"[{self.rank}] {line}" for line in lines)
