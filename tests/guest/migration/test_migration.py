# SPDX-License-Identifier: GPL-2.0-or-later
"""A VM migrates twice during checked transfers."""

import unittest

import migrations


class Migration(unittest.TestCase):
    def test_twice(self) -> None:
        migrations.check(self, 2)
