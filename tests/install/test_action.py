# SPDX-License-Identifier: GPL-2.0-or-later
"""action.yml, with an archive whose launcher only records its arguments. See also full_archive."""

import hashlib
import os
import tarfile
import unittest

import pipelines
import users

from rdma_uet.fabric import config

RECORD = "#!/bin/sh\nprintf '%s\\0' \"$@\" >{}\n"
TEXT = "a b; touch injected $(touch injected) `touch injected` \"'\\ *"


class Action(unittest.TestCase):
    def setUp(self) -> None:
        self.top = users.folder(type(self))
        self.project = self.top / "project"
        for name in "project", "bin", "product/bin":
            (self.top / name).mkdir(parents=True)
        for name, record in (("product/bin/rdma-uet-fabric", "arguments"), ("bin/sudo", "sudo")):
            (self.top / name).write_text(RECORD.format(record))
            (self.top / name).chmod(0o755)
        self.archive = self.top / "product.tar.gz"
        with tarfile.open(self.archive, "w:gz") as archive:
            archive.add(self.top / "product", "rdma-uet-1.0")

    def act(self, *mounts, **inputs) -> str:
        done = pipelines.run_action(self.top, {"archive": self.archive} | inputs, *mounts)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def recorded(self, name: str) -> list[str]:
        return (self.project / name).read_text().split("\0")[:-1]

    def test_the_launcher_accepts_the_defaults(self) -> None:
        self.act(run="true", reports=self.top / "reports")
        _, *options = self.recorded("arguments")
        options = [x for x in options[: options.index("--")] if not x.startswith("--junit=")]
        parsed = config.parse(options)
        self.assertEqual((parsed.nics, parsed.timeout), (("rdma-uet", "rdma-uet"), 600))

    def test_inputs_stay_text(self) -> None:
        archive = self.archive.rename(self.top / TEXT)
        inputs = dict.fromkeys(("run", "nodes", "nic", "share", "timeout", "reports"), TEXT)
        self.act(archive=archive, options=f"--pcap={TEXT}\r\n\n  --logs {TEXT}\n--iommu", **inputs)
        named = [f"--{name}={TEXT}" for name in ("nodes", "nic", "share", "timeout")]
        named += [f"--junit={TEXT}/junit.xml", f"--artifacts={TEXT}"]
        named += [f"--pcap={TEXT}", f"--logs={TEXT}", "--iommu"]
        command = ["bash", "-e", "-o", "pipefail", "-c", TEXT]
        self.assertEqual(self.recorded("arguments"), ["run", *named, "--", *command])
        self.assertEqual([path.name for path in self.project.iterdir()], ["arguments"])

    def test_a_pasted_url_and_checksum_only_install(self) -> None:
        checksum = hashlib.sha256(self.archive.read_bytes()).hexdigest().upper()
        self.act(archive=f" {self.archive.as_uri()}\r\n", sha256=f"{checksum}  product.tar.gz\r\n")
        (folder,) = (self.top / "path").read_text().splitlines()
        self.assertTrue(os.access(f"{folder}/rdma-uet-fabric", os.X_OK))
        self.assertEqual(list(self.project.iterdir()), [])

    def test_bad_inputs_are_named(self) -> None:
        for cause, inputs in {
            '"archive" is empty': {"archive": ""},
            "neither a URL nor a file": {"archive": "missing"},
            "cannot download": {"archive": (self.top / "missing").as_uri()},
            "not a whole archive": {"archive": self.top / "bin/sudo"},
            "does not have the checksum": {"sha256": "0" * 64},
            "must be one --option": {"options": "--memory\n2048"},
        }.items():
            done = pipelines.run_action(self.top, {"archive": self.archive, "run": "true"} | inputs)
            self.assertNotEqual(done.returncode, 0)
            self.assertRegex(done.stdout.splitlines()[-1], f"^::error::.*{cause}")
        self.assertEqual(list(self.project.iterdir()), [])

    def test_kvm_is_opened_to_the_job_only_if_need_be(self) -> None:
        """A plain file stands for the device, and a script for sudo."""
        self.assertIn("has no /dev/kvm", self.act())
        self.assertEqual(self.act("--bind", self.archive, "/dev/kvm"), "")
        self.assertEqual(list(self.project.iterdir()), [])
        closed = ("--ro-bind", self.archive, "/dev/kvm")
        self.assertEqual(self.act(*closed), "")
        granted = ["-n", "setfacl", "-m", f"user:{os.getuid()}:rw", "/dev/kvm"]
        self.assertEqual(self.recorded("sudo"), granted)
        (self.top / "bin/sudo").write_text("#!/bin/sh\nexit 1\n")
        self.assertIn("may not open /dev/kvm", self.act(*closed))
