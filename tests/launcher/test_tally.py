# SPDX-License-Identifier: GPL-2.0-or-later
"""A failure on any node must reach the tally."""

import io
import unittest
from contextlib import redirect_stdout

from rdma_uet.program import Error
from rdma_uet.suite.report import Report, check
from rdma_uet.suite.scenarios import Cases


class Tally(unittest.TestCase):
    def setUp(self) -> None:
        self.printed = self.enterContext(redirect_stdout(io.StringIO()))

    def test_case_needs_every_node_that_reports_it(self) -> None:
        report = Report([])
        cases = Cases("s", 2, report)
        for rank, lines in enumerate(("ok a;ok b;not ok c;last words", "ok a;why;not ok b;ok d")):
            for line in lines.split(";"):
                cases.on_line(rank, "stdout", line.encode())
        self.assertEqual(cases.finish(), "[0] last words")
        self.assertEqual((report.passed, report.failed), (["s/a", "s/d"], ["s/b", "s/c"]))
        self.assertIn("[1] why", self.printed.getvalue())

    def test_step_that_breaks_is_a_failure(self) -> None:
        def action() -> None:
            raise Error("no compiler")

        report = Report([])
        check("lint/x", action).run(report)
        self.assertEqual((report.passed, report.failed), ([], ["lint/x"]))

    def test_choice_follows_whole_path_components(self) -> None:
        report = Report(["unit/test-cq/wrap", "lint"])
        names = ("unit", "unit/test-cq", "unit/test-cqx", "lint/mypy", "sanitized/unit")
        self.assertEqual(list(filter(report.wants, names)), ["unit", "unit/test-cq", "lint/mypy"])
        self.assertEqual(report.chosen_within("unit/test-cq"), ["wrap"])
        report.case("lint/mypy", True)
        self.assertEqual(report.unmatched(), ["unit/test-cq/wrap"])
