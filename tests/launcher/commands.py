# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the project's commands as a user would."""

import os
import subprocess
import tempfile
import unittest
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from rdma_uet.build import host
from rdma_uet.program import CHECKOUT

FABRIC = str(CHECKOUT / "scripts/fabric")
TIMEOUT = 300

PCAP_HEADER_BYTES = 24
# Root without its capabilities is any other user, except that it can read its own cache.
UNPRIVILEGED = ["setpriv", "--securebits=+noroot", "--inh-caps=-all", "--bounding-set=-all"] * (
    os.geteuid() == 0
)

Finished = subprocess.CompletedProcess[str]


def run(*command: str | Path, timeout: float = TIMEOUT, **options) -> Finished:
    """Run any command."""
    return subprocess.run(
        command, capture_output=True, text=True, timeout=timeout, check=False, **options
    )


def script(name: str, *arguments: str | Path, env: Mapping[str, str] | None = None) -> Finished:
    """Run one of scripts/."""
    return run(CHECKOUT / "scripts" / name, *arguments, env=env)


def fabric(*arguments: str | Path) -> Finished:
    """Run `fabric run`."""
    return script("fabric", "run", *arguments)


def in_private_network(program: str, **options) -> Finished:
    """Run bash as the root of namespaces with nothing but loopback. All of it ends with it."""
    host.require("iproute2")
    namespaces = ("--map-root-user", "--net", "--mount", "--pid", "--kill-child")
    prelude = "PATH=$PATH:/usr/sbin; ip link set lo up"
    return run("unshare", *namespaces, "bash", "-e", "-c", f"{prelude}\n{program}", **options)


def children(parent: int, name: str = "") -> list[int]:
    """A process's children, or those whose program's name begins so."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            head, _, fields = stat.read_text().rpartition(")")
        except OSError:  # the process has just ended
            continue
        if int(fields.split()[1]) == parent and head.partition("(")[2].startswith(name):
            found.append(int(stat.parent.name))
    return found


def lines_of(rank: int, output: str) -> list[str]:
    """One node's output."""
    prefix = f"[{rank}] "
    return [line.removeprefix(prefix) for line in output.splitlines() if line.startswith(prefix)]


def verdicts(report: Path) -> dict[str, str]:
    """Each case of a JUnit report, with its kind of result and message, or "" if it passed."""
    return {
        case.attrib["name"]: "".join(f"{x.tag}: {x.get('message')}" for x in case if x.attrib)
        for case in ElementTree.parse(report).iter("testcase")
    }


class CommandTest(unittest.TestCase):
    """Gives each test an empty folder."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assert_succeeded(self, done: Finished) -> None:
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def assert_refused(self, done: Finished, cause: str) -> None:
        """A failure is one line that names its cause, and a non-zero status."""
        self.assertNotEqual(done.returncode, 0)
        self.assertEqual(done.stdout, "")
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)
        self.assertIn(cause, done.stderr)
