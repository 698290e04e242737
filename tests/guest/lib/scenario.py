# SPDX-License-Identifier: GPL-2.0-or-later
"""What Python scenarios share."""

import os
import subprocess
import sys
import traceback
from collections.abc import Callable


def barrier() -> None:
    """Return when every node has called it."""
    subprocess.run(["fabric-barrier"], check=True)


def check(name: str, case: Callable[[], None]) -> None:
    """Run a case, unless scripts/test was asked only for others. It fails if it raises."""
    chosen = os.environ.get("SCENARIO_CASES", "").splitlines()
    if chosen and not any(f"{name}/".startswith(f"{group}/") for group in chosen):
        return
    try:
        case()
    except Exception:
        traceback.print_exc(file=sys.stdout)
        print(f"not ok {name}", flush=True)
    else:
        print(f"ok {name}", flush=True)
