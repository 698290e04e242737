# SPDX-License-Identifier: GPL-2.0-or-later
"""The private folder through which other commands reach a fabric that `fabric up` started."""

import fcntl
import json
import os
import re
import shutil
import socket
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from rdma_uet.program import Error, UsageError


def _top() -> Path:
    parent = Path(os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir()).absolute()
    top = parent / f"rdma-uet-{os.geteuid()}"
    top.mkdir(0o700, exist_ok=True)
    found = top.lstat()
    if found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise Error(f"{top} is not a private folder of yours")
    return top


def names() -> list[str]:
    """The fabrics that are up, or have failed and not yet been taken down."""
    homes = (Home(path.name) for path in sorted(_top().iterdir()))
    return [x.name for x in homes if x.is_held() or (x.path / Home.FAILURE).exists()]


class Home:
    """The holder of the fabric keeps the folder locked."""

    SOCKET = "socket"
    LOG = "log"
    FAILURE = "failure"
    _CANCEL = "cancel"

    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise UsageError(f"--name must be letters, digits, dots and dashes, not {name!r}")
        self.name = name
        self.path = _top() / name

    @cached_property
    def _descriptor(self) -> int:
        return os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)

    def short_path(self, name: str) -> str:
        """A path that fits in a socket's address, however deep the folder is."""
        return f"/proc/{os.getpid()}/fd/{self._descriptor}/{name}"

    def claim(self) -> int:
        """Take the folder for this process and its forks. The result is readable after cancel()."""
        self.path.mkdir(exist_ok=True)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Error(f"the fabric {self.name!r} is up already; choose another --name") from None
        for file in self.path.iterdir():
            file.unlink()
        os.mkfifo(self.path / self._CANCEL)
        return os.open(self.path / self._CANCEL, os.O_RDWR)

    def cancel(self) -> None:
        """Stop a holder that takes no requests, since it is starting or stopping."""
        with suppress(FileNotFoundError), (self.path / self._CANCEL).open("r+b", 0) as fifo:
            fifo.write(b"\0")

    def is_held(self) -> bool:
        """Whether a holder has the lock. Testing it on the holder's descriptor would release it."""
        try:
            probe = os.open(self.path, os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            fcntl.flock(probe, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(probe)
        return False

    def wait(self) -> None:
        """Return once the holder has exited."""
        if self.path.exists():
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def remove(self) -> None:
        """Delete the folder."""
        shutil.rmtree(self.path, ignore_errors=True)

    @contextmanager
    def listen(self, name: str) -> Iterator[socket.socket]:
        """A listening socket in the folder."""
        with socket.create_server(self.short_path(name), family=socket.AF_UNIX) as listener:
            try:
                yield listener
            finally:
                (self.path / name).unlink(missing_ok=True)

    def require_up(self) -> None:
        """Say why the fabric cannot be used, if it cannot."""
        failure = self.path / self.FAILURE
        if failure.exists():
            detail, _, cause = failure.read_text().rpartition("\n")
            raise Error(f"the fabric {self.name!r} has failed: {cause}", detail)
        if not self.is_held():
            raise Error(f"no fabric {self.name!r} is up")
        if not (self.path / self.SOCKET).exists():
            raise Error(f"the fabric {self.name!r} is starting or stopping")

    @contextmanager
    def request(self, *words: str) -> Iterator[str]:
        """Ask the holder, and stay connected to it."""
        self.require_up()
        with socket.socket(socket.AF_UNIX) as holder, holder.makefile("rb") as answers:
            holder.connect(self.short_path(self.SOCKET))
            holder.sendall(json.dumps(words).encode() + b"\n")
            if not (line := answers.readline()):
                raise Error(f"the fabric {self.name!r} has just ended")
            answer = json.loads(line)
            if "error" in answer:
                raise Error(answer["error"], status=answer["status"])
            yield answer["text"]
