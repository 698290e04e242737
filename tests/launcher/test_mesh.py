# SPDX-License-Identifier: GPL-2.0-or-later
"""More than two nodes: who hears what, and what faults do to that."""

import mesh
from commands import CommandTest, fabric, lines_of, verdicts

TIMETABLE = (
    "barrier2 partition 0 port=1",
    "barrier3 heal",
    "barrier4 loss 100% 1",
    "barrier5 loss 0% 1",
    "barrier5 link-down 2",
    "barrier6 link-up 2",
    "barrier7 inject drop:proto=other:port=2 0",
    "barrier8 kill 2",
)
FAULTS = """
    on() { ((FABRIC_RANK != $1)) || "${@:2}"; }
    carrier() { until (($(</sys/class/net/$FABRIC_NETDEV/carrier) == $1)); do sleep 0.05; done; }
    fabric-barrier; on 0 reach -p c0ffee node1
    fabric-barrier; on 0 cut node1; on 2 cut node0; on 1 reach node2; on 0 reach node1-2
    fabric-barrier; reach node0
    fabric-barrier; on 1 cut node0; on 2 reach node0
    fabric-barrier; on 1 reach node0; on 2 carrier 0; on 0 cut node2
    fabric-barrier; carrier 1; reach node2
    fabric-barrier; on 1 cut node0-2; reach node0
    fabric-barrier; cut node2
    fabric-barrier; echo survived
"""


class Mesh(CommandTest):
    def test_forwarding_and_faults(self) -> None:
        report, kept = self.folder / "junit.xml", self.folder / "kept"
        done = fabric(
            *("--nodes=3", "--ports=2", "--memory=256", "--timeout=200"),
            *(f"--pcap={self.folder}", f"--junit={report}", f"--artifacts={kept}"),
            *(f"--fault={fault}" for fault in TIMETABLE),
            *("--", "bash", "-e", "-c", mesh.HELPERS + mesh.PROGRAM + FAULTS),
        )
        self.assert_succeeded(done)
        outputs = [lines_of(rank, done.stdout) for rank in range(3)]
        self.assertEqual(outputs, [["meshed", "survived"], ["meshed", "survived"], ["meshed"]])
        killed = "skipped: killed by --fault"
        self.assertEqual(verdicts(report), {"node0": "", "node1": "", "node2": killed})
        self.assertEqual(list(kept.iterdir()), [])

        heard = [
            x.name for x in self.folder.glob("*.pcap") if b"\xc0\xff\xee" * 4 in x.read_bytes()
        ]
        self.assertCountEqual(heard, ["node0.pcap", "node1.pcap"])
