# SPDX-License-Identifier: GPL-2.0-or-later
"""QMP for the nodes of a fabric, from the host."""

import json
import socket

PATIENCE = 60


class Monitor:
    def __init__(self, folder):
        self._path = f"{folder}/qmp{{rank}}"
        self.qemu_args = ("-qmp", f"unix:{self._path},server=on,wait=off")

    def run(self, rank, command, **arguments):
        """Run one command, and return its result."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE)
            connection.connect(self._path.format(rank=rank))
            with connection.makefile("rw") as stream:
                _ask(stream, "qmp_capabilities", {})
                return _ask(stream, command, arguments)


def _ask(stream, command, arguments):
    print(json.dumps({"execute": command, "arguments": arguments}), file=stream, flush=True)
    answer = next(x for x in map(json.loads, stream) if {"return", "error"} & set(x))
    if "error" in answer:
        raise RuntimeError(answer["error"])
    return answer["return"]
