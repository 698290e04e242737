# SPDX-License-Identifier: GPL-2.0-or-later
"""A client for QMP, QEMU's machine protocol, on a Unix socket."""

import json
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from rdma_uet.program import Error

# QMP's values are any JSON, and each caller knows what its command returns.
Json = Any


class QmpError(Error):
    """QEMU refused a command. The message is QEMU's own."""


def qom_path(device: str) -> str:
    """The QOM path of the device with this id. A path stands for itself."""
    return device if device.startswith("/") else f"/machine/peripheral/{device}"


class Monitor:
    """One connection. A QMP socket serves one at a time, so do not hold it for long.

    Each call raises TimeoutError after `timeout` seconds of `clock`, and ConnectionError if QEMU
    goes.
    """

    def __init__(
        self,
        path: Path | str | socket.socket,
        timeout: float = 60,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """Connect to a path, or take over a socket that is connected."""
        self._path = "the monitor" if isinstance(path, socket.socket) else path
        self._timeout = timeout
        self._clock = clock
        self._unread = bytearray()
        self._events: list[dict[str, Json]] = []
        self._socket = path if isinstance(path, socket.socket) else socket.socket(socket.AF_UNIX)
        try:
            self._socket.settimeout(timeout)
            if self._socket is not path:
                self._socket.connect(str(path))
            self.run("qmp_capabilities")
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Leave the socket to the next client."""
        self._socket.close()

    def run(self, command: str, /, **arguments: Json) -> Json:
        """Run one command, and return its result."""
        deadline = self._clock() + self._timeout
        request = {"execute": command, "arguments": arguments}
        # Reading tells that QEMU has gone. A broken pipe would pass for that of standard output.
        with suppress(BrokenPipeError):
            self._socket.sendall(json.dumps(request).encode() + b"\n")
        while True:
            message = self._receive(deadline)
            if "return" in message:
                return message["return"]
            if "error" in message:
                raise QmpError(message["error"]["desc"])

    def wait(self, event: str, /, **items: Json) -> dict[str, Json]:
        """Take the first such event whose data has `items`, and return its data."""
        deadline = self._clock() + self._timeout
        while True:
            for seen in self._events:
                data: dict[str, Json] = seen.get("data", {})
                if seen["event"] == event and items.items() <= data.items():
                    self._events.remove(seen)
                    return data
            self._receive(deadline)

    def get(self, device: str, name: str) -> Json:
        """Read a property of a device."""
        return self.run("qom-get", path=qom_path(device), property=name)

    def set(self, device: str, name: str, value: Json) -> None:
        """Write a property of a device."""
        self.run("qom-set", path=qom_path(device), property=name, value=value)

    def _receive(self, deadline: float) -> dict[str, Json]:
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            self._unread += self._read(deadline)
        line = self._unread[:end]
        del self._unread[: end + 1]
        try:
            message = json.loads(line)
        except ValueError:
            message = None
        if not isinstance(message, dict):
            raise ConnectionError(f"{self._path} does not speak QMP")
        if "event" in message:
            self._events.append(message)
        return message

    def _read(self, deadline: float) -> bytes:
        data = None
        while data is None:
            self._socket.settimeout(max(deadline - self._clock(), 0.1))
            try:
                data = self._socket.recv(1 << 16)
            except TimeoutError:
                if self._clock() >= deadline:
                    raise TimeoutError(f"{self._path}: no answer in {self._timeout:g} s") from None
        if not data:
            raise ConnectionError(f"{self._path}: QEMU closed the connection")
        return data
