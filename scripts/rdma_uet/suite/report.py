# SPDX-License-Identifier: GPL-2.0-or-later
"""Steps, the choice among them, and the tally of their cases.

Names are paths, such as unit/test-cq/wrap: a step's name, followed by one of its cases.
"""

import textwrap
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rdma_uet.program import Error


def _within(name: str, group: str) -> bool:
    return f"{name}/".startswith(f"{group}/")


class Report:
    """Prints and counts cases."""

    def __init__(self, chosen: Sequence[str]) -> None:
        self.chosen = [name.strip("/") for name in chosen]
        self.passed: list[str] = []
        self.failed: list[str] = []
        self.skipped: list[str] = []
        self.retried: list[str] = []

    def wants(self, name: str) -> bool:
        """Whether the user chose this name, a group that holds it, or something within it."""
        return not self.chosen or any(_within(name, x) or _within(x, name) for x in self.chosen)

    def chosen_within(self, name: str) -> list[str]:
        """The chosen parts of a step, relative to it; none if all of it was chosen."""
        if any(_within(name, x) for x in self.chosen):
            return []
        return [x.removeprefix(f"{name}/") for x in self.chosen if _within(x, name)]

    def unmatched(self) -> list[str]:
        """The chosen names that led to no result."""
        names = self.passed + self.failed + self.skipped
        return [
            x
            for x in self.chosen
            if not any(_within(name, x) for name in names)
            and not any(_within(x, name) for name in self.failed)
        ]

    def case(self, name: str, passed: bool, detail: str = "") -> None:
        """Record a result. The detail is shown only for a failure."""
        (self.passed if passed else self.failed).append(name)
        print(f"{'ok  ' if passed else 'FAIL'} {name}", flush=True)
        if detail and not passed:
            print(textwrap.indent(detail.rstrip(), "     "), flush=True)

    def skip(self, name: str, reason: str) -> None:
        """Record a case that did not run. It counts as neither passed nor failed."""
        self.skipped.append(name)
        print(f"skip {name}: {reason}", flush=True)

    def retry(self, name: str, reason: str) -> None:
        """Record that a case started again. Its result is recorded separately."""
        self.retried.append(name)
        print(f"retry {name}: {reason}", flush=True)

    def summarize(self) -> None:
        """Print the failures and the totals. Programs read the last line, so its form is fixed."""
        for name in self.unmatched():
            self.case(name, False, "no case has this name")
        for name in self.failed:
            print(f"failed: {name}")
        print(f"{len(self.skipped)} skipped, {len(self.retried)} retried")
        print(f"{len(self.passed)} passed, {len(self.failed)} failed")


@dataclass(frozen=True)
class Step:
    """Work that reports cases below its own name."""

    name: str
    action: Callable[[Report], None]

    def run(self, report: Report) -> None:
        """Do the work. If it cannot be done, that is a failed case, and later steps still run."""
        started = time.monotonic()
        try:
            self.action(report)
        except Error as error:
            report.case(self.name, False, f"{error.detail}\n{error}".lstrip("\n"))
        except OSError as error:
            report.case(self.name, False, str(error))
        print(f"---- {self.name}: {time.monotonic() - started:.0f} s", flush=True)


def check(name: str, action: Callable[[], None]) -> Step:
    """A step with one case, which passes unless the action raises Error."""

    def run(report: Report) -> None:
        action()
        report.case(name, True)

    return Step(name, run)
