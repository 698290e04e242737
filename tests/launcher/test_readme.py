# SPDX-License-Identifier: GPL-2.0-or-later
"""The README's commands, taken from the file."""

from commands import CommandTest, in_private_network, run
from rdma_uet.build import host, qemu
from rdma_uet.program import CHECKOUT
from rdma_uet.suite import documents

# From the serial port to the monitor, under -nographic.
TO_MONITOR = "\x01c"


class Readme(CommandTest):
    def test_every_command_has_a_test(self) -> None:
        tested = [
            "scripts/demo",  # guest/commands
            "scripts/test",
            documents.commands("docs/device.md", "scripts/qemu")[0],  # install/full_debian
            documents.command("examples/README.md", "verbs-ring"),  # launcher/examples
        ]
        self.assertEqual(documents.commands("README.md"), tested)

    def test_own_guest_has_a_cabled_card(self) -> None:
        """Its disk is blank here. install/full_debian boots two real ones with this command."""
        host.require("qemu-utils")
        qemu.binary()
        (self.folder / "scripts").symlink_to(CHECKOUT / "scripts")
        self.assert_succeeded(
            run("qemu-img", "create", "-fqcow2", self.folder / "node0.qcow2", "1M")
        )
        command = documents.command("README.md", "scripts/qemu")
        done = in_private_network(
            command, input=f"{TO_MONITOR}info network\nquit\n", cwd=self.folder
        )
        self.assert_succeeded(done)
        self.assertRegex(done.stdout, r"model=connectx3,macaddr=52:54:00:00:00:01\s+\\ wire: ")
