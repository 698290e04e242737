# SPDX-License-Identifier: GPL-2.0-or-later
"""What the guest's kernel holds on behalf of RDMA. It must have booted with slub_debug=U."""

import contextlib
import re
from collections import Counter
from pathlib import Path

import card

_EVENTS = Path("/sys/kernel/tracing/events/dma")
_DMA_PAIRS = {"alloc": "free", "map_page": "unmap_page", "map_sg": "unmap_sg"}
_OURS = re.compile(r"(\w+)[.\w]*\+\S+ \[(?:rdma_uet|ib_core|ib_uverbs)\]")
# Deeper frames only show what was running when some cache of the kernel's own grew.
_FRAMES = 4


def start():
    """Begin to count DMA mappings."""
    card.run("mount", "-t", "tracefs", "none", "/sys/kernel/tracing")
    for event in (*_DMA_PAIRS, *_DMA_PAIRS.values()):
        (_EVENTS / f"dma_{event}/trigger").write_text("hist:keys=device")


def _hits(event):
    text = (_EVENTS / f"dma_{event}/hist").read_text()
    found = re.search(rf"{card.FUNCTION.name}\s*}} hitcount:\s+(\d+)", text)
    return int(found[1]) if found else 0


def allocations():
    """Live allocations by the function that made them. This takes seconds."""
    counts = Counter()
    for cache in Path("/sys/kernel/debug/slab").glob("kmalloc-*"):
        for record in (cache / "alloc_traces").read_text().split("\n\n"):
            if site := _OURS.search("\n".join(record.splitlines()[: _FRAMES + 1])):
                # The MAD layer refills its receive ring from another place than it filled it.
                place = "the MAD layer" if site[1].startswith("ib_mad_") else site[1]
                counts[f"kmalloc in {place}"] += int(record.split()[0])
    counts.update(f"vmalloc in {x}" for x in _OURS.findall(Path("/proc/vmallocinfo").read_text()))
    return counts


def mappings():
    """DMA mappings and pinned pages."""
    counts = Counter()
    for made, undone in _DMA_PAIRS.items():
        counts[f"dma_{made}"] = _hits(made) - _hits(undone)
    # Each counter lags by its own amount until the CPUs' shares are added in.
    Path("/proc/sys/vm/stat_refresh").write_text("1")
    pages = dict(map(str.split, Path("/proc/vmstat").read_text().splitlines()))
    counts["pinned"] = int(pages["nr_foll_pin_acquired"]) - int(pages["nr_foll_pin_released"])
    return counts


@contextlib.contextmanager
def balanced(count):
    """Afterwards there is no more of anything, once grace periods have passed."""
    before = count()
    yield
    expect_no_more(count, before)


def expect_no_more(count, before):
    card.eventually(lambda: not count() - before, lambda: f"left over: {count() - before}")
