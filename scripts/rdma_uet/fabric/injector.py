# SPDX-License-Identifier: GPL-2.0-or-later
"""Injects faults into a running fabric. Each part of a fabric handles its own nodes."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from rdma_uet.fabric import network
from rdma_uet.fabric.faults import Fault
from rdma_uet.fabric.node import Node
from rdma_uet.fabric.running import Fabric
from rdma_uet.program import CARDS, Error
from rdma_uet.qmp import QmpError

_LOSS = "drop:port={port}:rate="
_CUT = "drop:dir=both:port={port}:peer={mac}"


class Injector:
    """Loss and partitions are rules of the cards, beside any that the user has given them."""

    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._config = fabric.config

    def schedule(self) -> None:
        """Schedule the configured faults. Their times count from now."""
        self._fabric.on_barrier = self._on_barrier
        for fault in sorted(self._config.faults, key=lambda fault: fault.seconds):
            if fault.seconds:
                self._fabric.loop.after(fault.seconds, partial(self.apply, fault))
            elif not fault.barrier:
                self.apply(fault)

    def apply(self, fault: Fault) -> None:
        """Inject a fault now."""
        everywhere = fault.ranks is None or fault.action == "partition"
        for rank, node in self._fabric.nodes.items():
            if not node.killed and (everywhere or rank in (fault.ranks or ())):
                try:
                    with suppress(ConnectionError):  # the node reports that QEMU has gone
                        self._apply_to(node, fault)
                except QmpError as error:
                    raise Error(f"node {rank}: {fault.action}: {error}") from error

    def _on_barrier(self, number: int) -> None:
        for fault in self._config.faults:
            if fault.barrier == number:
                self.apply(fault)

    def _apply_to(self, node: Node, fault: Fault) -> None:
        config = self._config
        wires = [fault.port - 1] if fault.port else list(range(config.networks))
        if fault.action == "kill":
            node.kill()
        if fault.action in ("link-down", "link-up", "heal"):
            for wire in wires:
                node.vm.monitor.run("set_link", name=f"wire{wire}", up=fault.action != "link-down")
        if node.killed or config.nics[node.rank] not in CARDS:
            return
        for card in sorted({wire // config.ports for wire in wires}):
            ports = {x % config.ports + 1: x for x in wires if x // config.ports == card}
            self._set_rules(node, f"nic{card}", ports, fault)

    def _set_rules(self, node: Node, card: str, ports: dict[int, int], fault: Fault) -> None:
        """`ports` gives the network of each of the card's ports that the fault concerns."""
        match fault.action:
            case "loss":
                rules = [_LOSS.format(port=port) for port in ports]
                _remove(node, card, *rules)
                _add(node, card, *(rule + fault.value for rule in rules if float(fault.value[:-1])))
            case "partition":
                _add(node, card, *self._cuts(node.rank, fault.ranks or (), ports))
            case "inject":
                _add(node, card, fault.value)
            case "link":
                settings = ",".join(f"port={port},{fault.value}" for port in ports)
                node.vm.monitor.set(card, "link", settings)
            case "heal":
                _remove(node, card, "")

    def _cuts(self, rank: int, side: tuple[int, ...], ports: dict[int, int]) -> Iterator[str]:
        for other in range(self._config.nodes):
            if (other in side) != (rank in side):
                for port, wire in ports.items():
                    yield _CUT.format(port=port, mac=network.mac(other, wire))


def _add(node: Node, card: str, *rules: str) -> None:
    if rules:
        node.vm.monitor.set(card, "fault-add", "+".join(rules))


def _remove(node: Node, card: str, *beginnings: str) -> None:
    rules = node.vm.monitor.get(card, "faults").split("+")
    if chosen := [rule for rule in rules if rule and rule.startswith(beginnings)]:
        node.vm.monitor.set(card, "fault-remove", "+".join(chosen))
