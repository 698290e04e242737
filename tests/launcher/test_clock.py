# SPDX-License-Identifier: GPL-2.0-or-later
"""An emulated guest is told the rate of its TSC."""

from pathlib import Path

from commands import CommandTest, fabric, lines_of
from rdma_uet.fabric import clock


class Clock(CommandTest):
    def test_rate_is_half_the_bogomips(self) -> None:
        cpu = "cpu MHz\t\t: 800.000\nflags\t\t: tsc constant_tsc\nbogomips\t: 4890.81\n\n"
        self.assertEqual(clock.kernel_arguments(cpu * 2), ["tsc_early_khz=2445405"])

    def test_nothing_is_guessed(self) -> None:
        for cpu in ("", "flags\t: constant_tsc\n", "flags\t: tsc\nbogomips\t: 4890.81\n"):
            self.assertEqual(clock.kernel_arguments(cpu), [])

    def test_guest_does_not_calibrate(self) -> None:
        rate = clock.kernel_arguments(Path("/proc/cpuinfo").read_text())
        if not rate:
            self.skipTest("the host's TSC has no constant rate")
        done = fabric("--nodes=1", "--accel=tcg", "--", "dmesg")
        self.assert_succeeded(done)
        log = "\n".join(lines_of(0, done.stdout))
        self.assertIn(f"tsc: Detected {int(rate[0].partition('=')[2]) / 1000:.3f} MHz", log)
        self.assertNotRegex(log, "tsc: .*(PIT calibration|against PIT|reference calibration)")
