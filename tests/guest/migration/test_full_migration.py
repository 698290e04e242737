# SPDX-License-Identifier: GPL-2.0-or-later
"""A VM migrates ten times during checked transfers."""

import unittest

import moving


class Migration(unittest.TestCase):
    def test_ten_times(self) -> None:
        moving.check(self, 10)
