# SPDX-License-Identifier: GPL-2.0-or-later
"""How scripts/test counts passes, failures, skips and retries. No test here boots a VM."""

import io
import subprocess
import sys
import tempfile
import unittest
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

from rdma_uet.program import CHECKOUT, Error
from rdma_uet.suite import scenarios, unittests
from rdma_uet.suite.report import Report, check

GUEST = CHECKOUT / "tests/guest"
DONE = "# done testing"
MODULE = """
import unittest

class A(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise unittest.SkipTest("no class")
    def test_never(self): pass

class B(unittest.TestCase):
    def test_good(self): pass
    def test_skipped(self): self.skipTest("no tool")
    def test_skipped_too_late(self):
        with self.subTest():
            self.fail()
        self.skipTest("no tool")
"""


class Tally(unittest.TestCase):
    def setUp(self) -> None:
        self.printed = self.enterContext(redirect_stdout(io.StringIO()))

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

    def test_skips_and_retries_have_their_own_totals(self) -> None:
        report = Report(["s/a", "s/b"])
        report.skip("s/a", "no tool")
        report.retry("s/b", "too early")
        report.retry("s/b", "too early")
        report.case("s/b", True)
        report.summarize()
        self.assertEqual(
            self.printed.getvalue().splitlines()[-2:],
            ["1 skipped, 2 retried", "1 passed, 0 failed"],
        )

    def run_module(self, text: str, report: Report) -> None:
        top = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (top / "tests/x").mkdir(parents=True)
        (top / "tests/x/test_sample.py").write_text(text)
        self.enterContext(mock.patch.object(unittests, "CHECKOUT", top))
        self.enterContext(mock.patch.object(sys, "path", [*sys.path]))
        self.addCleanup(sys.modules.pop, "test_sample")
        unittests.steps("x")[0].run(report)

    def test_interrupted_test_is_no_pass(self) -> None:
        report = Report(["x/sample/good"])
        text = MODULE.replace("good(self): pass", "good(self): raise KeyboardInterrupt")
        self.assertRaises(KeyboardInterrupt, self.run_module, text, report)
        self.assertEqual((report.passed, report.failed), ([], ["x/sample/good"]))

    def test_skip_in_a_module_hides_no_other_result(self) -> None:
        report = Report([])
        self.run_module(MODULE, report)
        self.assertEqual(report.passed, ["x/sample/good"])
        self.assertEqual(report.failed, ["x/sample/skipped_too_late"])
        self.assertEqual(report.skipped, ["x/sample/skipped", "x/sample"])


