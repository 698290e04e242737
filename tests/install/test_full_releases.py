# SPDX-License-Identifier: GPL-2.0-or-later
"""Both cards in each Debian release, and guest-driver/install in each."""

import unittest

import users
from users import run
from versions import assert_scenarios

from rdma_uet.build import debian, module, rootfs, userland
from rdma_uet.build.sources import Snapshot

RPING = "fabric-pair 'rping -s -V -C 3' 'rping -c -V -C 3 -a node0'"
UET = "uet-job -- uet_bw --check --op send,write,read -n 100"
IDENTIFY = '. /etc/os-release; echo "$VERSION_CODENAME $(uname -r)"'
# The node's own files go first, so that they cannot stand in for any that were not installed.
REPLACE = """
    rmmod rdma_uet
    rm "$(modinfo -n rdma_uet)" /etc/libibverbs.d/rdma_uet.driver /usr/bin/uet[-_]*
    rm /usr/lib/x86_64-linux-gnu/{libuetdv*,libibverbs/librdma_uet*}
    cp -r root/. /
    fabric-link-up
"""


class Releases(unittest.TestCase):
    def on_nodes(self, release: str, program: str, *options: str) -> None:
        launcher = (users.script("fabric"), "run", f"--release={release}", "--timeout=300")
        said = run(*launcher, *options, "--", "bash", "-ec", f"{IDENTIFY}\n{program}")
        self.assertIn(f"[1] {release} {rootfs.rootfs(release).release}", said.splitlines())

    def check_cards(self, release: str) -> None:
        for nic, program in {"rdma-uet": f"{RPING}; {UET}", "connectx3": RPING}.items():
            with self.subTest(nic):
                self.on_nodes(release, program, f"--nic={nic}")
                assert_scenarios(self, ["rdma-core/short"], f"--release={release}", f"--nic={nic}")

    def check_installer(self, release: str) -> None:
        """It runs in the guest's system but on the host's CPU, which compiles much faster."""
        folder, system = users.folder(type(self)), rootfs.rootfs(release)
        (Snapshot.of("guest-driver") | module.sources()).write(folder)
        inside = system.enter({"/build": folder, "/rdma-core": userland.rdma_core_source(system)})
        options = (f"--kernel={system.release}", "--rdma-core=/rdma-core", "--destdir=/build/root")
        run(*inside, f"/build/{module.INSTALLER}", *options)
        self.on_nodes(release, f"{REPLACE}{RPING}; {UET}", f"--share={folder}")

    def test_oldstable(self) -> None:
        self.check_cards(debian.OLDSTABLE)

    def test_stable(self) -> None:
        self.check_cards(debian.SUITE)

    def test_testing(self) -> None:
        self.check_cards(debian.TESTING)

    def test_installer_in_oldstable(self) -> None:
        self.check_installer(debian.OLDSTABLE)

    def test_installer_in_testing(self) -> None:
        self.check_installer(debian.TESTING)
