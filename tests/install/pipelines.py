# SPDX-License-Identifier: GPL-2.0-or-later
"""Reads pipeline files, and runs action.yml's steps as GitHub's runner does."""

import json
import re
import subprocess
import unittest
from pathlib import Path
from xml.etree import ElementTree

import users

from rdma_uet.build import host, meson, tools, userns
from rdma_uet.program import CHECKOUT

_TO_JSON = "import json, sys, yaml; json.dump(yaml.safe_load(open(sys.argv[1])), sys.stdout)"


def load(file: str) -> dict:
    """A YAML file of the checkout. Only the system's Python has the parser."""
    host.require("python3-yaml")
    return json.loads(users.run(meson.PYTHON, "-c", _TO_JSON, CHECKOUT / file))


def expand(text: object, context: str, values: dict) -> str:
    """Replace each ${{ CONTEXT.NAME }}."""
    return re.sub(rf"\$\{{\{{ {context}\.(\w+) \}}\}}", lambda x: str(values[x[1]]), str(text))


def run_action(top: Path, given: dict, *mounts: str | Path) -> subprocess.CompletedProcess[str]:
    """Run the steps in top/project, with no network, until one fails. top/bin leads the PATH."""
    host.require("curl")
    action = load("action.yml")
    assert given.keys() <= action["inputs"].keys()
    inputs = {name: x.get("default", "") for name, x in action["inputs"].items()} | given
    added = top / "path"
    added.write_text("")
    sandbox = [*userns.bwrap(), "--die-with-parent", "--unshare-pid", "--unshare-net"]
    sandbox += ["--bind", "/", "/", "--dev", "/dev", "--proc", "/proc", *mounts]
    output = ""
    for step in action["runs"]["steps"]:
        if "if" in step and not inputs[re.fullmatch(r"inputs\.(\w+) != ''", step["if"])[1]]:
            continue
        assert step["shell"] == "bash" and "${{" not in step["run"]
        environment = tools.environment(HOME=str(top), RUNNER_TEMP=str(top), GITHUB_PATH=str(added))
        folders = [*added.read_text().splitlines(), str(top / "bin"), environment["PATH"]]
        environment["PATH"] = ":".join(folders)
        environment |= {k: expand(v, "inputs", inputs) for k, v in step.get("env", {}).items()}
        bash = ("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"])
        done = users.attempt(*sandbox, *bash, env=environment, cwd=top / "project")
        output = done.stdout = output + done.stdout
        if done.returncode:
            break
    return done


def assert_ring_report(test: unittest.TestCase, report: Path) -> None:
    """The JUnit report shows that examples/verbs-ring passed on four nodes."""
    cases = ElementTree.parse(report).findall(".//testcase")
    test.assertEqual([x.get("name") for x in cases], [f"node{rank}" for rank in range(4)])
    for case in cases:
        test.assertIn("are right", case.findtext("system-out", ""))
