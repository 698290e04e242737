# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands of examples/README.md that test_examples.py does not run as they stand."""

import test_examples as examples
from commands import CommandTest, lines_of


class Examples(CommandTest):
    def test_verbs_ring_example(self) -> None:
        arguments = examples.command_in("README.md", "verbs-ring")
        done = examples.run_in_copy(self.folder, ".", arguments)
        self.assert_succeeded(done)
        self.assertEqual(done.stdout.count("are right"), 4)

    def test_uet_alltoall(self) -> None:
        done = examples.run_in_copy(
            self.folder, ".", examples.command_in("README.md", "uet-alltoall")
        )
        self.assert_succeeded(done)
        for rank in range(4):
            self.assertCountEqual(
                lines_of(rank, done.stdout)[-2:], examples.alltoall_output(rank, 4)
            )

    def test_rss_example(self) -> None:
        done = examples.run_in_copy(
            self.folder, ".", examples.command_in("README.md", "rss-spread")
        )
        self.assert_succeeded(done)
