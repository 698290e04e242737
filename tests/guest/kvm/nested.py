# SPDX-License-Identifier: GPL-2.0-or-later
"""A host with KVM, wherever the tests run: an emulated node that has the installed product.

QEMU emulates AMD's virtualization extensions well enough for Linux's kvm_amd. The nodes that the
launcher starts in there have real VM exits and interrupt injection, but none of KVM's speed.
"""

import tempfile
import unittest
from pathlib import Path

from rdma_uet.build import cache, tools
from rdma_uet.build.sources import Snapshot
from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config
from rdma_uet.package import prefix

# What our QEMU needs and a node lacks.
LIBRARIES = ("libglib2.0-0t64", "libisal2", "libslirp0")
# Linux registers this clock only if CPUID names KVM as the hypervisor, which TCG never does.
IS_UNDER_KVM = "grep -qw kvm-clock /sys/devices/system/clocksource/*/available_clocksource"


class NestedTest(unittest.TestCase):
    """The tests of a class share one host, whose working folder has usr/ and tests/."""

    cpus = 1

    @classmethod
    def setUpClass(cls) -> None:
        # In the cache, so that hard links can stand in for copies of the guest's disks.
        share = Path(cls.enterClassContext(tempfile.TemporaryDirectory(dir=cache.work_tree("kvm"))))
        tools.output(["cp", "--archive", "--link", prefix.files(), share / "usr"])
        Snapshot.of("tests/guest/kvm", "tests/guest/migration").write(share)
        config = Config(
            nics=("rdma-uet",),
            accel="tcg",
            cpu="max",
            cpus=cls.cpus,
            memory=3072,
            packages=LIBRARIES,
            share=share,
            timeout=1800,
        )
        cls.host = cls.enterClassContext(launch.boot(config))
        # The first half shows that the check can fail.
        (done,) = cls.host.capture(["sh", "-c", f"! {IS_UNDER_KVM} && modprobe kvm_amd"])
        assert done.status == 0, done

    def run_on_host(self, *command: str) -> str:
        """The output of a command that must succeed, with no warning from QEMU or the launcher."""
        (done,) = self.host.capture(command)
        self.assertEqual((done.status, done.stderr), (0, ""), done.stdout)
        return done.stdout

    def run_on_nodes(self, options: str, program: str) -> str:
        """Boot nodes with these options and run bash on them, if they really are under KVM."""
        launcher = ("usr/bin/rdma-uet-fabric", "run", "--accel=kvm", "--memory=384")
        # What the nodes' programs say must not be taken for a warning.
        checked = f"exec 2>&1; set -x; {IS_UNDER_KVM}; {program}"
        return self.run_on_host(*launcher, *options.split(), "--", "bash", "-ec", checked)
