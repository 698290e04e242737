# SPDX-License-Identifier: GPL-2.0-or-later
"""Samples every port's counters and queue while a fabric runs, for --plot."""

import csv
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, fields
from itertools import pairwise
from pathlib import Path

from rdma_uet.fabric import plot
from rdma_uet.fabric.plot import Sample
from rdma_uet.fabric.running import Fabric
from rdma_uet.program import CARDS, Error
from rdma_uet.qmp import Json, QmpError

_FIRST_INTERVAL = 0.05
# With this many readings of a port, every other one goes and the interval doubles.
_MOST_READINGS = 4096
# Each port that is read lengthens the interval to at least this, to leave the nodes their CPUs.
_SECONDS_PER_PORT = 0.005
_COUNTERS = (
    "tx_bytes",
    "rx_bytes",
    "rx_ecn_mark",
    "np_cnp_sent",
    "tx_pause_ctrl_phy",
    "rx_trims_phy",
    "rx_discards_phy",
)


class _Reading:
    """One port at one moment, from the card's report `links`."""

    def __init__(self, seconds: float, report: Json) -> None:
        self.seconds = seconds
        self.card_ns: int = report["time-ns"]
        self.link: tuple[int, int, int] = sum(report["queues"]), report["buffer"], report["rate"]
        self.counts: list[int] = [report["counters"].get(name, 0) for name in _COUNTERS]

    def since(self, earlier: "_Reading", node: int, port: int) -> Sample:
        """What has happened between two readings. A reset of the card clears its counters."""
        pairs = zip(self.counts, earlier.counts, strict=True)
        sent, received, *signals = (new - old if new >= old else new for new, old in pairs)
        microseconds = max(self.card_ns - earlier.card_ns, 1) / 1000
        queue, buffer, rate = self.link
        tx_mbit, rx_mbit = (round(8 * each / microseconds, 3) for each in (sent, received))
        seconds = round(self.seconds, 3)
        return Sample(seconds, node, port, rate / 1e6, tx_mbit, rx_mbit, queue, buffer, *signals)


class _Recorder:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._began = time.monotonic()
        ports = len(fabric.nodes) * fabric.config.networks
        self._interval = max(_FIRST_INTERVAL, ports * _SECONDS_PER_PORT)
        self._readings: dict[tuple[int, int], list[_Reading]] = {}

    def tick(self) -> None:
        """Read now, and again after the interval."""
        self.read()
        if any(len(each) >= _MOST_READINGS for each in self._readings.values()):
            self._readings = {key: each[::2] for key, each in self._readings.items()}
            self._interval *= 2
        self._fabric.loop.after(self._interval, self.tick)

    def read(self) -> None:
        """Take one reading of each port that is there."""
        config = self._fabric.config
        for rank, node in self._fabric.nodes.items():
            if node.killed or config.nics[rank] not in CARDS:
                continue
            for card in range(config.cards):
                # The card may have been unplugged. The node reports it if QEMU has gone.
                with suppress(QmpError, OSError):
                    for report in node.vm.monitor.get(f"nic{card}", "links"):
                        key = rank, card * config.ports + report["port"]
                        reading = _Reading(time.monotonic() - self._began, report)
                        self._readings.setdefault(key, []).append(reading)

    def write(self, file: Path) -> None:
        """Write the picture, and the samples beside it."""
        samples = [
            later.since(earlier, *key)
            for key, readings in self._readings.items()
            for earlier, later in pairwise(readings)
        ]
        samples.sort(key=lambda sample: sample.seconds)
        try:
            with file.with_suffix(".csv").open("w", newline="", encoding="utf-8") as table:
                writer = csv.writer(table, lineterminator="\n")
                writer.writerow(field.name for field in fields(Sample))
                writer.writerows(map(astuple, samples))
            title = self._fabric.config.link.replace(",", ", ") or file.stem
            file.write_text(plot.draw(title, samples), encoding="utf-8")
        except OSError as error:
            raise Error(f"--plot: cannot write {error.filename}: {error.strerror}") from error


@contextmanager
def recording(fabric: Fabric) -> Iterator[None]:
    """With --plot, sample until the block ends, and write the files even if it fails."""
    if not fabric.config.plot:
        yield
        return
    recorder = _Recorder(fabric)
    recorder.tick()
    try:
        yield
        recorder.read()
    finally:
        recorder.write(fabric.config.plot)
