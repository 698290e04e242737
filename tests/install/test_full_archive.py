# SPDX-License-Identifier: GPL-2.0-or-later
"""The archive, on a root that has only a shell, and in the example for GitHub."""

import os
import shutil
import unittest
from pathlib import Path

import pipelines
import users
from users import run

from rdma_uet.build.rootfs import rootfs
from rdma_uet.program import CHECKOUT


class Archive(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.top = users.folder(cls)
        cls.archive = Path(run(users.script("package"), "--only", "archive", cls.top).strip())
        # Each of these characters means something to the loader, Python, QEMU or a shell.
        cls.prefix = cls.top / "a:b;c $d"
        cls.prefix.mkdir()
        run("tar", "-xf", cls.archive, "--strip-components=1", cwd=cls.prefix)
        bare = cls.top / "bare"
        for name in "bin", "dev", "proc", "tmp":
            (bare / name).mkdir(parents=True)
        # This is linked statically, so the root has not even a C library.
        shutil.copy(rootfs().path / "usr/bin/busybox", bare / "bin/sh")
        setpriv = f"{users.PREFIX}/lib/rdma-uet/runtime/bin/setpriv"
        cls.bare = {"system": bare, "prefix": cls.prefix, "setpriv": setpriv}

    def test_demo_on_a_bare_root(self) -> None:
        users.assert_demo(self, **self.bare)

    def test_shared_folder_on_a_bare_root(self) -> None:
        program = "echo host >/tmp/in; rdma-uet-fabric run --nodes 1 --share /tmp -- cp in out"
        done = users.as_plain_user(
            "sh", "-ec", f"{program}; read x </tmp/out; echo $x", **self.bare
        )
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "host\n", ""))

    def test_missing_host_tools_are_named(self) -> None:
        (self.prefix / "disk").write_bytes(bytes(1 << 20))
        for option, cause in {
            "--packages=qperf": "the host lacks apt-get",
            f"--image={users.PREFIX}/disk": "the host lacks mkfs.erofs",
        }.items():
            program = 'RDMA_UET_CACHE=/tmp/cache rdma-uet-fabric run "$0" -- true'
            done = users.as_plain_user("sh", "-c", program, option, **self.bare)
            self.assertEqual(done.returncode, 1)
            self.assertRegex(done.stderr, rf"\Ardma-uet-fabric: {cause}: .*\n\Z")

    def test_runs_through_a_link_whatever_the_environment(self) -> None:
        link = self.top / "link"
        link.symlink_to(self.prefix / "bin/rdma-uet-fabric")
        odd = os.environ | dict.fromkeys(("PYTHONHOME", "PYTHONPATH", "LC_ALL"), "/nonexistent")
        command = ("run", "--nodes=1", "--accel=tcg", f"--share={self.top}", "--", "ls", "bare/bin")
        self.assertEqual(run(link, *command, env=odd), "[0] sh\n")

    def test_packages_on_a_host_with_apt(self) -> None:
        fresh = os.environ | {"RDMA_UET_CACHE": str(self.top / "cache")}
        command = ("run", "--nodes=1", "--accel=tcg", "--packages=hello", "--", "hello")
        said = run(self.prefix / "bin/rdma-uet-fabric", *command, env=fresh)
        self.assertEqual(said, "[0] Hello, world!\n")

    def test_every_command_starts(self) -> None:
        for name in "demo", "fabric", "inspect", "qemu":
            done = users.as_plain_user(f"rdma-uet-{name}", "--help", **self.bare)
            self.assertEqual((done.returncode, done.stderr), (0, ""), name)

    def test_github_example_runs_as_written(self) -> None:
        (job,) = pipelines.load("examples/pipelines/github-actions.yml")["jobs"].values()
        self.assertNotIn("container", job)
        _checkout, ours, upload = job["steps"]
        self.assertEqual(ours["uses"], "./.github/actions/rdma-uet")
        project = shutil.copytree(CHECKOUT / "examples/verbs-ring", self.top / "project")
        variables = {"RDMA_UET_ARCHIVE": self.archive.as_uri()}
        given = {k: pipelines.expand(v, "vars", variables) for k, v in ours["with"].items()}
        done = pipelines.run_action(self.top, given)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        pipelines.assert_ring_report(self, project / upload["with"]["path"] / "junit.xml")
