# SPDX-License-Identifier: GPL-2.0-or-later
"""The README's two commands, on the last commit, in a Debian 13 that has only git and Python."""

from system import SystemTest

from rdma_uet.build import debian, host, tools, userns
from rdma_uet.program import CHECKOUT


class FreshRoot(SystemTest):
    def test_demo_and_tests(self) -> None:
        host.require("git")
        self.mmdebstrap("--include=git,python3", debian.expiry_option())
        self.as_root("git", "-C", CHECKOUT, "bundle", "create", self.system / "bundle", "HEAD")
        self.as_root(*self.enter(), "git", "clone", "/bundle", "/checkout")
        for name in "demo", "test":
            command = [*self.sudo, *self.enter(), f"/checkout/scripts/{name}"]
            tools.step(f"Running scripts/{name} in a fresh Debian", command)

    def enter(self) -> list[str]:
        """Not chroot, in which Linux refuses to make user namespaces."""
        prefix = [*userns.bwrap(), "--die-with-parent", "--unshare-pid", "--cap-add", "ALL"]
        prefix += ["--bind", str(self.system), "/", "--dev-bind", "/dev", "/dev", "--chdir", "/"]
        prefix += ["--proc", "/proc", "--ro-bind", "/sys", "/sys"]
        return [*prefix, "--setenv", "HOME", "/root", "--unsetenv", "TMPDIR"]
