# SPDX-License-Identifier: GPL-2.0-or-later
"""The OCI image, which umoci unpacks and runc runs without privileges."""

import json
import shutil
import unittest

import pipelines
import users
from users import run

from rdma_uet.build import host, tools
from rdma_uet.package import metadata
from rdma_uet.program import CHECKOUT


class Image(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        host.require("runc", "skopeo", "umoci")
        cls.top = users.folder(cls)
        cls.archive = run(users.script("package"), "--only", "image", cls.top).strip()
        (cls.top / "layout").mkdir()
        run("tar", "-xf", cls.archive, cwd=cls.top / "layout")
        image = f"--image=layout:{metadata.version()}"
        run("umoci", "unpack", "--rootless", image, "bundle", cwd=cls.top)
        cls.settings = (cls.top / "bundle/config.json").read_text()

    def container(self, **process) -> str:
        """The output of the image's own command, or of another. It has a network of its own."""
        settings = json.loads(self.settings)
        settings["process"] |= {"terminal": False, **process}
        settings["linux"]["namespaces"].append({"type": "network"})
        (self.top / "bundle/config.json").write_text(json.dumps(settings))
        runc = ("runc", "--root=state", "--rootless=true", "run", "--bundle=bundle", "rdma-uet")
        return run(*runc, cwd=self.top, env=tools.environment())

    def test_demo(self) -> None:
        said = self.container()
        self.assertIn("ping data: rdma-ping-2", said)
        self.assertIn("RDMA works.", said)

    def test_gitlab_example_runs_as_written(self) -> None:
        (job,) = pipelines.load("examples/pipelines/gitlab-ci.yml").values()
        self.assertEqual(job["image"], "$RDMA_UET_IMAGE")
        project = self.top / "bundle/rootfs/srv/project"
        shutil.copytree(CHECKOUT / "examples/verbs-ring", project)
        self.container(args=["sh", "-ec", "\n".join(job["script"])], cwd="/srv/project")
        pipelines.assert_ring_report(self, project / job["artifacts"]["reports"]["junit"])

    def test_it_is_also_what_docker_saves(self) -> None:
        name = f"localhost/rdma-uet:{metadata.version()}"
        seen = json.loads(run("skopeo", "inspect", f"docker-archive:{self.archive}:{name}"))
        self.assertEqual((seen["Os"], seen["Architecture"]), ("linux", "amd64"))
        self.assertEqual(len(seen["Layers"]), 2)
