# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's main thread waits here, for sockets and for timers."""

import os
import sched
import selectors
import socket
from collections.abc import Callable

from rdma_uet.fabric import stalls

_LONGEST_WAIT = stalls.HEARTBEAT_SECONDS
_LONGEST_LINE = 1 << 20
# Splitting a long line leaves at least this much behind, so that a marker at its end stays whole.
_SHORTEST_REST = 64


class Loop:
    """Calls back when a socket is ready or a time has come."""

    def __init__(self) -> None:
        self._selector = selectors.PollSelector()
        self._timers = sched.scheduler()
        # What the sockets deliver now was written after this time.
        self.last_poll = stalls.now()

    def watch(self, end: socket.socket, ready: Callable[[], None], writing: bool = False) -> None:
        """Call `ready` whenever the socket can be read or, if asked, written."""
        self.forget(end)
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if writing else 0)
        self._selector.register(end, events, ready)

    def forget(self, end: socket.socket) -> None:
        """Stop watching a socket, as must be done before it is closed."""
        if end.fileno() >= 0 and end in self._selector.get_map():
            self._selector.unregister(end)

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        """Call `action` once, later."""
        self._timers.enter(seconds, 0, action)

    def cancel_timers(self) -> None:
        """Cancel every action that after() has scheduled."""
        self._timers = sched.scheduler()

    def run_once(self, seconds: float) -> None:
        """Wait until something happens, but no longer than this, and handle it."""
        if due := self._timers.queue[:1]:
            seconds = min(seconds, due[0].time - self._timers.timefunc())
        began = stalls.now()
        for key, _ in self._selector.select(min(seconds, _LONGEST_WAIT)):
            if self._selector.get_map().get(key.fd) is key:
                key.data()
        self.last_poll = began
        self._timers.run(blocking=False)


class Channel:
    """A stream socket that is read in lines, and written without ever blocking."""

    def __init__(
        self,
        loop: Loop,
        end: socket.socket,
        on_line: Callable[[bytes], None],
        on_end: Callable[[], None] = lambda: None,
    ) -> None:
        self.closed = False
        self._loop = loop
        self._socket = end
        self._on_line = on_line
        self._on_end = on_end
        self._partial = bytearray()
        self._unsent = bytearray()
        end.setblocking(False)
        loop.watch(end, self._on_ready)

    def send(self, text: str) -> None:
        """Write. If the far end has gone, reading reports that."""
        if not self.closed:
            self._unsent += os.fsencode(text)
            self._flush()

    def drain(self) -> None:
        """Deliver all that a writer who has stopped left behind, even an unfinished line."""
        while self._read():
            pass
        self._deliver_rest()

    def close(self) -> None:
        """Release the socket."""
        self.closed = True
        self._loop.forget(self._socket)
        self._socket.close()

    def _on_ready(self) -> None:
        if self._unsent:
            self._flush()
        self._read()

    def _flush(self) -> None:
        try:
            del self._unsent[: self._socket.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()
        self._loop.watch(self._socket, self._on_ready, writing=bool(self._unsent))

    def _read(self) -> bool:
        if self.closed:
            return False
        try:
            data = self._socket.recv(1 << 16)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            self._deliver_rest()
            if not self.closed:  # by the reader of that last line
                self.close()
                self._on_end()
            return False
        self._deliver_lines(data)
        return True

    def _deliver_lines(self, data: bytes) -> None:
        self._partial += data
        lines = []
        if b"\n" in data:
            *lines, self._partial = self._partial.split(b"\n")
        if len(self._partial) > _LONGEST_LINE + _SHORTEST_REST:
            lines.append(self._partial[:_LONGEST_LINE])
            del self._partial[:_LONGEST_LINE]
        for line in lines:
            if not self.closed:
                self._on_line(bytes(line))

    def _deliver_rest(self) -> None:
        rest, self._partial = self._partial, bytearray()
        if rest and not self.closed:
            self._on_line(bytes(rest))
