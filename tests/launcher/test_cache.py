# SPDX-License-Identifier: GPL-2.0-or-later
"""The properties that let several checkouts and processes share one cache."""

import io
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr
from pathlib import Path
from unittest import mock

from commands import CommandTest
from rdma_uet.build import cache
from rdma_uet.build.sources import File, Snapshot
from rdma_uet.program import Error

LONG_AGO = 1_000_000


def snapshot(**texts: str) -> Snapshot:
    return Snapshot({name: File(text.encode(), False) for name, text in texts.items()})


class Cache(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.enterContext(
            mock.patch.dict(os.environ, RDMA_UET_CACHE=str(self.folder), RDMA_UET_KEEP="")
        )
        self.enterContext(redirect_stderr(io.StringIO()))
        self.made: list[Path] = []

    def make(self, folder: Path) -> None:
        time.sleep(0.02)
        self.made.append(folder)

    def test_results_follow_their_inputs(self) -> None:
        first, second, again = (cache.result("x", snapshot(a=t), self.make) for t in "121")
        self.assertEqual(self.made, [first, second])
        self.assertEqual(again, first)

    def test_concurrent_requests_build_once(self) -> None:
        with ThreadPoolExecutor(2) as pool:
            results = list(pool.map(lambda _: cache.result("x", 1, self.make), range(2)))
        self.assertEqual(results, 2 * self.made)

    def test_interrupted_result_is_made_afresh(self) -> None:
        def fail(folder: Path) -> None:
            (folder / "half").touch()
            raise Error("interrupted")

        self.assertRaises(Error, cache.result, "x", 1, fail)
        result = cache.result("x", 1, self.make)
        self.assertEqual(self.made, [result])
        self.assertFalse((result / "half").exists())

    def test_only_results_long_unused_are_pruned(self) -> None:
        results = [cache.result("x", number, self.make) for number in range(12)]
        for stamp in results[0].iterdir():
            os.utime(stamp, (LONG_AGO, LONG_AGO))
        cache.result("x", "one more", self.make)
        self.assertEqual([path for path in results if not path.exists()], results[:1])

    def test_keep_reuses_the_last_result(self) -> None:
        first = cache.result("x", 1, self.make)
        os.environ["RDMA_UET_KEEP"] = "x,y"
        self.assertEqual(cache.result("x", 2, self.make), first)
        self.assertRaisesRegex(Error, "never been built", cache.result, "y", 1, self.make)

    def test_mirror_touches_only_what_differs(self) -> None:
        snapshot(same="1", changed="2", gone="3").mirror(self.folder)
        (self.folder / "object").touch()
        for path in self.folder.iterdir():
            os.utime(path, (LONG_AGO, LONG_AGO))
        snapshot(same="1", changed="4", new="5").mirror(self.folder)
        old = {x.name: x.stat().st_mtime == LONG_AGO for x in self.folder.glob("[a-z]*")}
        self.assertEqual(old, {"same": True, "object": True, "changed": False, "new": False})
        self.assertEqual((self.folder / "changed").read_text(), "4")
