# SPDX-License-Identifier: GPL-2.0-or-later
"""Measures this device beside Soft-RoCE and the host's UDP path."""
