# SPDX-License-Identifier: GPL-2.0-or-later
"""connectx3 under the mlx4 drivers of Debian's other kernels. They need nothing built."""

import unittest

from versions import assert_scenarios

from rdma_uet.build import backports, debian
from rdma_uet.build.rootfs import Rootfs, rootfs
from rdma_uet.fabric import config, launch

SCENARIOS = ("mlx4-stock/short", "mlx4-en/short")


class Kernels(unittest.TestCase):
    def check(self, system: Rootfs, option: str) -> None:
        fabric = config.parse(["--nic=connectx3", "--nodes=1", option])
        (booted,) = launch.capture(fabric, ["uname", "-r"])
        self.assertEqual(booted.stdout.strip(), system.release)
        assert_scenarios(self, SCENARIOS, option)

    def test_oldstable(self) -> None:
        self.check(rootfs(debian.OLDSTABLE), f"--release={debian.OLDSTABLE}")

    def test_backports(self) -> None:
        system = backports.system()
        self.check(system, f"--kernel={system.kernel}")
