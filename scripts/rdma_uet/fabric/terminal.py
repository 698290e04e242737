# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's end of `fabric shell`, whose other end is scripts/guest/libexec/fabric-terminal.

A frame is a letter, a 32-bit length and data. To the guest go:

  c  first: TERM and the command's words, with NULs between them
  w  second, and when it changes: the window's size, or nothing if there is no terminal
  i  input, or nothing at its end

Back come o and e for output, and at last x, with the exit status.
"""

import fcntl
import os
import secrets
import select
import signal
import socket
import struct
import sys
import termios
import tty
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress

from rdma_uet.fabric.home import Home
from rdma_uet.program import Error

_HEADER = struct.Struct("<cI")
_CHUNK = 1 << 14
_WINDOW_BYTES = 8
_INPUT = 0


def shell(home: Home, rank: int | None, command: Sequence[str]) -> int:
    """Run a command on a node, on a terminal if we are on one, and return its status."""
    home.require_up()
    name = f"terminal-{secrets.token_hex(8)}"
    with closing(ExitStack()) as stack:
        with home.listen(name) as listener:
            stack.enter_context(home.request("shell", "" if rank is None else str(rank), name))
            port = stack.enter_context(listener.accept()[0])
        resized, resizing = (stack.enter_context(end) for end in socket.socketpair())
        if interactive := os.isatty(_INPUT) and sys.stdout.isatty():
            stack.callback(termios.tcsetattr, _INPUT, termios.TCSADRAIN, termios.tcgetattr(_INPUT))
            tty.setraw(_INPUT, termios.TCSADRAIN)
            stack.callback(signal.signal, signal.SIGWINCH, signal.SIG_DFL)
            signal.signal(signal.SIGWINCH, lambda *_: resizing.send(b"\0"))
        words = [os.environ.get("TERM", "dumb"), *command]
        opening = _frame(b"c", os.fsencode("\0".join(words)))
        opening += _frame(b"w", _window() if interactive else b"")
        return _relay(port, resized, bytearray(opening))


def _frame(kind: bytes, data: bytes) -> bytes:
    return _HEADER.pack(kind, len(data)) + data


def _window() -> bytes:
    return fcntl.ioctl(_INPUT, termios.TIOCGWINSZ, bytes(_WINDOW_BYTES))


def _relay(port: socket.socket, resized: socket.socket, unsent: bytearray) -> int:
    """Output is read even while the guest takes no input, or each would wait for the other."""
    port.setblocking(False)
    received = bytearray()
    inputs = [_INPUT]
    with suppress(ConnectionResetError):
        while True:
            sources = [port.fileno(), resized.fileno(), *([] if unsent else inputs)]
            readable, writable, _ = select.select(sources, [port] if unsent else [], [])
            if port.fileno() in readable:
                if not (data := port.recv(_CHUNK)):
                    break
                received += data
                if (status := _deliver(received)) is not None:
                    return status
            elif writable:
                with suppress(BrokenPipeError):  # reading tells that the node has gone
                    del unsent[: port.send(unsent)]
            if resized.fileno() in readable and resized.recv(_CHUNK):
                unsent += _frame(b"w", _window())
            if _INPUT in readable:
                data = os.read(_INPUT, _CHUNK)
                unsent += _frame(b"i", data)
                inputs = inputs if data else []
    raise Error("the node has gone")


def _deliver(received: bytearray) -> int | None:
    """Take the whole frames off the front. The exit status, once it has come."""
    while len(received) >= _HEADER.size:
        kind, size = _HEADER.unpack_from(received)
        if size > _CHUNK:
            raise Error("the node's terminal has gone wrong")
        if len(received) < _HEADER.size + size:
            break
        data = received[_HEADER.size : _HEADER.size + size]
        del received[: _HEADER.size + size]
        if kind == b"x":
            return int.from_bytes(data[:1])
        file = sys.stdout if kind == b"o" else sys.stderr
        file.buffer.write(data)
        file.buffer.flush()
    return None
