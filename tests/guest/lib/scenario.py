# SPDX-License-Identifier: GPL-2.0-or-later
"""What Python scenarios share."""

import os
import subprocess
import sys
import traceback
from collections.abc import Callable


class SkipError(Exception):
    """A case cannot run here, for the reason given."""


def barrier() -> None:
    """Return when every node has called it."""
    subprocess.run(["fabric-barrier"], check=True)


def _listed(name: str, variable: str) -> bool:
    return any(f"{name}/".startswith(f"{group}/") for group in os.getenv(variable, "").splitlines())


def check(name: str, case: Callable[[], None]) -> None:
    """Run a case, unless scripts/test was asked only for others or has left it out.

    It is skipped if it raises SkipError, and fails if it raises anything else or exits.
    """
    if os.getenv("SCENARIO_CASES") and not _listed(name, "SCENARIO_CASES"):
        return
    if _listed(name, "SCENARIO_LEFT_OUT"):
        return
    # Each verdict starts a new line, since the case's own output may not have ended its last one.
    try:
        case()
    except SkipError as reason:
        print(f"\nok {name} # SKIP", *str(reason).split(), flush=True)
    except (Exception, SystemExit):
        traceback.print_exc(file=sys.stdout)
        print(f"\nnot ok {name}", flush=True)
    else:
        print(f"\nok {name}", flush=True)
