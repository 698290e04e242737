# SPDX-License-Identifier: GPL-2.0-or-later
"""Live migration of a node to a new QEMU, on the same cables and channels."""

import tempfile
import time
from dataclasses import dataclass

from rdma_uet.fabric.running import Fabric
from rdma_uet.fabric.vm import Vm
from rdma_uet.program import EXIT_TIMEOUT, Error, UsageError
from rdma_uet.qmp import Json

_POLL_SECONDS = 0.02
# QEMU's default limit on bandwidth protects a network, and this migration crosses none.
_BYTES_PER_SECOND = 1 << 36
# With a return path, the source learns of a refusal and runs on.
_CAPABILITIES = ("return-path", "auto-converge")
_ENDS = ("completed", "failed", "cancelled")


@dataclass(frozen=True)
class Migration:
    """What the source measured."""

    total_ms: int
    downtime_ms: int
    transferred: int


def migrate(fabric: Fabric, rank: int, *arguments: str, timeout: float = 300) -> Migration:
    """Move a node, even while it runs a command. `arguments` are added for the new QEMU.

    A migration that fails raises Error, and leaves the node running where it was.

    No node is served meanwhile, since a source that has stopped would still take what the host
    sends it.
    """
    if fabric.config.share or fabric.config.pcap or fabric.config.boot:
        raise UsageError("a node cannot migrate with --share or --pcap, nor with --boot")
    node = fabric.nodes[rank]
    source = node.vm
    with tempfile.TemporaryDirectory() as folder:
        uri = f"unix:{folder}/stream"
        target = node.spawn("-incoming", "defer", *arguments)
        try:
            _start(target, "migrate-incoming", uri)
            _start(source, "migrate", uri)
            result = _await_end(fabric, source, timeout)
        except ConnectionError as error:
            result = {"status": "failed", "error-desc": str(error)}
        except BaseException:
            target.kill()
            raise

    completed = result["status"] == "completed"
    node.vm, loser = (target, source) if completed else (source, target)
    loser.kill()
    loser.output.drain()
    if result["status"] == "cancelled":
        raise Error(f"node {rank} did not migrate in {timeout:g} s", status=EXIT_TIMEOUT)
    if not completed:
        raise Error(f"node {rank} did not migrate: {result.get('error-desc', 'no reason given')}")
    return Migration(result["total-time"], result["downtime"], result["ram"]["transferred"])


def _start(vm: Vm, command: str, uri: str) -> None:
    capabilities = [{"capability": name, "state": True} for name in _CAPABILITIES]
    vm.monitor.run("migrate-set-capabilities", capabilities=capabilities)
    vm.monitor.run("migrate-set-parameters", **{"max-bandwidth": _BYTES_PER_SECOND})
    vm.monitor.run(command, uri=uri)


def _await_end(fabric: Fabric, source: Vm, timeout: float) -> Json:
    deadline = fabric.clock() + timeout
    while (result := source.monitor.run("query-migrate")).get("status") not in _ENDS:
        if fabric.clock() > deadline:
            source.monitor.run("migrate_cancel")
        time.sleep(_POLL_SECONDS)
    return result
