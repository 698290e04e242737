# SPDX-License-Identifier: GPL-2.0-or-later
"""connectx3 under the mlx4 drivers of Debian's other kernels. They need nothing built."""

import unittest
from pathlib import Path

from versions import assert_scenarios

from rdma_uet.build import backports, oldstable
from rdma_uet.fabric import config, launch

SCENARIOS = ("mlx4-stock/short", "mlx4-en/short")


class Kernels(unittest.TestCase):
    def check(self, kernel: Path) -> None:
        fabric = config.parse(["--nic=connectx3", "--nodes=1", f"--kernel={kernel}"])
        (booted,) = launch.capture(fabric, ["uname", "-r"])
        self.assertEqual(f"vmlinuz-{booted.stdout.strip()}", kernel.name)
        assert_scenarios(self, SCENARIOS, f"--kernel={kernel}")

    def test_oldstable(self) -> None:
        self.check(oldstable.kernel())

    def test_backports(self) -> None:
        self.check(backports.system().kernel)
