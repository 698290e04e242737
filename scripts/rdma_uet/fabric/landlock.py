# SPDX-License-Identifier: GPL-2.0-or-later
"""Confines a new process with Landlock, which needs neither privileges nor a namespace."""

import ctypes
import os
import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

_Result = TypeVar("_Result")

# System calls of x86-64, and the constants of linux/prctl.h and linux/landlock.h.
_PRCTL = 157
_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
_PR_SET_NO_NEW_PRIVS = 38
_RULE_PATH_BENEATH = 1
_ACCESS_FS_WRITE_FILE = 1 << 1
# From LANDLOCK_ACCESS_FS_REMOVE_DIR to LANDLOCK_ACCESS_FS_REFER, which Linux 5.19 added.
_ACCESS_FS_CHANGE_FOLDER = (1 << 14) - (1 << 4)


def call_confined(folder: Path, action: Callable[[], _Result]) -> _Result:
    """Call `action` so that it, and any process that it starts, can write only below the folder.

    Raises OSError if the kernel cannot do that.
    """

    def confined() -> _Result:
        _restrict_thread(folder)
        return action()

    # The restriction applies to one thread and cannot be undone, so it gets a thread of its own.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(confined).result()


def _restrict_thread(folder: Path) -> None:
    access = _ACCESS_FS_WRITE_FILE | _ACCESS_FS_CHANGE_FOLDER
    attributes = struct.pack("=Q", access)
    ruleset = _system_call(_CREATE_RULESET, attributes, len(attributes), 0)
    try:
        top = os.open(folder, os.O_PATH)
        try:
            rule = struct.pack("=Qi", access, top)
            _system_call(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule, 0)
        finally:
            os.close(top)
        _system_call(_PRCTL, _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _system_call(_RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _system_call(*arguments: int | bytes) -> int:
    words = (ctypes.c_long(x) if isinstance(x, int) else x for x in arguments)
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
