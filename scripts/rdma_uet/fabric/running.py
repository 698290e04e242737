# SPDX-License-Identifier: GPL-2.0-or-later
"""A fabric that is up: its nodes, the commands that run on them, and their barriers."""

import math
import resource
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from rdma_uet.fabric import stalls
from rdma_uet.fabric.cables import Cables
from rdma_uet.fabric.config import Config
from rdma_uet.fabric.loop import Loop
from rdma_uet.fabric.machine import Platform
from rdma_uet.fabric.node import BOOT_ADVICE, KERNEL_FAULT, Node, Sink
from rdma_uet.fabric.parts import Parts
from rdma_uet.program import EXIT_TIMEOUT, Error
from rdma_uet.qmp import Json

_BOOT_SECONDS_PER_NODE = 90
_CLOUD_SECONDS_PER_NODE = 300
_STOP_SECONDS = 60
_SHORTEST_WAIT = 0.1
# A node takes up to 34, so the usual soft limit of 1024 is too low for the largest fabrics.
_DESCRIPTORS = 4096


@dataclass(frozen=True)
class Outcome:
    """What the command did on one node."""

    status: int
    stdout: str
    stderr: str


class Transcript:
    """A sink that collects. QEMU's own output counts as standard error."""

    def __init__(self, ranks: Iterable[int]) -> None:
        self._lines: dict[int, tuple[list[str], list[str]]] = {rank: ([], []) for rank in ranks}

    def __call__(self, rank: int, stream: str, line: bytes) -> None:
        self._lines[rank][stream != "stdout"].append(line.decode(errors="replace") + "\n")

    def outcomes(self, statuses: Sequence[int]) -> list[Outcome]:
        """Each rank's status with its output."""
        pairs = zip(statuses, self._lines.values(), strict=True)
        return [Outcome(status, "".join(out), "".join(err)) for status, (out, err) in pairs]


