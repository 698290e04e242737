# SPDX-License-Identifier: GPL-2.0-or-later
"""Tells an emulated guest how fast its TSC runs, which is as fast as the host's.

Left to itself the guest times the TSC against a timer. If a busy host interrupts that, the
guest's clock is wrong for good: one that runs fast times out, and reports lock-ups.
"""

import re


def kernel_arguments(cpuinfo: str) -> list[str]:
    """From the host's /proc/cpuinfo, where a constant TSC's MHz are half the BogoMIPS."""
    found = re.search(r"(?m)^bogomips\s*: (\d+\.\d+)$", cpuinfo)
    if not found or "constant_tsc" not in cpuinfo.split():
        return []
    return [f"tsc_early_khz={round(float(found[1]) * 500)}"]
