# SPDX-License-Identifier: GPL-2.0-or-later
"""Two VMs that boot once, and sleep between the commands that they are given."""

import shlex
import time

from rdma_uet.fabric.running import Fabric
from rdma_uet.fabric.usage import Process
from rdma_uet.program import Error

SERVER, CLIENT = 0, 1

# What a command may take beyond its own length, on a host that is very busy.
_TIMEOUT = 600


class Pair:
    """One contender's fabric."""

    def __init__(self, name: str, fabric: Fabric) -> None:
        self.name = name
        self.fabric = fabric
        # What earlier rounds leave for later ones, by the name of the program or counter.
        self.notes: dict[str, float] = {}
        # By the figure's name. See tuning.py.
        self.best_commands: dict[str, str] = {}
        # The client's lines of output, each with the time of its arrival.
        self.lines: list[tuple[float, str]] = []
        self._log: list[str] = []
        self._command = ""
        self._qemus = [Process(node.vm.process.pid) for node in fabric.nodes.values()]

    def start(self, command: str, ranks: tuple[int, ...] = (SERVER, CLIENT)) -> None:
        """Begin a line of bash."""
        self.lines, self._log, self._command = [], [], command
        self.fabric.start(["bash", "-c", command], self._on_line, ranks)

    def start_served(self, server: str, client: str) -> None:
        """Begin one command, and the other when the first listens."""
        self.start(shlex.join(["fabric-pair", server, client]))

    def await_text(self, text: str) -> None:
        """Return as soon as the client has printed a line with this text."""

        def printed() -> bool:
            return any(text in line for _, line in self.lines)

        self.fabric.wait_until(lambda: printed() or self._failed(), _TIMEOUT)
        if not printed():
            raise self.error(f"did not print {text!r}")

    def finish(self) -> str:
        """The client's output, once the command has succeeded everywhere."""
        # The other node may wait for ever for one that has failed.
        nodes = self.fabric.nodes.values()
        self.fabric.wait_until(lambda: any(x.status is not None for x in nodes), _TIMEOUT)
        if self._failed() or any(self.fabric.finish(_TIMEOUT)):
            raise self.error("failed")
        return "".join(f"{line}\n" for _, line in self.lines)

    def error(self, what: str) -> Error:
        """A complaint about the latest command, with all its output."""
        self.fabric.wait_until(lambda: False, 1)
        return Error(f"{self.name}: {self._command!r} {what}", "\n".join(self._log))

    def busy_cores(self, seconds: float) -> float:
        """How many of the host's cores the two QEMUs keep busy, from now on."""
        start, used = time.monotonic(), self._cpu_seconds()
        time.sleep(seconds)
        return (self._cpu_seconds() - used) / (time.monotonic() - start)

    def resident_mebibytes(self) -> list[float]:
        """Each QEMU's own memory."""
        return [qemu.own_kibibytes(self.fabric.config.memory, "Rss") / 1024 for qemu in self._qemus]

    def _cpu_seconds(self) -> float:
        return sum(qemu.cpu_seconds() for qemu in self._qemus)

    def _failed(self) -> bool:
        return any(node.status for node in self.fabric.nodes.values())

    def _on_line(self, rank: int, stream: str, data: bytes) -> None:
        line = data.decode(errors="replace")
        self._log.append(f"[{rank}] {line}")
        if (rank, stream) == (CLIENT, "stdout"):
            self.lines.append((time.monotonic(), line))
