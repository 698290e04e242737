# SPDX-License-Identifier: GPL-2.0-or-later
"""One node, and the host's side of the conversation with its agent.

The channels are serial ports, so they work whatever the card under test does:

  console         the kernel's log
  stdout, stderr  a command's output, closed by a line that ends in the node's end mark
  control         the guest says "hello", "ready" or "failed", and "exit STATUS [CAUSE]". The host
                  sends lines of bash that end in NUL: the settings, then "run COMMAND" and "stop"
                  in turn
  barrier         the guest sends a token, and gets "TOKEN STATUS" when it may continue
  service         the host asks in one line, even while a command runs; the end mark follows the
                  answer
"""

import re
import secrets
import shlex
import signal
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from rdma_uet.fabric import machine, network, share
from rdma_uet.fabric.cables import Plug
from rdma_uet.fabric.config import Config
from rdma_uet.fabric.console import Console
from rdma_uet.fabric.loop import Channel, Loop
from rdma_uet.fabric.stalls import Stalls
from rdma_uet.fabric.vm import Vm

# Receives a rank, "stdout", "stderr" or "qemu", and a line without its newline.
Sink = Callable[[int, str, bytes], None]

KERNEL_FAULT = "the guest's kernel reported a fault"
BOOT_ADVICE = "it must boot from a virtio disk under a BIOS, and run cloud-init"

# After these messages, QEMU pauses the VM and does not exit.
_KVM_FAILURES = (b"KVM internal error", b"KVM: entry failed")
# After this message, QEMU exits with status 0, as it does when the guest powers off.
_TERMINATED = re.compile(rb": terminating on signal (\d+)")
# After this message, QEMU goes on without the capture.
_CAPTURE_FAILURE = b"network dump write error"
_IMAGE_REFUSED = "fabric: --image: "
# If no panic follows a kernel's report, it is complete once the console has been silent this long.
_REPORT_SECONDS = 2
_ANSWER_LINES = 100000


