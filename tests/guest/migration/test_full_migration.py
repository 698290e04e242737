# SPDX-License-Identifier: GPL-2.0-or-later
"""A VM migrates ten times during checked transfers."""

import unittest

import migrations


class Migration(unittest.TestCase):
    def test_ten_times(self) -> None:
        migrations.check(self, 10)

    def test_connectx3(self) -> None:
        migrations.check(self, 10, migrations.CONNECTX3)
