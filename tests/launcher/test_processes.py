# SPDX-License-Identifier: GPL-2.0-or-later
"""How the launcher starts QEMU and tells its end, with a shell script in QEMU's place."""

import os
import resource
from contextlib import closing
from pathlib import Path

from commands import TIMEOUT, CommandTest, run
from rdma_uet.build.guest import Guest
from rdma_uet.fabric import launch
from rdma_uet.fabric.config import MAX_NODES, Config
from rdma_uet.fabric.machine import Platform
from rdma_uet.fabric.running import Fabric
from rdma_uet.program import Error


class Processes(CommandTest):
    def platform(self, program: str) -> Platform:
        qemu, empty = self.folder / "a 'b',\"c\" $d", Path(os.devnull)
        qemu.write_text(f"#!/bin/sh\n{program}\n")
        qemu.chmod(0o755)
        return Platform(qemu, Guest(empty, empty, empty, empty, None), "tcg")

    def test_end_names_its_cause(self) -> None:
        for program, cause in {
            "echo no such; echo option; exit 1": "no such option",
            "exit 3": "QEMU exited with status 3",
            "echo a warning; kill -9 $$": "QEMU was killed by signal 9",
            "echo qemu: terminating on signal 15 from pid 1": "QEMU was killed by signal 15",
            "exit 0": "the guest powered off",
        }.items():
            with self.subTest(program), closing(Fabric(Config(nics=("rxe",)), launch.show)) as one:
                one.power_on(self.platform(program))
                with self.assertRaisesRegex(Error, f"^node 0: {cause}"):
                    one.wait_until(lambda: False, TIMEOUT)

    def test_orphan_does_not_start(self) -> None:
        command = self.platform('printf %s "$@"').bare_machine(1, 256, "a 'b',\"c\" $d")
        self.assertEqual(run(*command).stdout, "".join(command[command.index("-nodefaults") :]))
        self.assertEqual(run("sh", "-c", '"$@"; true', "sh", *command).stdout, "")

    def test_largest_fabric_has_enough_descriptors(self) -> None:
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
        config = Config(nics=("rdma-uet",) * MAX_NODES, ports=2, logs=self.folder)
        with closing(Fabric(config, launch.show)) as fabric:
            fabric.power_on(self.platform("exit 0"))
