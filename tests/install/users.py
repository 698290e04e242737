# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs commands as somebody would who installs the product."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from rdma_uet.build import cache, tools, userns
from rdma_uet.program import CHECKOUT

TIMEOUT = 3600
NOBODY = 65534
# Where as_plain_user() puts a prefix.
PREFIX = "/tmp/it's a,b"
# For commits in throw-away repositories.
AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "A Test"), ("EMAIL", "test@example.invalid"))
}


def attempt(*command, env=None, cwd=None) -> subprocess.CompletedProcess[str]:
    """Run a command that may fail."""
    return subprocess.run(
        command,
        env=env or os.environ | AUTHOR,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=TIMEOUT,
        check=False,
    )


def run(*command, env=None, cwd=None) -> str:
    """The output of a command that must succeed."""
    done = attempt(*command, env=env, cwd=cwd)
    if done.returncode:
        said = "\n".join((done.stdout + done.stderr).splitlines()[-80:])
        raise AssertionError(f"status {done.returncode} from {command}\n{said}")
    return done.stdout


def script(name: str) -> Path:
    """One of scripts/."""
    return CHECKOUT / "scripts" / name


def folder(test: type[unittest.TestCase]) -> Path:
    """A folder, with an awkward name, that lasts as long as a class of tests."""
    return Path(test.enterClassContext(tempfile.TemporaryDirectory(prefix="it's a,b ")))


def as_plain_user(
    *command, system: Path = Path("/"), prefix: Path | None = None, setpriv: str = "setpriv"
):
    """Run unprivileged, with no checkout, cache, home, network or KVM, and a prefix in /tmp."""
    sandbox = [*userns.bwrap(), "--die-with-parent", "--unshare-pid", "--unshare-net"]
    sandbox += ["--ro-bind", system, "/", "--dev", "/dev", "--proc", "/proc", "--chdir", "/"]
    if system == Path("/"):
        sandbox += ["--tmpfs", CHECKOUT, "--tmpfs", cache.root()]
    sandbox += ["--perms", "1777", "--tmpfs", "/tmp"]
    environment = tools.environment(HOME="/nonexistent", TMPDIR="/tmp")
    if prefix:
        sandbox += ["--ro-bind", prefix, PREFIX]
        environment["PATH"] += f":{PREFIX}/bin"
    if os.geteuid() == 0:
        sandbox += [setpriv, f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return attempt(*sandbox, *command, env=environment)


def assert_demo(test: unittest.TestCase, **where) -> None:
    """The installed demo runs to its end, with nothing left to build."""
    done = as_plain_user("rdma-uet-demo", **where)
    test.assertEqual((done.returncode, done.stderr), (0, ""), done.stdout)
    test.assertIn("ping data: rdma-ping-2", done.stdout)
    test.assertIn("RDMA works. Run your own program with: rdma-uet-fabric run", done.stdout)
