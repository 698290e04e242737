# SPDX-License-Identifier: GPL-2.0-or-later
"""The `fabric` command."""

from rdma_uet.fabric import config, launch
from rdma_uet.program import Error, UsageError


def main(arguments: list[str]) -> int:
    """Run `fabric run [OPTIONS] -- COMMAND...`; the status is the lowest failing rank's."""
    if arguments[:1] in (["-h"], ["--help"]):
        config.parser().print_help()
        return 0
    if arguments[:1] != ["run"]:
        found = f"unknown command {arguments[0]!r}" if arguments else "no command given"
        raise UsageError(f"{found}; try: fabric run [OPTIONS] -- COMMAND...")
    split = arguments.index("--") if "--" in arguments else len(arguments)
    fabric, command = config.parse(arguments[1:split]), arguments[split + 1 :]
    if not command:
        raise UsageError("nothing to run: give a command after --")
    for rank, status in enumerate(launch.run(fabric, command)):
        if status:
            raise Error(f"node {rank}: the command exited with status {status}", status=status)
    return 0
