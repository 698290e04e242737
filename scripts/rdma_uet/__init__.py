# SPDX-License-Identifier: GPL-2.0-or-later
"""Set-up, launcher, test runner and benchmark behind the commands in scripts/."""
