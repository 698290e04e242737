# SPDX-License-Identifier: GPL-2.0-or-later
"""The cache: results that never change once made, and work trees guarded by locks.

A result is a folder named after a digest of its inputs. Readers need no lock, and a rebuild
makes a new folder, so it cannot disturb a VM that is running from the old one.
"""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rdma_uet.program import Error, say

_COMPLETE = ".complete"
_RESULTS_KEPT = 8
_RECENT_SECONDS = 3600


def root() -> Path:
    """The cache's folder."""
    if chosen := os.environ.get("RDMA_UET_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "rdma-uet"


def digest(*inputs: object) -> str:
    """A short name for inputs whose repr() is the same in every process."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]


def work_tree(name: str, *inputs: object) -> Path:
    """A folder for incremental builds. Hold lock(name) while using it."""
    path = root() / "work" / f"{name}-{digest(*inputs)}"
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def lock(name: str) -> Iterator[None]:
    """Exclude other processes. Build tools inherit the lock, in case they outlive us."""
    folder = root() / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / name).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another process to finish with {name}")
            fcntl.flock(file, fcntl.LOCK_EX)
        os.set_inheritable(file.fileno(), True)
        yield


def result(name: str, inputs: object, make: Callable[[Path], None]) -> Path:
    """The folder that make() fills for these inputs. It runs, under lock(name), at most once."""
    if name in os.environ.get("RDMA_UET_KEEP", "").split(","):
        return _last_used(name)
    path = root() / name / digest(inputs)
    if not (path / _COMPLETE).exists():
        with lock(name):
            if not (path / _COMPLETE).exists():
                remove(path)
                path.mkdir(parents=True)
                make(path)
                (path / _COMPLETE).touch()
                _prune(name)
    (path / _COMPLETE).touch()
    return path


def remove(path: Path) -> None:
    """Delete a folder if it exists."""
    if path.exists():
        shutil.rmtree(path)


def _stamps(name: str) -> list[Path]:
    """The completion stamps of a kind of result, the most recently used first."""
    stamps = (root() / name).glob(f"*/{_COMPLETE}")
    return sorted(stamps, key=lambda stamp: stamp.stat().st_mtime, reverse=True)


def _last_used(name: str) -> Path:
    stamps = _stamps(name)
    if not stamps:
        raise Error(f"RDMA_UET_KEEP names {name}, which has never been built")
    return stamps[0].parent


def _prune(name: str) -> None:
    for stamp in _stamps(name)[_RESULTS_KEPT:]:
        if time.time() - stamp.stat().st_mtime > _RECENT_SECONDS:
            stamp.unlink()
    for path in (root() / name).iterdir():
        if not (path / _COMPLETE).exists():
            remove(path)
