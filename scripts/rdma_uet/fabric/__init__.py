# SPDX-License-Identifier: GPL-2.0-or-later
"""Boots a few VMs that are cabled together, and runs a command on each."""
