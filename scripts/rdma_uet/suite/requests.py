# SPDX-License-Identifier: GPL-2.0-or-later
"""What a scenario may ask of the host about its own node. tests/guest/lib/host.py does the asking.

A request is a line of output, `host-request NAME JSON`, whose JSON is a list of calls, each a
QMP command and its arguments. The answer appears in the shared folder as the file NAME.
"""

import json
import re
from pathlib import Path

from rdma_uet.fabric.node import Sink
from rdma_uet.fabric.running import Fabric
from rdma_uet.fabric.usage import Process
from rdma_uet.qmp import Json, QmpError

_REQUEST = re.compile(rb"host-request ([\w-]+) (.*)")
# The one call that is not QMP's.
_FOOTPRINT = "footprint"


def serving(fabric: Fabric, share: Path, rest: Sink) -> Sink:
    """A sink that answers requests, and passes all other lines on."""

    def sink(rank: int, stream: str, line: bytes) -> None:
        if not (request := _REQUEST.fullmatch(line)):
            rest(rank, stream, line)
            return
        answer: dict[str, Json]
        try:
            answer = {"return": [_call(fabric, rank, *call) for call in json.loads(request[2])]}
        except QmpError as error:
            answer = {"error": str(error)}
        draft = share / "answer.draft"
        draft.write_text(json.dumps(answer))
        draft.rename(share / request[1].decode())

    return sink


def _call(fabric: Fabric, rank: int, command: str, arguments: dict[str, Json]) -> Json:
    if command != _FOOTPRINT:
        return fabric.qmp(rank, command, **arguments)
    qemu = Process(fabric.nodes[rank].vm.process.pid)
    return {
        "kib": qemu.own_kibibytes(fabric.config.memory, "Anonymous", "Swap"),
        "descriptors": qemu.descriptors(),
    }
