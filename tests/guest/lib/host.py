# SPDX-License-Identifier: GPL-2.0-or-later
"""A node's own QEMU, as a Python scenario reaches it through scripts/test."""

import json
import os
import time
from pathlib import Path

CARD = "/machine/peripheral/nic0"


def ask(*calls):
    """Make calls, each a QMP command and its arguments, and return their results."""
    answer = Path("/mnt/share", f"answer-{os.environ['FABRIC_RANK']}-{time.time_ns()}")
    os.write(2, f"host-request {answer.name} {json.dumps(calls)}\n".encode())
    while not answer.exists():
        time.sleep(0.002)
    reply = json.loads(answer.read_bytes())
    if "error" in reply:
        raise RuntimeError(reply["error"])
    return reply["return"]


def qmp(command, **arguments):
    return ask((command, arguments))[0]


def footprint():
    """QEMU's own memory as "kib", and its number of "descriptors"."""
    return qmp("footprint")


def _get(name):
    return "qom-get", {"path": CARD, "property": name}


def _set_faults(rules):
    return "qom-set", {"path": CARD, "property": "faults", "value": rules}


def properties(*names):
    return dict(zip(names, ask(*map(_get, names)), strict=True))


def inject(rules):
    """Replace the card's fault rules."""
    ask(_set_faults(rules))


def heal():
    """Remove the rules, and return whether any had fired."""
    counts, _ = ask(_get("fault-counts"), _set_faults(""))
    return any(rule["fired"] for rule in counts)
