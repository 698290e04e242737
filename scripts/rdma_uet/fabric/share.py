# SPDX-License-Identifier: GPL-2.0-or-later
"""The shared folder's server: one virtiofsd for each node, confined to that folder."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import bundles, prebuilt
from rdma_uet.fabric import landlock
from rdma_uet.fabric.loop import Channel, Loop

_OPTIONS = (
    "--inode-file-handles=never",
    "--modcaps=-mknod:-setfcap",
    "--log-level=error",
)
_ALL_IDS = (1 << 32) - 1
# To chown() and setresuid(), this is the ID that means "leave it as it is".
_UNCHANGED_ID = (1 << 32) - 1


@dataclass(frozen=True)
class Sandbox:
    """A way to keep virtiofsd, which trusts the guest's file names, inside the folder.

    `mode` is its own --sandbox. With "none", Landlock refuses all changes outside the folder, and
    virtiofsd's own use of openat2(RESOLVE_IN_ROOT) keeps it from opening anything there.
    """

    mode: str
    prefix: tuple[str, ...] = ()

    @property
    def cached(self) -> bool:
        """Whether the guest may cache, which scripts/guest/fabric-share.c then makes safe.

        That daemon opens for reading each file that a program opens, even one of mode 0. Only in
        a sandbox of its own does virtiofsd have the capability to do so.
        """
        return self.mode != "none"

    def start(self, folder: Path, output: int) -> tuple[subprocess.Popen[bytes], socket.socket]:
        """A server and the one connection to it. It exits when that is closed."""
        options = [*_OPTIONS, f"--sandbox={self.mode}", "--shared-dir=."]
        options += ["--cache=auto"] if self.cached else ["--cache=never", "--allow-mmap"]
        if os.geteuid() or self.prefix:
            # Only root can change a file's owner, so the user owns all that the guest creates.
            squash = f"squash-guest:0:{_UNCHANGED_ID}:{_ALL_IDS}"
            options += [f"--translate-uid={squash}", f"--translate-gid={squash}"]
        command = [*self.prefix, *bundles.VIRTIOFSD.command("virtiofsd"), *options]
        listener, connection = _connect()

        def spawn() -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                [*command, f"--fd={listener.fileno()}"],
                cwd=folder,
                env={"PATH": os.defpath},
                stdin=output,
                stdout=output,
                stderr=output,
                pass_fds=(listener.fileno(),),
                start_new_session=True,  # Ctrl-C is for the launcher alone
            )

        with listener:
            try:
                unconfined = self.mode == "none"
                return landlock.call_confined(folder, spawn) if unconfined else spawn(), connection
            except BaseException:
                connection.close()
                raise

    def works(self, folder: Path) -> bool:
        """Whether the server can start in this sandbox on this host."""
        with suppress(OSError), Path(os.devnull).open("r+b") as nothing:
            process, connection = self.start(folder, nothing.fileno())
            connection.close()
            return process.wait() == 0
        return False


SANDBOXES = (
    Sandbox("namespace"),
    # For root in a container, which may not create namespaces.
    Sandbox("chroot"),
    # For other users who may not create namespaces.
    Sandbox("none"),
    # virtiofsd does not start as a root that has no capabilities. In a user namespace without an
    # ID map, it does not see that it is root.
    Sandbox("none", (prebuilt.program("unshare"), "--user")),
)


def choose_sandbox(folder: Path) -> Sandbox | None:
    """The first sandbox that works on this host, if any does."""
    return next((sandbox for sandbox in SANDBOXES if sandbox.works(folder)), None)


def _connect() -> tuple[socket.socket, socket.socket]:
    """A listener that only its one pending connection can reach, and that connection."""
    with tempfile.TemporaryDirectory() as private:
        descriptor = os.open(private, os.O_PATH)
        try:
            # This path fits in a socket's address, however deep the folder is.
            address = f"/proc/self/fd/{descriptor}/socket"
            listener = socket.create_server(address, family=socket.AF_UNIX)
            connection = socket.socket(socket.AF_UNIX)
            connection.connect(address)
        finally:
            os.close(descriptor)
    return listener, connection


class Server:
    """One node's virtiofsd. QEMU gets `connection`."""

    def __init__(
        self, loop: Loop, sandbox: Sandbox, folder: Path, on_failure: Callable[[str], None]
    ) -> None:
        self.cached = sandbox.cached
        self._on_failure = on_failure
        self._last_line = b""
        output, far_output = socket.socketpair()
        with far_output:
            self.process, self.connection = sandbox.start(folder, far_output.fileno())
        self._output = Channel(loop, output, self._on_line, self._on_exit)

    def close(self) -> None:
        """End the server. It holds no data that it has not written."""
        self._output.close()
        self.connection.close()
        self.process.kill()
        self.process.wait()

    def _on_line(self, line: bytes) -> None:
        self._last_line = line or self._last_line

    def _on_exit(self) -> None:
        status = self.process.wait()
        end = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        reason = self._last_line.decode(errors="replace")
        self._on_failure(f"--share: virtiofsd {end}{reason and ': '}{reason}")
