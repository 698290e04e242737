# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher as a library. Anything but a command's own failure raises Error."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import qemu
from rdma_uet.build.guest import guest
from rdma_uet.fabric import accel, network
from rdma_uet.fabric.config import Config
from rdma_uet.fabric.machine import Platform
from rdma_uet.fabric.node import Node
from rdma_uet.fabric.session import Session, Sink
from rdma_uet.program import UsageError


def show(rank: int, stream: str, line: bytes) -> None:
    """A sink that prints each line after its node's rank."""
    file = sys.stdout if stream == "stdout" else sys.stderr
    file.buffer.write(b"[%d] %s\n" % (rank, line))
    file.buffer.flush()


def platform(config: Config) -> Platform:
    """Build whatever is missing or out of date."""
    return accel.choose(config.accel, qemu.binary(), guest(config.packages))


def run(config: Config, command: Sequence[str], sink: Sink = show) -> list[int]:
    """Boot, run the command on every node, and return each node's exit status."""
    _make_folder("--pcap", config.pcap)
    _make_folder("--logs", config.logs)
    built = platform(config)
    with closing(ExitStack()) as stack:
        ports = range(0 if config.wire == "user" else config.ports)
        # A single node's cables lead to sockets that nobody reads.
        cables = [stack.enter_context(network.cable(config)) for _ in ports]
        nodes = []
        for rank in range(config.nodes):
            ends = [cable[rank].fileno() for cable in cables]
            nodes.append(stack.enter_context(closing(Node(built, config, rank, ends))))
            if config.logs:
                stack.callback(_save_console, nodes[-1], config.logs)
        return Session(nodes, command, sink).run(config.timeout)


@dataclass(frozen=True)
class Outcome:
    """What the command did on one node."""

    status: int
    stdout: str
    stderr: str


def capture(config: Config, command: Sequence[str]) -> list[Outcome]:
    """Like run(), but collect the output. QEMU's own counts as standard error."""
    texts = [{"stdout": "", "stderr": ""} for _ in range(config.nodes)]

    def collect(rank: int, stream: str, line: bytes) -> None:
        texts[rank][stream.replace("qemu", "stderr")] += line.decode(errors="replace") + "\n"

    statuses = run(config, command, collect)
    return [Outcome(status, **text) for status, text in zip(statuses, texts, strict=True)]


def _make_folder(option: str, folder: Path | None) -> None:
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{option}: cannot create {folder}: {error.strerror}") from error


def _save_console(node: Node, folder: Path) -> None:
    (folder / f"node{node.rank}.log").write_text("".join(f"{x}\n" for x in node.console))
