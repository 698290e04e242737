# SPDX-License-Identifier: GPL-2.0-or-later
"""Large fabrics."""

import re
import shutil

import mesh
import test_examples as examples
from commands import FABRIC, CommandTest, lines_of, run
from rdma_uet.program import CHECKOUT

TIMEOUT = 3000


class Scale(CommandTest):
    def test_sixteen_ping_each_other(self) -> None:
        options = ("--nodes=16", "--memory=256", "--timeout=600")
        command = ("bash", "-e", "-c", mesh.HELPERS + mesh.PROGRAM)
        done = run(FABRIC, "run", *options, "--", *command, timeout=TIMEOUT)
        self.assert_succeeded(done)
        self.assertCountEqual(done.stdout.splitlines(), [f"[{x}] meshed" for x in range(16)])

    def test_eight_run_two_uet_jobs(self) -> None:
        arguments = [
            "8" if x == "4" else x for x in examples.command_in("README.md", "uet-alltoall")
        ]
        done = examples.run_in_copy(self.folder, ".", arguments, TIMEOUT)
        self.assert_succeeded(done)
        for rank in range(8):
            self.assertCountEqual(
                lines_of(rank, done.stdout)[-2:], examples.alltoall_output(rank, 8)
            )

    def test_four_run_mpi(self) -> None:
        share = shutil.copytree(CHECKOUT / "tests/guest", self.folder / "share")
        scenario = "compatibility/middleware.sh"
        packages = re.findall(r"--packages (\S+)", (share / scenario).read_text())[0]
        options = ("--nodes=4", f"--packages={packages}", f"--share={share}", "--timeout=900")
        command = (
            "env",
            "SCENARIO_CASES=mpi/collectives",
            "SCENARIO_FULL=",
            "bash",
            scenario,
        )
        done = run(FABRIC, "run", *options, "--", *command, timeout=TIMEOUT)
        self.assert_succeeded(done)
        for rank in range(4):
            self.assertIn("ok mpi/collectives", lines_of(rank, done.stdout), done.stdout)