class Scenarios(unittest.TestCase):
    def setUp(self) -> None:
        self.printed = self.enterContext(redirect_stdout(io.StringIO()))
        self.report = Report([])

    def feed(self, *outputs: str, status: int = 0) -> None:
        """Report a run in which each node printed these lines, separated by semicolons."""
        cases = scenarios.Cases("s", len(outputs), self.report)
        for rank, lines in enumerate(outputs):
            for line in lines.split(";"):
                cases.on_line(rank, "stdout", line.encode())
        cases.check_end([status] * len(outputs))

    def run_on_host(self, interpreter: str, name: str, text: str) -> None:
        """Run a scenario that needs no card as the only node."""
        file = Path(self.enterContext(tempfile.TemporaryDirectory()), name)
        file.write_text(f"# fabric:\n{text}")
        scenarios.mark_endings(file.parent)
        variables = {"FABRIC_RANK": "0", "FABRIC_SIZE": "1", "PYTHONPATH": str(GUEST / "lib")}
        settings = [f"{name}={value}" for name, value in variables.items()]
        done = subprocess.run(
            ["env", "PYTHONDONTWRITEBYTECODE=1", *settings, interpreter, file],
            cwd=GUEST,
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
        self.feed(done.stdout.replace("\n", ";"), status=done.returncode)

    def bash(self, text: str) -> None:
        self.run_on_host("bash", "s.sh", f". lib/scenario.sh; {text}")

    def python(self, text: str) -> None:
        self.run_on_host(sys.executable, "s.py", f"import os, sys\nfrom scenario import *\n{text}")

    def assert_counted(self, passed: str, failed: str = "", skipped: str = "") -> None:
        self.assertEqual(
            (self.report.passed, self.report.failed, self.report.skipped),
            tuple([f"s/{x}" for x in names.split()] for names in (passed, failed, skipped)),
        )

    def test_case_must_pass_on_every_node(self) -> None:
        self.feed(f"ok a;ok b;not ok c;{DONE}", f"ok a;why;not ok b;ok c;{DONE}")
        self.assert_counted("a", "b c")
        self.assertIn("[1] why", self.printed.getvalue())

    def test_case_that_a_node_never_reports_fails(self) -> None:
        self.feed(f"ok a;ok b;ok d # SKIP no tool;{DONE}", f"ok a;ok c;{DONE}")
        self.assert_counted("a", "b d c")
        self.assertIn("node 1 never reported", self.printed.getvalue())

    def test_one_node_cannot_report_for_another(self) -> None:
        self.feed(f"ok a;ok a;ok b;ok b;{DONE}", f"ok b;ok b;{DONE}")
        self.assert_counted("b b", "a a")

    def test_every_node_must_reach_the_end(self) -> None:
        for cause, outputs in {
            "node 0 ended": ("ok a;last words", "ok a"),
            "node 1 ended": (f"ok a;last words;{DONE}", "ok a"),
            "early": (f"ok a;{DONE};ok b;last words",),
            "no case": (f"last words;{DONE}",),
        }.items():
            with self.subTest(cause):
                with self.assertRaisesRegex(Error, cause) as raised:
                    self.feed(*outputs)
                self.assertEqual(raised.exception.detail, "[0] last words")

    def test_skip_is_no_pass_and_hides_no_failure(self) -> None:
        skips = "ok a # SKIP no tool;ok b # SKIP;ok c # SKIP no tool"
        self.feed(f"{skips};{DONE}", f"ok a # SKIP no tool;ok b;not ok c;{DONE}")
        self.assert_counted("", "c", "a b")
        self.assertIn("skip s/a: no tool\n", self.printed.getvalue())

    def test_retry_counts_once_for_all_nodes(self) -> None:
        output = f"# retry: x;{'noise;' * 100}# retry: y;ok a;ok b;# retry: z;not ok c;{DONE}"
        self.feed(output, output)
        self.assert_counted("a b", "c")
        self.assertEqual(self.report.retried, ["s/a", "s/a", "s/c"])

    def test_bash_helpers(self) -> None:
        self.bash("check a printf unfinished; check b false; skip c why")
        self.assert_counted("a", "b", "c")
        self.assertRaisesRegex(Error, "early", self.bash, "check a true; exit")
        self.assertRaisesRegex(Error, "broke off", self.bash, "check a true; false")
        self.assertRaisesRegex(Error, "broke off", self.bash, "check a true; false; done_testing")
        self.bash("check a true; done_testing; false")

    def test_python_helpers(self) -> None:
        self.python(
            "def skipped(): raise SkipError('two\\nlines')\n"
            "check('a', lambda: print('unfinished', end=''))\n"
            "check('b', sys.exit); check('c', skipped)"
        )
        self.assert_counted("a", "b", "c")
        early = "check('a', int); check('b', lambda: os._exit(0))"
        self.assertRaisesRegex(Error, "early", self.python, early)

    def test_perftest_cm_tells_of_its_retries(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, text in {
            "fabric-barrier": "true",
            # Only the first attempt leaves the file that says that the client was too early.
            "fabric-pair": "! mkdir once 2>&- || ! touch $(echo $1 | grep -o 'early[^ ]*')",
        }.items():
            (folder / name).write_text(f"#!/bin/sh\nset -f\n{text}\n")
            (folder / name).chmod(0o755)
        tool = GUEST / "compatibility/perftest-cm"
        self.bash(f"cd '{folder}'; PATH=$PWD:$PATH; check a '{tool}' true")
        self.assert_counted("a")
        self.assertEqual(self.report.retried, ["s/a"])

    def test_steps_have_distinct_names(self) -> None:
        """The name of a step does not include its subject's folder."""
        names = [step.name for step in (*scenarios.steps(), *unittests.steps("guest"))]
        self.assertCountEqual(names, set(names))
