# SPDX-License-Identifier: GPL-2.0-or-later
"""However the launcher or a VM ends, no VM is left."""

import os
import select
import signal
import subprocess

from commands import FABRIC, CommandTest, children

EXIT_SECONDS = 10
IDLE = ("sh", "-c", "echo up; sleep 100")


class Signals(CommandTest):
    def start(self, *options: str) -> None:
        """Run a fabric until its command has started, and take hold of its VMs."""
        self.launcher = self.enterContext(
            subprocess.Popen(
                # As a terminal's foreground job, even if the tests run in the background.
                ["env", "--default-signal", FABRIC, "run", "--timeout=60", *options, "--", *IDLE],
                start_new_session=True,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        self.addCleanup(self.launcher.kill)
        assert self.launcher.stdout
        self.assertRegex(self.launcher.stdout.readline(), r"\[\d\] up")
        self.vms = [os.pidfd_open(pid) for pid in children(self.launcher.pid)]
        for vm in self.vms:
            self.addCleanup(os.close, vm)
        self.assertEqual(len(self.vms), 2)

    def assert_ends(self, status: int, cause: str = "") -> str:
        errors = self.launcher.communicate(timeout=EXIT_SECONDS)[1]
        self.assertEqual(self.launcher.returncode, status)
        self.assertIn(cause, errors)
        self.assertNotIn("Traceback", errors)
        for vm in self.vms:
            self.assertTrue(select.select([vm], [], [], EXIT_SECONDS)[0], "a VM is still running")
        return errors

    def assert_one_line(self, cause: str) -> None:
        self.assertRegex(self.assert_ends(1), rf"\Afabric: node \d: {cause}.*\n\Z")

    def test_ctrl_c(self) -> None:
        self.start()
        os.killpg(self.launcher.pid, signal.SIGINT)
        self.assert_ends(128 + signal.SIGINT)

    def test_sigterm(self) -> None:
        self.start()
        self.launcher.terminate()
        self.assert_ends(128 + signal.SIGTERM)

    def test_sigkill(self) -> None:
        self.start()
        self.launcher.kill()
        self.assert_ends(-signal.SIGKILL)

    def test_timeout(self) -> None:
        self.start("--timeout=5")
        self.assert_ends(124, "timed out")

    def test_qemu_dies(self) -> None:
        self.start()
        signal.pidfd_send_signal(self.vms[0], signal.SIGKILL)
        self.assert_one_line("QEMU was killed by signal 9")

    def test_qemu_is_terminated(self) -> None:
        self.start()
        signal.pidfd_send_signal(self.vms[0], signal.SIGTERM)
        self.assert_one_line("QEMU was killed by signal 15")
