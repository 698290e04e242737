# SPDX-License-Identifier: GPL-2.0-or-later
"""The `fabric` command."""

import argparse
from collections.abc import Callable
from pathlib import Path

from rdma_uet.fabric import config, holder, home, junit, launch, options, terminal
from rdma_uet.fabric.config import Config
from rdma_uet.fabric.home import Home
from rdma_uet.fabric.node import Node
from rdma_uet.program import Error, Parser, UsageError, say

_COMMANDS = {
    "run": ("[OPTIONS] -- COMMAND...", "Boot the nodes, run the command on each, and power off."),
    "up": ("[OPTIONS]", "Boot the nodes, and leave them running."),
    "shell": ("[--name NAME] [RANK] [-- COMMAND...]", "Open a shell on a node, or run a command."),
    "fault": ("[--name NAME] ACTION...", "Do a fault now, as in: loss 1%, link-down 0 or heal."),
    "status": ("[--name NAME]", "Show the fabrics that are up."),
    "down": ("[--name NAME]", "Power the nodes off."),
}
_DEFAULT_NAME = "default"


def _parser(name: str) -> Parser:
    usage, description = _COMMANDS[name]
    parser = Parser(
        prog=f"fabric {name}",
        usage=f"%(prog)s {usage}",
        description=description,
        parents=[options.parser()] if name in ("run", "up") else [],
        allow_abbrev=False,
    )
    if name == "run":
        parser.add_argument("--junit", type=options.path, metavar="FILE", help="write a report")
    else:
        parser.add_argument("--name", help=f"which of several fabrics (default: {_DEFAULT_NAME})")
    if name == "shell":
        parser.add_argument("rank", type=int, nargs="?", metavar="RANK", help="default: the lowest")
    if name == "fault":
        parser.add_argument("words", nargs="+", metavar="ACTION", help="as for --fault, less WHEN")
    return parser


def main(arguments: list[str]) -> int:
    """Run one of the commands."""
    name = arguments[0] if arguments else ""
    if name in ("-h", "--help"):
        for each, (usage, description) in _COMMANDS.items():
            print(f"fabric {each} {usage}\n    {description}")
        print("\n" + _parser("run").format_help().split("\n\n", 2)[2], end="")
        return 0
    if name not in _COMMANDS:
        found = f"unknown command {name!r}" if arguments else "no command given"
        raise UsageError(f"{found}; try {', '.join(_COMMANDS)} or --help")
    takes_command = name in ("run", "shell") and "--" in arguments
    split = arguments.index("--") if takes_command else len(arguments)
    given, command = _parser(name).parse_args(arguments[1:split]), arguments[split + 1 :]
    if name == "run":
        return _run(config.from_options(given), command, given.junit)
    place = Home(_DEFAULT_NAME if given.name is None else given.name)
    actions: dict[str, Callable[[], int]] = {
        "up": lambda: _up(config.from_options(given), place),
        "shell": lambda: terminal.shell(place, given.rank, command or ["bash"]),
        "fault": lambda: _ask(place, "fault", *" ".join(given.words).split()),
        "status": lambda: _status(given, place),
        "down": lambda: _down(place),
    }
    return actions[name]()


def _run(fabric: Config, command: list[str], report_file: Path | None) -> int:
    """The status is the lowest failing rank's."""
    if not command:
        raise UsageError("nothing to run: give a command after --")
    launch.make_folder("--junit", report_file and report_file.parent)
    if report_file and report_file.is_dir():
        raise UsageError(f"--junit: {report_file} is a folder")
    report = junit.Report(fabric.here, command)

    def sink(rank: int, stream: str, line: bytes) -> None:
        launch.show(rank, stream, line)
        if report_file:
            report.on_line(rank, stream, line)

    verdicts = dict.fromkeys(fabric.here, junit.Verdict("error", "the run was interrupted"))
    try:
        with launch.boot(fabric, sink) as running:
            statuses = dict(zip(fabric.here, running.run(command), strict=True))
            ended = {x: _verdict(running.nodes[x], status) for x, status in statuses.items()}
        verdicts = ended
    except Error as error:
        verdicts = dict.fromkeys(fabric.here, junit.Verdict("error", str(error), error.detail))
        raise
    finally:
        if report_file:
            report.write(report_file, verdicts)
    for rank, status in statuses.items():
        if status:
            raise Error(f"node {rank}: {verdicts[rank].message}", status=status)
    return 0


def _verdict(node: Node, status: int) -> junit.Verdict:
    if status:
        cause = f"the command exited with status {status}{node.console.memory_hint()}"
        cause += f": {node.cause}" if node.cause else ""
        return junit.Verdict("failure", cause, seconds=node.seconds)
    if node.killed:
        return junit.Verdict("skipped", "killed by --fault", seconds=node.seconds)
    return junit.Verdict(seconds=node.seconds)


def _up(fabric: Config, place: Home) -> int:
    return holder.up(fabric, place) or _ask(place, "status")


def _ask(place: Home, *words: str) -> int:
    with place.request(*words) as text:
        if text:
            print(text)
    return 0


def _status(given: argparse.Namespace, place: Home) -> int:
    """Without --name, every fabric. Any that is not up is a failure."""
    *others, last = [Home(x) for x in home.names() if given.name is None] or [place]
    status = 0
    for other in others:
        try:
            _ask(other, "status")
        except Error as error:
            say(f"fabric: {error}")
            status = error.status
    return _ask(last, "status") or status


def _down(place: Home) -> int:
    """This succeeds if nothing is up, to suit clean-up steps. A failure is reported only once."""
    failure = place.path / Home.FAILURE
    if place.is_held() and not failure.exists():
        if (place.path / Home.SOCKET).exists():
            _ask(place, "down")
        else:
            place.cancel()
    place.wait()
    try:
        if failure.exists():
            place.require_up()
    finally:
        place.remove()
    return 0
