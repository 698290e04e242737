# SPDX-License-Identifier: GPL-2.0-or-later
"""What is kept of each node when a run fails, in DIR/nodeR/."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rdma_uet.fabric import network
from rdma_uet.fabric.config import MAX_CARDS, MAX_PORTS
from rdma_uet.fabric.node import Node
from rdma_uet.fabric.running import Fabric
from rdma_uet.program import CARDS, Error

_ANSWER_SECONDS = 30
_SEGMENT_BYTES = 16 << 20
_CHECK_SECONDS = 0.5
_PCAP_HEADER_BYTES = 24
# The card's reports are read over QMP, so they need no help from the guest.
_CARD_PROPERTIES = ("state", "usage", "port-states", "qps", "errors", "fault-counts")


class _Capture:
    """A port's latest frames, in two files that take turns so that a long run fills no disk."""

    def __init__(self, node: Node, port: int, scratch: Path) -> None:
        self.node = node
        self.name = f"{network.name(node.rank, port)}.pcap"
        self._wire = f"wire{port}"
        self._scratch = scratch
        self._segments = 0

    def rotate(self) -> None:
        """Begin a new file if the last is full. The two overlap by a few frames."""
        last = self._segments - 1
        if self.node.killed or (last >= 0 and self._file(last).stat().st_size < _SEGMENT_BYTES):
            return
        dump = {"qom-type": "filter-dump", "netdev": self._wire, "file": str(self._file(last + 1))}
        self.node.vm.monitor.run("object-add", id=f"{self._wire}-recent{last + 1}", **dump)
        self._segments += 1
        if last >= 0:
            self.node.vm.monitor.run("object-del", id=f"{self._wire}-recent{last}")
            self._file(last - 1).unlink(missing_ok=True)

    def save(self, folder: Path) -> None:
        """Join the files."""
        with (folder / self.name).open("wb") as joined:
            for number in range(max(0, self._segments - 2), self._segments):
                with self._file(number).open("rb") as segment:
                    segment.seek(_PCAP_HEADER_BYTES if joined.tell() else 0)
                    shutil.copyfileobj(segment, joined)

    def _file(self, number: int) -> Path:
        return self._scratch / f"{self.name}.{number}"


class Artifacts:
    """Does nothing without --artifacts."""

    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._folder = fabric.config.artifacts
        self._captures: list[_Capture] = []
        self._scratch: Path | None = None

    def capture(self) -> None:
        """Start recording frames, unless --pcap keeps them all."""
        if not self._folder or self._fabric.config.pcap:
            return
        self._scratch = Path(tempfile.mkdtemp(prefix=".recent-", dir=self._folder))
        for node in self._fabric.nodes.values():
            ports = range(self._fabric.config.networks)
            self._captures += [_Capture(node, port, self._scratch) for port in ports]
        self._rotate()

    def keep(self) -> None:
        """Save whatever each node can still give, and end the nodes."""
        if not self._folder:
            return
        self._fabric.loop.cancel_timers()
        nodes = self._fabric.nodes.values()
        folders = {node: self._folder / f"node{node.rank}" for node in nodes}
        for node, folder in folders.items():
            folder.mkdir(exist_ok=True)
            # Remove the files of an earlier run, since this run may not replace all of them.
            ports = range(MAX_CARDS * MAX_PORTS)
            captures = (f"{network.name(node.rank, port)}.pcap" for port in ports)
            reports = map(_report_name, range(MAX_CARDS))
            for name in ("counters.txt", "dmesg.txt", *reports, *captures):
                (folder / name).unlink(missing_ok=True)
            self._ask_cards(node, folder)
        for request in ("counters", "dmesg"):
            for node in self._ask_guests(request):
                _write(folders[node] / f"{request}.txt", node.answer)
        for node, folder in folders.items():
            node.kill()
            _write(folder / "console.txt", node.console.lines)
        for capture in self._captures:
            capture.save(folders[capture.node])

    def close(self) -> None:
        """Drop the recordings."""
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _rotate(self) -> None:
        for capture in self._captures:
            with suppress(ConnectionError):  # the node reports that QEMU has gone
                capture.rotate()
        self._fabric.loop.after(_CHECK_SECONDS, self._rotate)

    def _ask_cards(self, node: Node, folder: Path) -> None:
        if node.killed or self._fabric.config.nics[node.rank] not in CARDS:
            return
        for card in range(self._fabric.config.cards):
            with suppress(Error, OSError):  # QEMU has gone, or the card has been unplugged
                report = {x: node.vm.monitor.get(f"nic{card}", x) for x in _CARD_PROPERTIES}
                _write(folder / _report_name(card), [json.dumps(report, indent=1)])

    def _ask_guests(self, request: str) -> list[Node]:
        """The nodes that answered. A guest that hangs is not asked twice."""

        def alive(node: Node) -> bool:
            running = not node.killed and node.vm.process.poll() is None
            return running and node.boots > 0 and not node.console.panicked

        asked = [
            node for node in self._fabric.nodes.values() if alive(node) and not node.unanswered
        ]
        for node in asked:
            node.ask(request)
        deadline = self._fabric.clock() + _ANSWER_SECONDS
        while any(node.unanswered and alive(node) for node in asked):
            if (left := deadline - self._fabric.clock()) <= 0:
                break
            self._fabric.loop.run_once(left)
        return [node for node in asked if node.answer]


def _report_name(card: int) -> str:
    return f"card-{card + 1}.json" if card else "card.json"


def _write(file: Path, lines: Iterable[str]) -> None:
    file.write_text("".join(f"{line}\n" for line in lines))
