# SPDX-License-Identifier: GPL-2.0-or-later
"""The shared folder's server, on hosts that allow more or less. See also guest/share."""

import os
import shutil
import signal
import subprocess
from functools import partial
from unittest import mock

from commands import FABRIC, TIMEOUT, UNPRIVILEGED, CommandTest, lines_of, run
from rdma_uet.fabric import landlock, launch, share
from rdma_uet.fabric.config import Config
from rdma_uet.program import CHECKOUT, Error

FILES = 3000
# An ordinary user, who is the caller as far as files go.
AS_USER = ("unshare", "--map-user=1000", "--map-group=1000")


def setUpModule() -> None:
    launch.platform(Config())


class Share(CommandTest):
    def assert_scenario_passes(self, *prefix: str) -> None:
        for name in "fabric/share.py", "lib/scenario.py":
            shutil.copy(CHECKOUT / "tests/guest" / name, self.folder)
        options = ("--accel=tcg", "--timeout=200", f"--share={self.folder}")
        done = run(*prefix, FABRIC, "run", *options, "--", "python3", "share.py")
        self.assert_succeeded(done)
        self.assertNotIn("not ok", done.stdout)
        self.assertIn("ok shared-map", lines_of(1, done.stdout))

    def test_ordinary_user(self) -> None:
        self.assert_scenario_passes(*AS_USER)

    def test_without_a_sandbox_of_its_own(self) -> None:
        self.require_landlock()
        if not UNPRIVILEGED:
            self.skipTest("only root can become a root without capabilities")
        self.assert_scenario_passes(*UNPRIVILEGED)

    def require_landlock(self) -> None:
        try:
            landlock.call_confined(self.folder, int)
        except OSError as error:
            self.skipTest(f"the kernel has no Landlock: {error}")

    def test_landlock_allows_changes_only_in_the_folder(self) -> None:
        self.require_landlock()
        inside = self.folder / "inside"
        inside.mkdir()
        (self.folder / "file").write_text("mine")
        for program, allowed in {
            "mkdir a && echo >a/b && mv a/b c && ln c a/d && rm -r a c": True,
            "echo >../file": False,
            "rm ../file": False,
            "mv ../file .": False,
            "ln ../file .": False,
            "mkdir ../new": False,
        }.items():
            action = partial(subprocess.run, ["sh", "-c", program], cwd=inside, capture_output=True)
            done = landlock.call_confined(inside, action)
            self.assertEqual(done.returncode == 0, allowed, program)
        self.assertEqual((self.folder / "file").read_text(), "mine")
        (self.folder / "file").unlink()  # the caller is not confined

    def test_suspend_then_a_long_listing_then_a_dead_server(self) -> None:
        for number in range(FILES):
            (self.folder / str(number)).touch()
        count = "awk '/virtio.*-requests/ { print $2 }' /proc/interrupts"
        with (
            self.assertRaisesRegex(Error, "node 0: --share: virtiofsd was killed by signal 9"),
            launch.boot(
                Config(nics=("rdma-uet",), share=self.folder, timeout=200), lambda *_: None
            ) as fabric,
        ):
            fabric.start(["sh", "-c", "echo mem >/sys/power/state"])
            fabric.wait_until(
                lambda: fabric.qmp(0, "query-status")["status"] == "suspended", TIMEOUT
            )
            fabric.qmp(0, "system_wakeup")
            self.assertEqual(fabric.finish(), [0])

            (listing,) = fabric.capture(["sh", "-c", f"{count}; ls -lU | wc -l; {count}"])
            before, lines, after = map(int, listing.stdout.split())
            self.assertEqual(lines, FILES + 1)
            # Without a cache, each file takes several requests.
            self.assertLess(after - before, 2 * FILES)

            os.killpg(fabric.nodes[0].server.process.pid, signal.SIGKILL)
            fabric.wait_until(lambda: False, TIMEOUT)

    def test_9p_where_virtiofsd_cannot_be_confined(self) -> None:
        config = Config(nics=("rdma-uet",), share=self.folder, timeout=60)
        with mock.patch.object(share, "SANDBOXES", ()), mock.patch.object(launch, "say") as say:
            self.assertEqual(
                launch.run(config, ["sh", "-c", "grep -o 'share 9p' /proc/mounts >type"]), [0]
            )
        self.assertEqual((self.folder / "type").read_text(), "share 9p\n")
        self.assertIn("using 9p", say.call_args.args[0])
