# SPDX-License-Identifier: GPL-2.0-or-later
"""Leads booted nodes through one command: set-up, start, barriers, and the end of output."""

import selectors
import time
from collections.abc import Callable, Sequence

from rdma_uet.fabric.node import Channel, Node
from rdma_uet.program import EXIT_TIMEOUT, Error

# Receives a rank, "stdout", "stderr" or "qemu", and a line without its newline.
Sink = Callable[[int, str, bytes], None]

_BOOT_SECONDS = 180
_STOP_SECONDS = 60
_LONGEST_WAIT = 3600
# After these QEMU pauses the VM and does not exit.
_KVM_FAILURES = ("KVM internal error", "KVM: entry failed")


class Session:
    """The event loop of one run."""

    def __init__(self, nodes: Sequence[Node], command: Sequence[str], sink: Sink) -> None:
        self._nodes = nodes
        self._command = command
        self._sink = sink
        self._failure: tuple[Node, str] | None = None
        self._early_words: dict[int, list[bytes]] = {node.rank: [] for node in nodes}
        self._selector = selectors.PollSelector()
        for node in nodes:
            for channel in node.channels.values():
                self._selector.register(channel.socket, selectors.EVENT_READ, (node, channel))

    def run(self, timeout: float | None) -> list[int]:
        """Each node's exit status. Nodes stay up until the last has finished."""
        try:
            self._await("booting", _BOOT_SECONDS, lambda node: node.ready)
            self._tell_all("go")
            self._await("running the command", timeout, lambda node: node.status is not None)
            self._tell_all("stop")
            self._await("stopping", _STOP_SECONDS, lambda node: not node.open_outputs)
        except Error:
            self._finish()
            raise
        self._finish()
        return [node.status or 0 for node in self._nodes]

    def _tell_all(self, word: str) -> None:
        for node in self._nodes:
            node.channels["control"].send(f"{word}\n")

    def _await(self, phase: str, seconds: float | None, done: Callable[[Node], bool]) -> None:
        deadline = time.monotonic() + (seconds or float("inf"))
        while late := [node for node in self._nodes if not done(node)]:
            left = deadline - time.monotonic()
            if left <= 0:
                detail = "" if phase.startswith("running") else late[0].console_tail()
                cause = f"timed out after {seconds:g} s with node {late[0].rank} still {phase}"
                raise Error(cause, detail, EXIT_TIMEOUT)
            self._poll(min(left, _LONGEST_WAIT))
            if self._failure:
                node, cause = self._failure
                self._finish()
                raise Error(f"node {node.rank}: {cause}", node.console_tail())

    def _finish(self) -> None:
        """End the VMs and read what they left. A kernel's fault outranks any other outcome."""
        for node in self._nodes:
            node.kill()
        while self._selector.get_map():
            self._poll(None)
        for node in self._nodes:
            if report := node.kernel_fault():
                raise Error(f"node {node.rank}: the guest's kernel reported a fault", report)

    def _poll(self, seconds: float | None) -> None:
        for key, _ in self._selector.select(seconds):
            node, channel = key.data
            for line in channel.receive():
                self._on_line(node, channel, line)
            if channel.closed:
                self._selector.unregister(channel.socket)
                if channel.name == "qemu":
                    self._on_qemu_exit(node)

    def _on_line(self, node: Node, channel: Channel, line: bytes) -> None:
        text = line.decode(errors="replace").rstrip("\r")
        started = bool(node.console) or node.ready
        if started:
            self._release_early_words(node)
        match channel.name:
            case "console":
                node.console.append(text)
            case "control":
                self._on_control(node, text)
            case "barrier":
                node.barrier_token = text
                self._settle_barrier()
            case "qemu" if text.startswith(_KVM_FAILURES):
                self._fail(node, f"{text}; try --accel tcg")
            case "qemu" if not started:
                self._early_words[node.rank].append(line)
            case name if text.endswith(node.end_mark):
                node.open_outputs.discard(name)
                if unterminated := line.removesuffix(node.end_mark.encode()):
                    self._sink(node.rank, name, unterminated)
            case name:
                self._sink(node.rank, name, line)

    def _on_control(self, node: Node, message: str) -> None:
        match message.split():
            case ["hello"]:
                node.send_settings(self._command)
            case ["ready"]:
                node.ready = True
            case ["exit", status]:
                node.status = int(status)
                self._settle_barrier()
            case _:
                self._fail(node, message.removeprefix("failed "))

    def _settle_barrier(self) -> None:
        """Release the waiting nodes when all are there, or fail them when one never will be."""
        waiting = [node for node in self._nodes if node.barrier_token]
        absent = [node for node in self._nodes if not node.barrier_token]
        if not absent or any(node.status is not None for node in absent):
            for node in waiting:
                node.channels["barrier"].send(f"{node.barrier_token} {int(bool(absent))}\n")
                node.barrier_token = None

    def _on_qemu_exit(self, node: Node) -> None:
        """QEMU's last words before the guest starts are the reason why it would not."""
        status = node.process.wait()
        if words := self._early_words[node.rank]:
            self._fail(node, " ".join(line.decode(errors="replace") for line in words))
        elif status < 0:
            self._fail(node, f"QEMU was killed by signal {-status}")
        elif status:
            self._fail(node, f"QEMU exited with status {status}")
        else:
            self._fail(node, "the guest powered off or rebooted")

    def _release_early_words(self, node: Node) -> None:
        words = self._early_words[node.rank]
        while words:
            self._sink(node.rank, "qemu", words.pop(0))

    def _fail(self, node: Node, cause: str) -> None:
        self._failure = self._failure or (node, cause)
