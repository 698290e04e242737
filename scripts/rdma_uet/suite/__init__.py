# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the linters and every kind of test, and counts the results."""
