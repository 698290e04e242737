# SPDX-License-Identifier: GPL-2.0-or-later
"""migrate.py CARD, on a host with KVM: node 1 migrates three times during checked transfers."""

import dataclasses
import sys

import migrations
from rdma_uet.fabric import launch
from rdma_uet.fabric.migration import migrate

TIMES = 3


def main(name: str) -> int:
    card = {"rdma-uet": migrations.RDMA_UET, "connectx3": migrations.CONNECTX3}[name]

    def on_barrier(number: int) -> None:
        # The first barrier is the program's own, and the last is before it stops.
        if 1 < number <= 1 + TIMES:
            migrate(fabric, 1)
            print("migrated, KVM enabled:", fabric.qmp(1, "query-kvm")["enabled"], flush=True)

    with launch.boot(dataclasses.replace(card.fabric, accel="kvm", cpus=2, memory=384)) as fabric:
        fabric.on_barrier = on_barrier
        program = ["bash", "-e", "-c", migrations.PROGRAM, "bash", str(TIMES), *card.transports]
        return max(fabric.run(program))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
