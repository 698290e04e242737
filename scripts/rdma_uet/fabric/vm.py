# SPDX-License-Identifier: GPL-2.0-or-later
"""One QEMU process."""

import socket
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

from rdma_uet.fabric import stalls
from rdma_uet.fabric.loop import Channel, Loop
from rdma_uet.qmp import Monitor, QmpError

# QEMU's run states in which a person or a tool has stopped the guest.
_STOPPED = ("paused", "debug", "prelaunch", "save-vm", "restore-vm")
_FOREVER = 1 << 30


class Vm:
    """QEMU, its monitor, and its own output, whose end tells that it has exited."""

    def __init__(
        self,
        loop: Loop,
        command: Sequence[str],
        pass_fds: Sequence[int],
        on_line: Callable[[bytes], None],
        on_exit: Callable[["Vm"], None],
    ) -> None:
        # When the host did not run QEMU. The guest's clock jumps over these times.
        self.unscheduled = stalls.Stalls()
        # When the guest did not run, be it for that reason or because QEMU had stopped it.
        self.stopped = stalls.Stalls()
        output, far_output = socket.socketpair()
        self._qmp, far_qmp = socket.socketpair()
        watch, far_watch = socket.socketpair()
        monitors = []
        for name, far in {"fabric-qmp": far_qmp, "fabric-watch": far_watch}.items():
            monitors += ["-chardev", f"socket,id={name},fd={far.fileno()}"]
            monitors += ["-mon", f"chardev={name},mode=control"]
        with far_output, far_qmp, far_watch:
            self.process = subprocess.Popen(
                [*command, *monitors],
                stdin=subprocess.DEVNULL,
                stdout=far_output.fileno(),
                stderr=far_output.fileno(),
                pass_fds=(*pass_fds, far_qmp.fileno(), far_watch.fileno()),
                # Ctrl-C is for the launcher alone. A new session would also be a new autogroup,
                # in which Linux lets the cable's reader wait behind other VMs' vCPUs.
                process_group=0,
            )
        self.output = Channel(loop, output, on_line, lambda: on_exit(self))
        self._killed = threading.Event()
        threading.Thread(target=self._watch, args=(watch,), daemon=True).start()

    @cached_property
    def monitor(self) -> Monitor:
        """QMP. The launcher has a monitor of its own, so that -qmp stays free for the user."""
        return Monitor(self._qmp, clock=lambda: stalls.clock([self.unscheduled]))

    def kill(self) -> None:
        """End the VM. It has no disk to corrupt, and QEMU does not buffer captures."""
        self._killed.set()
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        """Release everything."""
        self.kill()
        self.output.close()
        self._qmp.close()

    def _watch(self, connection: socket.socket) -> None:
        """Record heartbeats in a thread, so that a busy main loop is not taken for a stall."""
        with suppress(OSError, QmpError), Monitor(connection, _FOREVER) as monitor:
            while True:
                status = monitor.run("query-status")["status"]
                self.unscheduled.heartbeat()
                if status not in _STOPPED:
                    self.stopped.heartbeat()
                if self._killed.wait(stalls.HEARTBEAT_SECONDS):
                    break
        self.unscheduled.end()
        self.stopped.end()
