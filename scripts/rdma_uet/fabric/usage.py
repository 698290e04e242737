# SPDX-License-Identifier: GPL-2.0-or-later
"""What a QEMU process takes of the host."""

import os
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Process:
    """A running QEMU."""

    pid: int

    def cpu_seconds(self) -> float:
        """User and system time of all its threads."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def descriptors(self) -> int:
        """How many files it has open."""
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))

    def own_kibibytes(self, guest_memory: int, *fields: str) -> int:
        """The sum of fields of smaps, but for the guest's RAM of so many MiB and TCG's code."""
        smaps = Path(f"/proc/{self.pid}/smaps").read_text()
        total = 0
        for mapping in re.split(r"^(?=[0-9a-f]+-)", smaps, flags=re.MULTILINE)[1:]:
            sizes = {key: int(kib) for key, kib in re.findall(r"(\w+): +(\d+) kB", mapping)}
            if sizes["Size"] >> 10 < guest_memory and not mapping.split()[1].startswith("rwx"):
                total += sum(sizes[field] for field in fields)
        return total
