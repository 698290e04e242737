# SPDX-License-Identifier: GPL-2.0-or-later
"""What a QEMU process takes of the host."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

_MAPPING = re.compile(
    r"^[0-9a-f]+-[0-9a-f]+ (?P<access>\S+).*?^Size: +(?P<size>\d+).*?^Rss: +(?P<resident>\d+)",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Process:
    """A running QEMU."""

    pid: int

    def cpu_seconds(self) -> float:
        """User and system time of all its threads."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def resident_mebibytes(self, guest_memory: int) -> float:
        """Resident memory, less the guest's RAM of so many MiB and TCG's translated code."""
        mappings = _MAPPING.finditer(Path(f"/proc/{self.pid}/smaps").read_text())
        counted = (
            int(mapping["resident"])
            for mapping in mappings
            if int(mapping["size"]) >> 10 < guest_memory and not mapping["access"].startswith("rwx")
        )
        return sum(counted) / 1024
