# SPDX-License-Identifier: GPL-2.0-or-later
"""The cases of the module in kernel/, which uses verbs that no stock kernel consumer does."""

import shutil
import tempfile
import unittest
from pathlib import Path

from rdma_uet.build import lockdep, module, tools
from rdma_uet.build.rootfs import rootfs
from rdma_uet.build.sources import Snapshot
from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config

PROGRAM = """
    insmod kernel_verbs.ko device=$FABRIC_DEV test=$0 || { dmesg | tail -n 5; exit 1; }
    rmmod kernel_verbs
"""


def build(config):
    """Put the module in the shared folder."""
    file = Path(module.TEST_FOLDER, "kernel_verbs.ko")
    if config.lockdep:
        Snapshot.of(module.TEST_FOLDER).mirror(config.share)
        tools.output(["make", "-C", lockdep.headers(), f"M={config.share / file.parent}"])
        shutil.copy(config.share / file, config.share)
    else:
        with module.test_tree(rootfs()) as tree:
            shutil.copy(tree.path / file, config.share)


class KernelVerbs(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        share = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        config = Config(nics=("rdma-uet",), share=share, timeout=120)
        build(config)
        cls.fabric = cls.enterClassContext(launch.boot(config))

    def passes(self, case):
        (outcome,) = self.fabric.capture(["bash", "-c", PROGRAM, case])
        self.assertEqual(outcome.status, 0, outcome)

    def test_atomics(self):
        self.passes("atomics")

    def test_zero_based(self):
        self.passes("zero-based")

    def test_armed_late(self):
        self.passes("armed-late")

    def test_cq_resize(self):
        self.passes("cq-resize")

    def test_srq_resize(self):
        self.passes("srq-resize")
