# SPDX-License-Identifier: GPL-2.0-or-later
"""The lint step that keeps the device's layers one-way."""

import shutil
import tempfile
import unittest
from pathlib import Path

from rdma_uet.program import CHECKOUT
from rdma_uet.suite import layers


class Layers(unittest.TestCase):
    def complaints(self, name, line):
        with tempfile.TemporaryDirectory() as scratch:
            device = shutil.copytree(CHECKOUT / "hw/rdma-uet", Path(scratch, "device"))
            (device / name).parent.mkdir(exist_ok=True)
            with (device / name).open("a") as file:
                print(line, file=file)
            return layers.complaints(device)

    def test_downward(self):
        self.assertEqual(self.complaints("native/ring.c", '#include "hw/rdma-uet/uet/qp.h"'), [])

    def test_refused(self):
        for name, line, text in (
            ("core/port.c", '#include "hw/rdma-uet/roce/roce.h"', "not below core/"),
            ("core/port.h", '#include "uet/uet.h"', "not below core/"),
            ("roce/roce.c", '#include "hw/rdma-uet/uet/uet.h"', "not below roce/"),
            ("cable/cable.c", '#include "hw/rdma-uet/core/core.h"', "not below cable/"),
            ("uet/qp.c", '#include "../core/qp.h"', "name it from hw/rdma-uet/ on"),
            ("core/cq.c", "static struct ruet_cqe last;", "only native/ may know"),
            ("other/new.c", "", "no place among the layers"),
        ):
            with self.subTest(name):
                found = self.complaints(name, line)
                self.assertEqual(len(found), 1, found)
                self.assertTrue(found[0].startswith(name), found)
                self.assertIn(text, found[0])
