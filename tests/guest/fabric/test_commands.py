# SPDX-License-Identifier: GPL-2.0-or-later
"""The demo and the benchmark run, and show what they measured."""

import json
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from rdma_uet.program import CHECKOUT


class Commands(unittest.TestCase):
    def output_of(self, name: str, *arguments: str) -> str:
        command = [str(CHECKOUT / "scripts" / name), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_demo(self) -> None:
        shown = self.output_of("demo")
        self.assertRegex(shown, r"hca_id:\s+mlx4_0")
        self.assertIn("PORT_ACTIVE", shown)
        self.assertEqual(shown.count("ping data"), 3)
        self.assertRegex(shown, r"\n 65536 +[1-9]")
        self.assertRegex(shown, r"\n +0 +read +65536 +256 +[1-9]")

    def test_bench(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        only = "--only=write-64k,send-lat,rss,create,memory-idle,qmp,retransmits"
        files = (f"--json={folder}/results.json", f"--plots={folder}")
        shown = self.output_of("bench", "--rounds=1", only, *files)
        document = json.loads((folder / "results.json").read_text())
        results = {x["measure"]: x for x in document["results"] + document["more_results"]}
        contenders = ["rdma-uet", "connectx3", "Soft-RoCE", "host UDP", "host UDP, GSO"]

        bandwidth = results["write bandwidth, 64 KiB"]
        medians = bandwidth["median"]
        self.assertEqual(list(medians), contenders)
        self.assertEqual(bandwidth["samples"], {name: [x] for name, x in medians.items()})
        self.assertGreater(medians["host UDP"], 0)
        self.assertIn("host UDP", bandwidth["cpu_ns_per_byte"])
        latency = results["send latency, 8 B"]
        medians = latency["median"]
        self.assertEqual(list(medians), contenders[:4])
        self.assertEqual(latency["speed_up"], medians["Soft-RoCE"] / medians["rdma-uet"])
        self.assertGreater(results["RSS rate, 1,000 rules"]["median"]["rdma-uet"], 0)

        # Three for `send-lat`, two for `create` and `write-64k`, one for other measures and clocks.
        self.assertEqual(len(document["targets"]), 14)
        for target in document["targets"]:
            outcome = "met" if target["met"] else "MISSED"
            self.assertRegex(shown, rf"(?m)^{re.escape(target['name'])} .* {outcome}$")

        for name, curves in (("bandwidth", 4), ("latency", 3)):
            plot = ElementTree.parse(folder / f"{name}.svg")
            self.assertEqual(len(plot.findall("{*}polyline")), curves)
