# SPDX-License-Identifier: GPL-2.0-or-later
"""The benchmark's arithmetic and its choice of measures, with no VM."""

import json
import unittest

from rdma_uet.bench import figures, measures, report, targets
from rdma_uet.bench.figures import CONNECTX3, HOST, HOST_GSO, OURS, RIVAL, Sample, Series
from rdma_uet.program import UsageError


def results_of(*rows):
    results = {}
    for figure, contender, values in rows:
        results.setdefault(figure, {})[contender] = Series(figure, list(values))
    return results


def verdicts_of(*rows):
    return [(x.value, x.met) for x in targets.judge(results_of(*rows), {})]


def keys(only, plots=False):
    return [measure.key for measure in measures.choose(only, plots)]


class Targets(unittest.TestCase):
    def test_more_bandwidth_is_better(self):
        ours = (figures.WRITE_64K, OURS, [1, 1000, 9999])
        self.assertEqual(verdicts_of(ours, (figures.WRITE_64K, RIVAL, [10])), [(100, True)])
        self.assertEqual(verdicts_of(ours, (figures.WRITE_64K, RIVAL, [25])), [(40, False)])
        self.assertEqual(verdicts_of(ours), [])

    def test_the_second_card_keeps_up(self):
        ours = (figures.WRITE_64K, OURS, [1000])
        self.assertEqual(verdicts_of(ours, (figures.WRITE_64K, CONNECTX3, [800])), [(80, True)])
        self.assertEqual(verdicts_of(ours, (figures.WRITE_64K, CONNECTX3, [750])), [(75, False)])

    def test_less_time_is_better(self):
        rows = (
            (figures.CREATE_FEW, OURS, [10]),
            (figures.CREATE_MANY, OURS, [130]),
            (figures.CREATE_MANY, RIVAL, [260]),
        )
        self.assertEqual(verdicts_of(*rows), [(2, True), (13, False)])

    def test_one_bad_round_is_enough(self):
        self.assertEqual(verdicts_of((figures.QMP, OURS, [1, 101, 1])), [(101, False)])
        self.assertEqual(verdicts_of((figures.RETRANSMISSIONS, OURS, [0, 0, 1])), [(1, False)])

    def test_memory_is_what_the_card_adds(self):
        rows = (
            (figures.MEMORY_IDLE, OURS, [78]),
            (figures.MEMORY_IDLE, RIVAL, [70]),
            (figures.MEMORY_BUSY, OURS, [90]),
        )
        self.assertEqual(verdicts_of(*rows), [(8, False), (20, True)])

    def test_the_host_is_the_ceiling_and_the_floor(self):
        results = results_of((figures.WRITE_1M, OURS, []), (figures.WRITE_1M, HOST_GSO, []))
        results[figures.WRITE_1M][OURS].add(Sample(1024, cores=1.5))
        results[figures.WRITE_1M][HOST_GSO].add(Sample(2048, cores=1))
        verdicts = [(x.value, x.met) for x in targets.judge(results, {})]
        self.assertEqual(verdicts, [(50, True), (3, False)])

    def test_latency_must_be_low_and_steady_on_both_cards(self):
        rows = (
            (figures.READ_LATENCY, OURS, [20, 40, 60]),
            (figures.READ_LATENCY, HOST, [10]),
            (figures.READ_LATENCY, CONNECTX3, [80]),
        )
        self.assertEqual(verdicts_of(*rows), [(4, True), (0.5, False), (50, False)])

    def test_a_slow_clock_misses(self):
        self.assertEqual([x.met for x in targets.judge({}, {OURS: -0.02})], [False])


class Report(unittest.TestCase):
    def test_cost_and_spread(self):
        series = Series(figures.TCP)
        for value in (900, 1000, 1100):
            series.add(Sample(value, cores=2))
        self.assertAlmostEqual(series.spread, 0.1)
        self.assertAlmostEqual(series.costs[1], 2e9 / (1000 << 20))

    def test_a_peer_that_moved_nothing(self):
        results = results_of((figures.TCP, OURS, [5]), (figures.TCP, RIVAL, [0]))
        verdicts = list(targets.judge(results, {}))
        text = json.dumps(report.document({}, results, verdicts), allow_nan=False)
        self.assertIsNone(json.loads(text)["more_results"][0]["speed_up"])
        self.assertIn("inf", report.tables(results, verdicts))


class Choice(unittest.TestCase):
    def test_lists_and_names(self):
        self.assertEqual(keys("tcp,rss"), ["rss", "tcp"])
        self.assertEqual(keys("write bandwidth, 64 KiB"), ["write-64k"])
        self.assertEqual(keys("latency"), ["write-lat", "send-lat", "read-lat"])
        self.assertEqual(keys("bandwidth"), ["write-64k", "send-64k", "read-64k"])

    def test_sweeps_are_asked_for(self):
        sweeps = ["sweep-bandwidth", "sweep-latency"]
        self.assertEqual(keys("sweep"), sweeps)
        self.assertEqual(keys("tcp", plots=True), ["tcp", *sweeps])
        self.assertEqual(len(keys("")), len(measures.MEASURES) - len(sweeps))

    def test_unknown_name(self):
        for only in ("nothing", "tcp,nothing", "tcp,"):
            self.assertRaises(UsageError, keys, only)
