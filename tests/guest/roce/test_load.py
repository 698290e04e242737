# SPDX-License-Identifier: GPL-2.0-or-later
"""What must still work while the card is busy. Any warning from a kernel fails the run.

RDMA_UET_LOAD_SECONDS sets how long the two writers go on.
"""

import os
import unittest
from pathlib import Path

from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config

SECONDS = int(os.environ.get("RDMA_UET_LOAD_SECONDS", "4"))
HELPERS = (Path(__file__).parents[1] / "lib/scenario.sh").read_text()

# Node 0 serves a writer on each other node. Node 1's lines of output make the host query QMP.
TWO_WRITERS = f"""{HELPERS}
    stream="ib_write_bw -F -D {SECONDS}"
    dmesg --clear
    if ((FABRIC_RANK == 0)); then
        $stream -p 18601 & jobs=$!
        $stream -p 18602 & jobs+=" $!"
        until (($(ss -Hltn | wc -l) == 2)); do sleep 0.1; done
        fabric-barrier
    else
        fabric-barrier
        $stream -p 1860$FABRIC_RANK node0 & jobs=$!
    fi
    while ((FABRIC_RANK == 1)); do echo query; sleep 1; [[ -d /proc/$! ]] || break; done
    for job in $jobs; do wait $job; done
    equal "$(kernel_messages)" ''
"""


class Load(unittest.TestCase):
    def test_two_writers(self):
        lines = []
        answers = []

        def on_line(rank, _stream, data):
            lines.append(f"[{rank}] {data.decode()}")
            if data == b"query":
                answers.extend(fabric.qmp(node, "query-status")["status"] for node in fabric.nodes)

        with launch.boot(Config(nics=("rdma-uet",) * 3)) as fabric:
            statuses = fabric.run(["bash", "-e", "-c", TWO_WRITERS], on_line, SECONDS + 240)
        self.assertEqual(statuses, [0, 0, 0], "\n".join(lines))
        results = [line for line in lines if line[4:].startswith(" 65536 ")]
        print(*results, f"QMP answered {len(answers)} times", sep="\n")
        self.assertEqual(set(answers), {"running"})
        self.assertEqual(sorted(line[:3] for line in results), ["[0]", "[0]", "[1]", "[2]"])
