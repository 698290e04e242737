# SPDX-License-Identifier: GPL-2.0-or-later
"""Fuzzing, and the coverage of tests and fuzzers."""