class Node:
    """A VM, and how far its guest has come. It keeps both ends of the channels open."""

    def __init__(self, loop: Loop, config: Config, rank: int, sink: Sink) -> None:
        self.rank = rank
        self.sink = sink
        self.boots = 0
        self.ready = False
        self.killed = False
        self.failure = ""
        # Whether the console may explain the failure.
        self.guest_failed = False
        self.status: int | None = None
        # What the guest has found that may explain a status other than 0.
        self.cause = ""
        self.capture_failure = ""
        # How long the last command took.
        self.seconds = 0.0
        self.barrier_token: str | None = None
        self.open_outputs: set[str] = set()
        self.answer: list[str] = []
        self.unanswered = 0
        self._loop = loop
        self._config = config
        self._end_mark = secrets.token_hex(16)
        self._request = ""
        self._began = 0.0
        self._startup_output: list[bytes] = []
        self._vms: list[Vm] = []
        self._channels: dict[str, Channel] = {}
        self._on_death: Callable[[], None] = lambda: None
        self.server: share.Server | None = None
        self._resources = ExitStack()
        log = (config.logs / f"node{rank}.log").open("w") if config.logs else None
        self.console = Console(rank, log and self._resources.enter_context(log), self._unscheduled)

    def power_on(
        self, platform: machine.Platform, plugs: Sequence[Plug], on_death: Callable[[], None]
    ) -> None:
        """Start QEMU. `on_death` is called when the node has no QEMU any more."""
        self._on_death = on_death
        handlers: dict[str, Callable[[bytes], None]] = {
            "console": self._on_console,
            "control": self._on_control,
            "barrier": self._on_barrier,
            "service": self._on_service,
            "stdout": partial(self._on_output, "stdout"),
            "stderr": partial(self._on_output, "stderr"),
        }
        far_ends = {}
        for name, handler in handlers.items():
            near, far = socket.socketpair()
            self._channels[name] = Channel(self._loop, near, handler)
            far_ends[name] = self._resources.enter_context(far).fileno()
        self._descriptors = [*far_ends.values(), *(plug.descriptor for plug in plugs)]
        virtiofsd = None
        if (folder := self._config.share) and platform.sandbox:
            self.server = share.Server(self._loop, platform.sandbox, folder, self._fail_on_host)
            self._resources.callback(self.server.close)
            virtiofsd = self.server.connection.fileno()
            self._descriptors.append(virtiofsd)
        self._command = machine.command(
            platform, self._config, self.rank, far_ends, plugs, virtiofsd
        )
        self.vm = self.spawn()

    def spawn(self, *arguments: str) -> Vm:
        """Start a QEMU on the node's channels and cables. Only the exit of `vm` is a failure."""
        command = [*self._command, *arguments]
        vm = Vm(self._loop, command, self._descriptors, self._on_qemu_line, self._on_exit)
        self._vms.append(vm)
        return vm

    def kill(self) -> None:
        """Cut the power, and read what the guest left."""
        self.killed = True
        for vm in self._vms:
            vm.kill()
            vm.output.drain()
        self._on_death()
        if self.server:
            self.server.close()
        self._drain()

    def close(self) -> None:
        """Release everything."""
        for vm in self._vms:
            vm.close()
        for channel in self._channels.values():
            channel.close()
        self._resources.close()

    def stalls(self) -> list[Stalls]:
        """When the guest did not run, in each QEMU that it has had."""
        return [vm.stopped for vm in self._vms]

    def start(self, command: Sequence[str]) -> None:
        """Run a command. `status` is set when it ends."""
        self.status = self.barrier_token = None
        self._began = time.monotonic()
        self._ask_agent(shlex.join(["run", *command]))

    def stop(self) -> None:
        """End what the command left running. `open_outputs` empties when all is read."""
        self.open_outputs = {"stdout", "stderr"}
        self._ask_agent("stop")

    def pass_barrier(self, complete: bool) -> None:
        """Let the caller of fabric-barrier go on."""
        self._channels["barrier"].send(f"{self.barrier_token} {int(not complete)}\n")
        self.barrier_token = None

    def ask(self, request: str) -> None:
        """Call the agent's service. The lines are in `answer` once `unanswered` is 0."""
        self.answer = []
        self.unanswered += 1
        self._channels["service"].send(f"{request}\n")

    def _unscheduled(self, seconds: float) -> float:
        """For how long the host did not run QEMU, from `seconds` before the last poll until now."""
        return self.vm.unscheduled.seconds_since(self._loop.last_poll - seconds)

    def _ask_agent(self, request: str) -> None:
        """The request is kept until it is done, to be made again if the guest reboots."""
        self._request = request
        if self.ready and request:
            self._channels["control"].send(f"{request}\0")

    def _send_settings(self) -> None:
        config = self._config
        ports = range(config.networks)
        addressed = ports if config.wire != "user" else ()
        scalars = {
            "rank": self.rank,
            "size": config.nodes,
            "boot": self.boots,
            "nic": config.nics[self.rank],
            "mtu": config.mtu if addressed else "",
            "hosts": network.hosts(config.nodes, config.networks),
            "shared": "virtiofs" if self.server else "9p" if config.share else "",
            "share_cached": "yes" if self.server and self.server.cached else "",
            "end_mark": self._end_mark,
        }
        arrays = {
            "macs": [network.mac(self.rank, port) for port in ports],
            "ipv4": [network.ipv4(self.rank, port) for port in addressed],
            "ipv6": [network.ipv6(self.rank, port) for port in addressed],
            "modules": [module.stem for module in config.modules],
        }
        lines = [f"{name}={shlex.quote(str(value))}" for name, value in scalars.items()]
        lines += [f"{name}=({shlex.join(values)})" for name, values in arrays.items()]
        self._channels["control"].send("\0" + "\n".join(lines) + "\n\0")

    def _on_control(self, line: bytes) -> None:
        self._flush_startup_output()
        message = line.decode(errors="replace")
        match message.split():
            case ["hello"]:
                self.ready, self.barrier_token, self.unanswered = False, None, 0
                self._send_settings()
                self.boots += 1
            case ["ready"]:
                self.ready = True
                self._ask_agent(self._request)
            case ["exit", status, *cause] if status.isdecimal():
                self.status, self.cause, self._request = int(status), " ".join(cause), ""
                self.seconds = time.monotonic() - self._began
            case _:
                self._fail(message.removeprefix("failed "))

    def _on_barrier(self, line: bytes) -> None:
        self.barrier_token = line.decode(errors="replace")

    def _on_service(self, line: bytes) -> None:
        text = line.decode(errors="replace")
        if text.endswith(self._end_mark):
            self.unanswered = max(0, self.unanswered - 1)
        elif len(self.answer) < _ANSWER_LINES:
            self.answer.append(text)

    def _on_output(self, stream: str, line: bytes) -> None:
        text = line.removesuffix(self._end_mark.encode())
        if text or text == line:
            self.sink(self.rank, stream, text)
        if text != line:
            self.open_outputs.discard(stream)
            if not self.open_outputs:
                self._request = ""

    def _on_console(self, line: bytes) -> None:
        self._flush_startup_output()
        reporting = bool(self.console.fault_lines)
        text = line.decode(errors="replace").rstrip("\r")
        if text.startswith(_IMAGE_REFUSED) and not self.boots:
            self._fail(text.removeprefix("fabric: "))
            return
        self.console.add(text)
        if self.console.fault_lines and not reporting:
            self._await_report(0)

    def _await_report(self, seen: int) -> None:
        if (length := len(self.console.fault_lines)) == seen:
            self._fail(KERNEL_FAULT)
        else:
            self._loop.after(_REPORT_SECONDS, partial(self._await_report, length))

    def _on_qemu_line(self, line: bytes) -> None:
        if line.startswith(_KVM_FAILURES):
            self._fail(f"{line.decode(errors='replace')}; try --accel tcg")
        elif _CAPTURE_FAILURE in line:
            folder = self._config.pcap or self._config.artifacts
            place = f" in {folder}" if folder else ""
            self.capture_failure = (
                f"cannot write the capture of its frames{place}; is the disk full?"
            )
            self._fail_on_host(self.capture_failure)
        elif terminated := _TERMINATED.search(line):
            self._fail_on_host(f"QEMU was killed by signal {int(terminated[1])}")
        elif self.boots or self.console.lines:
            self.sink(self.rank, "qemu", line)
        else:
            self._startup_output.append(line)

    def _flush_startup_output(self) -> None:
        while self._startup_output:
            self.sink(self.rank, "qemu", self._startup_output.pop(0))

    def _on_exit(self, vm: Vm) -> None:
        """If QEMU exits before the guest starts, its output is reported as the reason."""
        status = vm.process.wait()
        if vm is not self.vm or self.killed:
            return
        self._on_death()
        self._drain()
        if status == -signal.SIGKILL:
            self._fail_on_host(
                "QEMU was killed by signal 9, as happens if the host runs out of memory"
            )
        elif self._startup_output:
            self._fail_on_host(b" ".join(self._startup_output).decode(errors="replace"))
        elif status < 0:
            self._fail_on_host(f"QEMU was killed by signal {-status}")
        elif status:
            self._fail_on_host(f"QEMU exited with status {status}")
        elif self._config.boot and not self.boots:
            self._fail(f"--boot: the image powered off or rebooted; {BOOT_ADVICE}")
        else:
            self._fail("the guest powered off or rebooted")

    def _drain(self) -> None:
        for channel in self._channels.values():
            channel.drain()

    def _fail(self, cause: str) -> None:
        if not self.failure:
            self.failure, self.guest_failed = cause, True

    def _fail_on_host(self, cause: str) -> None:
        self.failure = self.failure or cause
