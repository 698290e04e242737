# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs build tools, showing only their progress unless they fail."""

import os
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from rdma_uet.build import cache
from rdma_uet.program import Error, say

Command = Sequence[str | Path]

JOBS = len(os.sched_getaffinity(0))

_PROGRESS_SECONDS = 15
_LINES_SHOWN = 120
_NINJA_PROGRESS = re.compile(r"\[\d+/\d+\] ")
_LONGEST_MESSAGE = 600
_PASSED_ON = re.compile(r"HOME|TMPDIR|SSL_CERT_\w+|\w+_proxy|\w+_PROXY")


def environment(**extra: str) -> dict[str, str]:
    """An environment without the user's PATH and flags, which the cache's keys do not record."""
    kept = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
    return kept | {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"} | extra


def output(command: Command, env: Mapping[str, str] | None = None) -> str:
    """The standard output of a quick command."""
    done = subprocess.run(
        command, env=env or environment(), capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise Error(f"{command[0]} failed with status {done.returncode}", done.stderr)
    return done.stdout


def step(
    title: str, command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> None:
    """Run one step of a build, logging to a file in the cache that is named after the title."""
    log = cache.root() / "logs" / (re.sub(r"\W+", "-", title.lower()) + ".log")
    log.parent.mkdir(parents=True, exist_ok=True)
    say(title)
    with log.open("wb") as file:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=env or environment(),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=subprocess.STDOUT,
            close_fds=False,  # The tool must inherit the cache's locks.
            umask=0o022,
        )
    try:
        _wait(process, log)
    finally:
        # We may not signal sudo, but it gets the terminal's signals by itself.
        with suppress(PermissionError):
            process.terminate()
        process.wait()
    if process.returncode:
        raise Error(f"{title} failed; the full log is {log}", _diagnosis(log))


def _wait(process: subprocess.Popen[bytes], log: Path) -> None:
    started = time.monotonic()
    while process.poll() is None:
        try:
            process.wait(_PROGRESS_SECONDS)
        except subprocess.TimeoutExpired:
            latest = "".join(log.read_text(errors="replace").splitlines()[-1:])
            say(f"  {time.monotonic() - started:4.0f} s  {latest[:88]}")


def _diagnosis(log: Path) -> str:
    """The end of a log, without ninja's progress lines and its echo of compiler commands."""
    lines = log.read_text(errors="replace").splitlines()
    kept = [x for x in lines if not _NINJA_PROGRESS.match(x) and len(x) < _LONGEST_MESSAGE]
    return "\n".join(kept[-_LINES_SHOWN:])
