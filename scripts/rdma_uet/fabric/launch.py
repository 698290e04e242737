# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher as a library. Anything but a command's own failure raises Error."""

import dataclasses
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from rdma_uet.build import bundles, container, custom, lockdep, qemu
from rdma_uet.build.guest import Layer, guest
from rdma_uet.fabric import accel, cloud, link, memory, share
from rdma_uet.fabric.artifacts import Artifacts
from rdma_uet.fabric.config import Config
from rdma_uet.fabric.injector import Injector
from rdma_uet.fabric.machine import Platform
from rdma_uet.fabric.node import Sink
from rdma_uet.fabric.recorder import recording
from rdma_uet.fabric.running import Fabric, Outcome, Transcript
from rdma_uet.program import Error, UsageError, say

__all__ = ["Outcome", "boot", "capture", "make_folder", "platform", "run", "show"]


def show(rank: int, stream: str, line: bytes) -> None:
    """A sink that prints each line after its node's rank."""
    file = sys.stdout if stream == "stdout" else sys.stderr
    file.buffer.write(b"[%d] %s\n" % (rank, line))
    file.buffer.flush()


def platform(config: Config) -> Platform:
    """Build whatever is missing or out of date."""
    if config.boot:
        return _cloud_platform(config, config.boot)
    emulator = qemu.binary()
    debian = guest(config.packages, _layer(config), config.release)
    stock = accel.choose(config.accel, emulator, debian)
    needs_driver = any(config.nics[rank] == "rdma-uet" for rank in config.here)
    kernel = lockdep.kernel() if config.lockdep else config.kernel
    own = custom.guest(stock.guest, kernel, config.modules, bool(config.image), needs_driver)
    if config.container:
        own = container.guest(own, config.container, needs_driver)
    return Platform(stock.qemu, own, stock.accel, _sandbox(config, own.has_virtiofs), config.cpu)


def _cloud_platform(config: Config, file: Path) -> Platform:
    image = cloud.inspect(config, file, capture)
    stock = accel.choose(config.accel, qemu.binary(), guest(ours=Layer.AGENT))
    sandbox = _sandbox(config, bool(config.share) and cloud.has_virtiofs(image, stock.accel))
    seed = cloud.seed(config, image, capture)
    return dataclasses.replace(stock, sandbox=sandbox, cpu=config.cpu, seed=seed)


def _sandbox(config: Config, has_virtiofs: bool) -> share.Sandbox | None:
    bundles.VIRTIOFSD.files()
    sandbox = share.choose_sandbox(config.share) if config.share and has_virtiofs else None
    if config.share and not sandbox:
        cause = "this host cannot confine virtiofsd" if has_virtiofs else "no virtiofs module"
        say(f"--share: {cause}; using 9p, which is slow and has no shared mmap")
    return sandbox


def _layer(config: Config) -> Layer:
    if any(config.nics[rank] != "connectx3" for rank in config.here):
        return Layer.ALL
    return Layer.PROGRAMS if config.programs else Layer.AGENT


@contextmanager
def boot(config: Config, sink: Sink = show) -> Iterator[Fabric]:
    """A fabric with all links up, for any number of commands. It dies with the calling thread."""
    make_folder("--pcap", config.pcap)
    make_folder("--logs", config.logs)
    make_folder("--artifacts", config.artifacts)
    make_folder("--plot", config.plot and config.plot.parent)
    memory.check(config)
    link.check(config)
    built = platform(config)
    with closing(Fabric(config, sink)) as fabric, closing(Artifacts(fabric)) as artifacts:
        try:
            fabric.power_on(built)
            fabric.await_links()
            artifacts.capture()
            Injector(fabric).schedule()
            with recording(fabric):
                yield fabric
        except Error:
            artifacts.keep()
            fabric.power_off()
            raise
        if fabric.command_failed or any(x.console.fault_lines for x in fabric.nodes.values()):
            artifacts.keep()
        fabric.power_off()


def run(config: Config, command: Sequence[str], sink: Sink = show) -> list[int]:
    """Boot, run the command on every node, and return each node's exit status."""
    with boot(config, sink) as fabric:
        return fabric.run(command)


def capture(config: Config, command: Sequence[str]) -> list[Outcome]:
    """Like run(), but collect the output. QEMU's own counts as standard error."""
    transcript = Transcript(config.here)
    return transcript.outcomes(run(config, command, transcript))


def make_folder(option: str, folder: Path | None) -> None:
    """Make sure that an option's folder exists and can be written."""
    if not folder:
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{option}: cannot create {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise UsageError(f"{option}: cannot write in {folder}")
