# SPDX-License-Identifier: GPL-2.0-or-later
"""The background process that holds a fabric from `fabric up` to `fabric down`.

A client connects to its socket, sends a list of words as a line of JSON, and gets a line back.
"""

import dataclasses
import json
import os
import signal
import socket
import threading
import time
from collections import deque
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.fabric import faults, launch, machine, network
from rdma_uet.fabric.config import Config
from rdma_uet.fabric.home import Home
from rdma_uet.fabric.injector import Injector
from rdma_uet.fabric.loop import Channel
from rdma_uet.fabric.node import Node
from rdma_uet.fabric.running import Fabric
from rdma_uet.program import EXIT_TIMEOUT, EXIT_USAGE, Error, UsageError
from rdma_uet.qmp import QmpError

_ANSWER_SECONDS = 60


def up(config: Config, home: Home) -> int:
    """Return once the fabric is up, or has failed. Until then it dies with this process."""
    cancelled = home.claim()
    near, far = socket.socketpair()
    if pid := os.fork():
        far.close()
        with near:
            return 0 if near.recv(1) else abs(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    near.close()
    os.setsid()
    detached = threading.Event()
    threading.Thread(target=_die_with_parent, args=(far, detached), daemon=True).start()
    threading.Thread(target=_die_if_cancelled, args=(cancelled,), daemon=True).start()
    monitor = f"unix:{home.short_path('node{rank}.qmp')},server=on,wait=off"
    config = dataclasses.replace(config, qemu_args=(*config.qemu_args, "-qmp", monitor))
    try:
        with launch.boot(config) as fabric, home.listen(Home.SOCKET) as listener:
            _detach(home)
            detached.set()
            far.send(b"\0")
            _Holder(fabric, home, listener).serve()
    except Error as error:
        if detached.is_set():
            (home.path / Home.FAILURE).write_text(f"{error.detail}\n{error}")
        raise
    raise SystemExit(0)


def _die_with_parent(parent: socket.socket, detached: threading.Event) -> None:
    with suppress(OSError):
        parent.recv(1)
    if not detached.is_set():
        os.kill(os.getpid(), signal.SIGTERM)


def _die_if_cancelled(cancelled: int) -> None:
    os.read(cancelled, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _detach(home: Home) -> None:
    os.chdir("/")
    with (home.path / Home.LOG).open("wb") as log, Path(os.devnull).open("rb") as nothing:
        for descriptor, file in enumerate((nothing, log, log)):
            os.dup2(file.fileno(), descriptor)


@dataclass(frozen=True)
class _Terminal:
    """A serial port that lasts as long as its client's connection, and its node's boot."""

    name: str
    node: Node
    boots: int
    client: Channel

    @property
    def finished(self) -> bool:
        return self.client.closed or self.node.killed or self.node.boots != self.boots


class _Holder:
    def __init__(self, fabric: Fabric, home: Home, listener: socket.socket) -> None:
        self._fabric = fabric
        self._home = home
        self._began = time.monotonic()
        self._requests: deque[tuple[Channel, bytes]] = deque()
        self._terminals: list[_Terminal] = []
        self._wanted = True
        fabric.loop.watch(listener, lambda: self._accept(listener))

    def serve(self) -> None:
        """Answer requests until one says to stop."""
        limit = self._fabric.config.timeout
        began = self._fabric.clock()
        while self._wanted:
            left = limit and limit + began - self._fabric.clock()
            if not self._fabric.wait_with_limit(lambda: self._requests or self._finished(), left):
                raise Error(f"timed out after {limit:g} s", status=EXIT_TIMEOUT)
            for terminal in self._finished():
                self._unplug(terminal)
            if self._requests:
                self._answer(*self._requests.popleft())

    def _accept(self, listener: socket.socket) -> None:
        client: Channel = Channel(
            self._fabric.loop, listener.accept()[0], lambda x: self._requests.append((client, x))
        )

    def _answer(self, client: Channel, request: bytes) -> None:
        try:
            answer: dict[str, object] = {"text": self._do(client, json.loads(request))}
        except (ValueError, OSError) as error:
            answer = {"error": str(error), "status": EXIT_USAGE}
        except Error as error:
            answer = {"error": str(error), "status": error.status}
        client.send(json.dumps(answer) + "\n")

    def _do(self, client: Channel, words: list[str]) -> str:
        config = self._fabric.config
        match words:
            case ["status"]:
                return self._status()
            case ["down"]:
                self._wanted = False
            case ["fault", *rest]:
                fault = faults.parse(rest)
                fault.check(config.nics, config.networks)
                Injector(self._fabric).apply(fault)
            case ["shell", rank, name]:
                self._plug(client, int(rank or config.here[0]), name)
            case _:
                raise ValueError("the fabric was started by another version of this command")
        return ""

    def _status(self) -> str:
        seconds = time.monotonic() - self._began
        lines = [f"{self._home.name}: up for {seconds:.0f} s, held by process {os.getpid()}"]
        for rank, node in self._fabric.nodes.items():
            state = "killed" if node.killed else "running" if node.ready else "booting"
            nic, address = self._fabric.config.nics[rank], network.ipv4(rank, 0)
            process = "" if node.killed else f"QEMU {node.vm.process.pid}"
            lines.append(f"  node{rank:<3}{state:9}{nic:10}{address:12}{process}".rstrip())
        return "\n".join([*lines, f"  QMP: {self._home.path}/nodeR.qmp"])

    def _plug(self, client: Channel, rank: int, name: str) -> None:
        if rank not in self._fabric.nodes:
            raise UsageError(f"there is no node {rank} here")
        node = self._fabric.nodes[rank]
        if node.killed or not node.ready:
            raise Error(f"node {rank} is not running")
        if sum(terminal.node is node for terminal in self._terminals) >= machine.TERMINALS:
            raise Error(f"node {rank} has {machine.TERMINALS} shells already")
        address = {"type": "unix", "data": {"path": self._home.short_path(name)}}
        backend = {"type": "socket", "data": {"addr": address, "server": False}}
        node.vm.monitor.run("chardev-add", id=name, backend=backend)
        port = {"driver": "virtserialport", "bus": "channels.0", "chardev": name, "name": name}
        node.vm.monitor.run("device_add", id=name, **port)
        self._terminals.append(_Terminal(name, node, node.boots, client))
        node.ask(f"terminal {name}")
        if not self._fabric.wait_with_limit(lambda: not node.unanswered, _ANSWER_SECONDS):
            raise Error(f"node {rank} does not answer")
        if node.answer:
            raise Error(f"node {rank}: {node.answer[0]}")

    def _finished(self) -> list[_Terminal]:
        return [terminal for terminal in self._terminals if terminal.finished]

    def _unplug(self, terminal: _Terminal) -> None:
        self._terminals.remove(terminal)
        with closing(terminal.client), suppress(QmpError, OSError):  # QEMU may have gone
            monitor = terminal.node.vm.monitor
            monitor.run("device_del", id=terminal.name)
            monitor.wait("DEVICE_DELETED", device=terminal.name)
            monitor.run("chardev-remove", id=terminal.name)
