# SPDX-License-Identifier: GPL-2.0-or-later
"""The examples' commands, taken from their own files."""

import re
import shlex
import shutil
import textwrap
from pathlib import Path
from xml.etree import ElementTree

from commands import FABRIC, CommandTest, Finished, in_private_network, lines_of, run, verdicts
from rdma_uet.build import qemu
from rdma_uet.program import CHECKOUT
from rdma_uet.suite import documents

EXAMPLES = CHECKOUT / "examples"


def command_in(file: str, word: str) -> list[str]:
    """The arguments of the launcher in the one command of a file that has this word."""
    return shlex.split(documents.command(f"examples/{file}", word))[1:]


def run_in_copy(folder: Path, place: str, arguments: list[str], timeout: float = 600) -> Finished:
    """The examples build in their own folders."""
    shutil.copytree(
        EXAMPLES, folder / "examples", ignore=shutil.ignore_patterns("ring", "alltoall")
    )
    return run(FABRIC, *arguments, cwd=folder / place, timeout=timeout)


def alltoall_output(rank: int, nodes: int) -> list[str]:
    right = f"{8 * (nodes - 1)} blocks from {nodes - 1} ranks are right"
    return [f"job {job}, rank {rank}: {right}" for job in (1, 2)]


class Examples(CommandTest):
    def assert_ring(self, done: Finished) -> None:
        self.assert_succeeded(done)
        for rank in range(4):
            expected = f"1048576 bytes from node{(rank - 1) % 4} are right"
            self.assertIn(expected, lines_of(rank, done.stdout))

    def test_verbs_ring(self) -> None:
        self.assert_ring(run_in_copy(self.folder, ".", command_in("README.md", "verbs-ring")))

    def test_verbs_ring_in_a_pipeline(self) -> None:
        """install/full_portable runs the whole of each example."""
        arguments = command_in("pipelines/gitlab-ci.yml", "test.sh")
        self.assert_ring(run_in_copy(self.folder, "examples/verbs-ring", arguments))
        report = self.folder / "examples/verbs-ring/rdma/junit.xml"
        self.assertEqual(verdicts(report), {f"node{rank}": "" for rank in range(4)})

    def test_sample_of_the_manual(self) -> None:
        manual = (CHECKOUT / "docs/pipelines.md").read_text()
        (sample,) = re.findall(r"(?ms)^( *#!/bin/sh\n.*?)^ *```", manual)
        (self.folder / "test.sh").write_text(textwrap.dedent(sample))
        (self.folder / "test.sh").chmod(0o755)
        arguments = shlex.split(documents.command("docs/pipelines.md", "--junit"))[1:]
        done = run(FABRIC, *arguments, cwd=self.folder, timeout=900)
        self.assert_succeeded(done)
        self.assertRegex(lines_of(1, done.stdout)[-1], "^ping data: rdma-ping-2")

    def test_uet_alltoall(self) -> None:
        done = run_in_copy(self.folder, ".", command_in("README.md", "uet-alltoall"))
        self.assert_succeeded(done)
        for rank in range(4):
            self.assertCountEqual(lines_of(rank, done.stdout)[-2:], alltoall_output(rank, 4))

    def test_rss_spread(self) -> None:
        self.assert_succeeded(run_in_copy(self.folder, ".", command_in("README.md", "rss-spread")))

    def test_libvirt_arguments(self) -> None:
        domain = ElementTree.parse(EXAMPLES / "libvirt.xml")
        arguments = [x.attrib["value"] for x in domain.findall(".//{*}arg")]
        machine = ["-M", "q35", "-nodefaults", "-display", "none", "-S", "-monitor", "stdio"]
        command = shlex.join([str(qemu.binary()), *machine, *arguments])
        # Its UDP ports are fixed.
        done = in_private_network(command, input="info network\nquit\n")
        self.assert_succeeded(done)
        self.assertRegex(done.stdout, r"nic0: .*52:54:00:77:01:01\s+\\ wire0: ")
