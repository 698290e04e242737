# SPDX-License-Identifier: GPL-2.0-or-later
"""What every command shares: where the checkout is, and how to report and exit."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FrameType
from typing import NoReturn

CHECKOUT = Path(__file__).resolve().parents[2]
# The devices, by the names that QEMU and --nic know them by.
CARDS = ("rdma-uet", "connectx3")

# An installed product has part of the checkout, in PREFIX/lib/rdma-uet, with this file added.
INSTALLED_MARK = "installed-version"
INSTALLED = (CHECKOUT / INSTALLED_MARK).exists()

EXIT_FAILURE = 1
EXIT_USAGE = 2
EXIT_TIMEOUT = 124


class Error(Exception):
    """A failure that the user can act on: one line, and optionally a tool's own words."""

    def __init__(self, cause: str, detail: str = "", status: int = EXIT_FAILURE) -> None:
        super().__init__(cause)
        self.detail = detail.rstrip()
        self.status = status


class UsageError(Error):
    """The command line asks for something impossible."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, status=EXIT_USAGE)


class Parser(argparse.ArgumentParser):
    """Reports bad arguments in one line, where argparse would print the whole usage."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def command(name: str) -> str:
    """What the user types to run one of scripts/."""
    return f"rdma-uet-{name}" if INSTALLED else f"scripts/{name}"


def say(message: str) -> None:
    """Show progress without disturbing standard output."""
    print(message, file=sys.stderr, flush=True)


def replace_process(command: list[str], environment: Mapping[str, str] | None = None) -> NoReturn:
    """Become another program."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that
    os.execve(command[0], command, os.environ if environment is None else environment)


def _unwind(number: int, _frame: FrameType | None) -> NoReturn:
    # The one exception that nothing swallows, not even unittest.
    raise KeyboardInterrupt(number)


def run_main(main: Callable[[list[str]], int]) -> NoReturn:
    """Run a command. Signals unwind the stack, so that child processes are stopped."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _unwind)
    name = Path(sys.argv[0]).name
    try:
        sys.exit(main(sys.argv[1:]))
    except Error as error:
        if error.detail:
            say(error.detail)
        say(f"{name}: {error}")
        sys.exit(error.status)
    except KeyboardInterrupt as interrupt:
        sys.exit(128 + interrupt.args[0])
    except BrokenPipeError:
        # Python flushes standard output once more on exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        say(f"{name}: {error}")
        sys.exit(EXIT_FAILURE)