class Fabric:
    """The nodes that this process runs, by rank. launch.boot() makes one.

    Anything but a command's own failure raises Error, after which the fabric can only be closed.
    """

    def __init__(self, config: Config, sink: Sink) -> None:
        self.config = config
        self.loop = Loop()
        self.nodes: dict[int, Node] = {}
        self.command_failed = False
        # Called with the number of each barrier, from 1, before any node leaves it.
        self.on_barrier: Callable[[int], None] = lambda _number: None
        self._sink = sink
        self._barriers = 0
        self._chosen: list[Node] | None = None
        self._resources = ExitStack()
        self._parts = self._resources.enter_context(closing(Parts(self.loop, config)))

    def power_on(self, platform: Platform) -> None:
        """Lay the cables, once all parts of the fabric have met, and start the VMs."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_DESCRIPTORS, hard)), hard))
        cables = self._resources.enter_context(closing(Cables(self.config)))
        cables.bind()
        elsewhere = self._parts.meet(cables.addresses())
        for rank in self.config.here:
            node = Node(self.loop, self.config, rank, self._sink)
            self._resources.callback(node.close)
            node.power_on(platform, cables.plugs(rank, elsewhere), partial(cables.release, rank))
            self.nodes[rank] = node

    def await_links(self) -> None:
        """Return when every node of the fabric has booted and brought its links up."""
        each, phase = _BOOT_SECONDS_PER_NODE, "booting"
        if self.config.boot:
            each, phase = _CLOUD_SECONDS_PER_NODE, f"booting its image; {BOOT_ADVICE}"
        seconds = each * max(2, self.config.nodes)
        self._await(phase, seconds, self.nodes.values(), lambda node: node.ready)
        self._synchronize_parts()

    def run(
        self,
        command: Sequence[str],
        sink: Sink | None = None,
        timeout: float | None = None,
        ranks: Iterable[int] | None = None,
    ) -> list[int]:
        """Run a command on all nodes, or on some, and return their exit statuses."""
        self.start(command, sink, ranks)
        return self.finish(timeout)

    def capture(
        self,
        command: Sequence[str],
        timeout: float | None = None,
        ranks: Sequence[int] | None = None,
    ) -> list[Outcome]:
        """Like run(), but collect the output."""
        transcript = Transcript(self.nodes if ranks is None else ranks)
        return transcript.outcomes(self.run(command, transcript, timeout, ranks))

    def start(
        self, command: Sequence[str], sink: Sink | None = None, ranks: Iterable[int] | None = None
    ) -> None:
        """The first half of run(). Barriers count only the nodes that run the command."""
        self._synchronize_parts()
        self._chosen = [self.nodes[rank] for rank in (self.nodes if ranks is None else ranks)]
        for node in self._chosen:
            node.sink = sink or self._sink
            node.start(command)

    def finish(self, timeout: float | None = None) -> list[int]:
        """The rest of run(). Background processes live until the command has ended everywhere."""
        nodes = self._chosen or []
        timeout = timeout or self.config.timeout
        self._await("running the command", timeout, nodes, lambda node: node.status is not None)
        self._synchronize_parts()
        for node in nodes:
            node.stop()
        self._await("stopping", _STOP_SECONDS, nodes, lambda node: not node.open_outputs)
        statuses = [node.status or 0 for node in nodes]
        self.command_failed |= any(statuses)
        for node in nodes:
            node.sink, node.status = self._sink, None
        self._chosen = None
        return statuses

    def qmp(self, rank: int, command: str, /, **arguments: Json) -> Json:
        """Run a QMP command on a node. A sink may do this too."""
        return self.nodes[rank].vm.monitor.run(command, **arguments)

    def wait_until(self, done: Callable[[], object], seconds: float | None = None) -> bool:
        """Serve the nodes until a condition holds. False if the time is up first."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        while True:
            for node in self.nodes.values():
                if node.failure:
                    detail = node.console.tail() if node.guest_failed else ""
                    raise Error(f"node {node.rank}: {node.failure}", detail)
            self._settle_barrier()
            if done():
                return True
            self._parts.check()
            self._parts.send_heartbeat(self._stalls())
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self.loop.run_once(left)

    def clock(self) -> float:
        """The time for deadlines. It stands still while any node is stalled."""
        return stalls.clock([*self._stalls(), *self._parts.stalls()])

    def wait_with_limit(self, done: Callable[[], object], seconds: float | None) -> bool:
        """Like wait_until(), but the seconds are those of clock()."""
        deadline = self.clock() + (math.inf if seconds is None else seconds)
        while not self.wait_until(done, max(deadline - self.clock(), _SHORTEST_WAIT)):
            if self.clock() >= deadline:
                return False
        return True

    def power_off(self) -> None:
        """End the VMs and read what they left. A kernel's fault outranks any other outcome."""
        for node in self.nodes.values():
            node.kill()
        for node in self.nodes.values():
            if node.console.fault_lines:
                hint = node.console.memory_hint()
                raise Error(f"node {node.rank}: {KERNEL_FAULT}{hint}", node.console.fault())
        for node in self.nodes.values():
            if node.capture_failure:
                raise Error(f"node {node.rank}: {node.capture_failure}")

    def close(self) -> None:
        """Release everything."""
        self._resources.close()

    def _stalls(self) -> list[stalls.Stalls]:
        return [each for node in self.nodes.values() for each in node.stalls()]

    def _await(
        self, phase: str, seconds: float | None, nodes: Iterable[Node], done: Callable[[Node], bool]
    ) -> None:
        def late() -> list[Node]:
            return [node for node in nodes if not node.killed and not done(node)]

        if not self.wait_with_limit(lambda: not late(), seconds):
            node = late()[0]
            detail = "" if phase.startswith("running") else node.console.tail()
            cause = f"timed out after {seconds:g} s with node {node.rank} still {phase}"
            raise Error(cause, detail, EXIT_TIMEOUT)

    def _synchronize_parts(self) -> None:
        """Wait for the other parts, each of which has its own time limit."""
        self._parts.next_phase()
        self.wait_until(self._parts.in_same_phase)

    def _settle_barrier(self) -> None:
        """Release the waiting nodes when all are there, or fail them when one never will be."""
        nodes = [node for node in self._chosen or self.nodes.values() if not node.killed]
        waiting = [node for node in nodes if node.barrier_token]
        absent = [node for node in nodes if not node.barrier_token]
        left = any(node.status is not None for node in absent)
        complete = self._parts.barrier(bool(nodes) and not absent, left, gone=not nodes)
        if complete is None or not waiting:
            return
        if complete:
            self._barriers += 1
            self.on_barrier(self._barriers)
        for node in waiting:
            node.pass_barrier(complete)
