# SPDX-License-Identifier: GPL-2.0-or-later
"""What is remembered of whether KVM works."""

import os
import time
from unittest import mock

from commands import CommandTest
from rdma_uet.fabric import accel


class Probe(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, RDMA_UET_CACHE=str(self.folder)))
        self.say = self.enterContext(mock.patch.object(accel, "say"))

    def test_one_failure_is_not_believed_and_a_success_is(self) -> None:
        probe = mock.Mock(side_effect=[False, True])
        self.assertEqual([accel.kvm_works(probe) for _ in range(3)], [False, True, True])

    def test_repeated_failures_are_believed_for_an_hour_at_most(self) -> None:
        probe = mock.Mock(return_value=False)
        for _ in range(5):
            self.assertFalse(accel.kvm_works(probe))
        self.assertEqual(probe.call_count, 2)
        with mock.patch.object(time, "time", return_value=time.time() + 3601):
            for _ in range(5):
                self.assertFalse(accel.kvm_works(probe))
            self.assertTrue(accel.kvm_works(lambda: True))
        self.assertEqual(probe.call_count, 7)
        self.assertEqual(self.say.call_count, 2, "only the first probe is announced")
