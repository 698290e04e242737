# SPDX-License-Identifier: GPL-2.0-or-later
"""One QEMU process."""

import socket
import subprocess
from collections.abc import Callable, Sequence
from functools import cached_property

from rdma_uet.fabric.loop import Channel, Loop
from rdma_uet.qmp import Monitor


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
        output, far_output = socket.socketpair()
        self._qmp, far_qmp = socket.socketpair()
        monitor = ["-chardev", f"socket,id=fabric-qmp,fd={far_qmp.fileno()}"]
        monitor += ["-mon", "chardev=fabric-qmp,mode=control"]
        with far_output, far_qmp:
            self.process = subprocess.Popen(
                [*command, *monitor],
                stdin=subprocess.DEVNULL,
                stdout=far_output.fileno(),
                stderr=far_output.fileno(),
                pass_fds=(*pass_fds, far_qmp.fileno()),
                start_new_session=True,  # Ctrl-C is for the launcher alone
            )
        self.output = Channel(loop, output, on_line, lambda: on_exit(self))

    @cached_property
    def monitor(self) -> Monitor:
        """QMP. The launcher has a monitor of its own, so that -qmp stays free for the user."""
        return Monitor(self._qmp)

    def kill(self) -> None:
        """End the VM. It has no disk to corrupt, and QEMU does not buffer captures."""
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        """Release everything."""
        self.kill()
        self.output.close()
        self._qmp.close()
