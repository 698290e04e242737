# SPDX-License-Identifier: GPL-2.0-or-later
"""The `test` command."""

import sys

from rdma_uet.build import host, userns
from rdma_uet.program import Parser, UsageError, replace_process
from rdma_uet.suite import compiled, lint, scenarios, unittests
from rdma_uet.suite.report import Report, Step


def _is_named(step: Step, names: list[str]) -> bool:
    return any(f"{name}/".startswith(f"{step.name}/") for name in names)


def main(arguments: list[str]) -> int:
    """Run the chosen steps, and end with the tally."""
    parser = Parser(description="Set up, lint and test.")
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a group, step or case, as in lint, unit/test-queues or guest/roce (default: all)",
    )
    parser.add_argument("--full", action="store_true", help="also run the long scenarios")
    parser.add_argument("--list", action="store_true", help="only name the steps")
    options = parser.parse_args(arguments)
    report = Report(options.names)
    steps = [
        *lint.steps(),
        *compiled.steps(),
        *unittests.steps("launcher"),
        *scenarios.steps(),
        *unittests.steps("guest"),
        *unittests.steps("install"),
    ]
    for name in options.names:
        if not any(Report([name]).wants(step.name) for step in steps):
            raise UsageError(f"no step matches {name!r}; --list names them")
    steps = [step for step in steps if report.wants(step.name)]
    if not options.full:
        steps = [s for s in steps if not scenarios.is_long(s.name) or _is_named(s, options.names)]
    if options.list:
        print("\n".join(step.name for step in steps))
        return 0
    # Any other host is told so once, and not by every step.
    host.require("util-linux")
    if prefix := userns.prefix():
        replace_process(["/usr/bin/env", *prefix, sys.executable, *sys.orig_argv[1:]])
    for step in steps:
        step.run(report)
    report.summarize()
    return int(bool(report.failed))
