# SPDX-License-Identifier: GPL-2.0-or-later
"""A card in a running QEMU, and its reports."""

from rdma_uet.program import CARDS, Error, UsageError
from rdma_uet.qmp import Json, Monitor, qom_path

_FOLDERS = ("/machine/peripheral", "/machine/peripheral-anon")


class Card:
    """The card with the id `device`, or else the VM's only one."""

    def __init__(self, monitor: Monitor, device: str | None) -> None:
        self._monitor = monitor
        self._path = _choose(monitor, device)
        self.reports: list[str] = sorted(
            entry["name"]
            for entry in monitor.run("qom-list", path=self._path)
            if entry["type"] in ("list", "struct")
        )

    def get(self, report: str) -> Json:
        """One report."""
        if report not in self.reports:
            raise UsageError(f"no report is called {report!r}; try {', '.join(self.reports)}")
        return self._monitor.get(self._path, report)

    def seed(self) -> int:
        """The seed of the faults."""
        return int(self._monitor.get(self._path, "fault-seed"))

    def set(self, name: str, value: Json) -> None:
        """Write one of the fault properties."""
        self._monitor.set(self._path, name, value)

    def find(self, number: int) -> dict[str, Json]:
        """The object with this handle and the PDC with this id, each under its report's name."""
        found = {
            report: entry
            for report in self.get("usage")["objects"]
            if report in self.reports
            for entry in self.get(report)
            if entry.get("handle", entry.get("id")) == number
        }
        if not found:
            raise Error(f"the card has no object {number:#x}")
        return found


def _choose(monitor: Monitor, device: str | None) -> str:
    cards = [
        f"{folder}/{child['name']}"
        for folder in _FOLDERS
        for child in monitor.run("qom-list", path=folder)
        if child["type"] in (f"child<{kind}>" for kind in CARDS)
    ]
    if not cards:
        raise Error(f"the VM has no {' or '.join(CARDS)} card")
    chosen = [card for card in cards if device is None or card == qom_path(device)]
    if len(chosen) != 1:
        names = ", ".join(sorted(card.removeprefix(f"{_FOLDERS[0]}/") for card in cards))
        raise UsageError(f"--device must be one of: {names}")
    return chosen[0]
