# SPDX-License-Identifier: GPL-2.0-or-later
"""How one round of each measure is taken on a pair of VMs."""

import re
import shlex
import statistics
import time
from collections.abc import Sequence

from rdma_uet.bench.figures import KIB, MIB, SWEEP_SIZES, Sample
from rdma_uet.bench.pair import CLIENT, SERVER, Pair

PATH_MTU = 4096
# Room to register 1 GiB.
MEMORY = 1536
SWEEP_FRACTION = 0.15

# CPU time is read over this part of a stream, which ends before the stream does.
_STEADY_FRACTION = 0.8
_QMP_INTERVAL = 0.01
# Where perftest prints the average bandwidth, the message rate and the median latency.
_BANDWIDTH, _RATE, _MEDIAN = 3, 4, 4
_ITERATIONS = range(50, 1001)
_UET_MESSAGES = range(64, 100_001)
_ROUND_TRIPS = range(100, 10_001)


def _finish_row(pair: Pair, pattern: str) -> list[str]:
    if not (found := re.search(pattern, pair.finish(), re.MULTILINE)):
        raise pair.error("printed no result")
    return found[1].split()


def _start_perftest(pair: Pair, tool: str, size: int, length: str) -> None:
    command = f"{tool} -F -d $FABRIC_DEV -x $FABRIC_GID -m {PATH_MTU} -s {size} {length}"
    pair.start_served(command, f"stdbuf -oL {command} node0")


def _finish_perftest(pair: Pair) -> list[str]:
    return _finish_row(pair, r"#bytes.*\n(?:.*\n)*? *(\d+\s+\d+\s.*)")


def _paced(pair: Pair, name: str, seconds: float, allowed: range) -> int:
    """A count of iterations that fills the given time, at the speed of the previous run."""
    count = int(pair.notes.get(name, 0) * seconds)
    return min(max(count, allowed[0]), allowed[-1])


def bandwidth(tool: str, size: int, pair: Pair, seconds: int) -> list[Sample]:
    """MiB/s by perftest, which prints its heading when the stream starts."""
    _start_perftest(pair, tool, size, f"-D {seconds}")
    pair.await_text("#bytes")
    cores = pair.busy_cores(seconds * _STEADY_FRACTION)
    return [Sample(float(_finish_perftest(pair)[_BANDWIDTH]), cores)]


def message_rate(tool: str, size: int, pair: Pair, seconds: int) -> list[Sample]:
    """Messages a second by perftest."""
    _start_perftest(pair, tool, size, f"-D {seconds}")
    return [Sample(float(_finish_perftest(pair)[_RATE]) * 1e6)]


def latency(tool: str, size: int, pair: Pair, seconds: int) -> list[Sample]:
    """The median by perftest, which gives only a mean if it is bounded by time."""
    _start_perftest(pair, tool, size, f"-n {_paced(pair, tool, seconds / 2, _ITERATIONS)}")
    median = float(_finish_perftest(pair)[_MEDIAN])
    pair.notes[tool] = 1e6 / (2 * median)
    return [Sample(median)]


def uet_bandwidth(pair: Pair, seconds: int) -> list[Sample]:
    """MiB/s of 1 MiB writes by uet_bw. The first call makes an extra run to learn the speed."""

    def stream() -> Sample:
        count = _paced(pair, "uet_bw", seconds, _UET_MESSAGES)
        pair.start(f"uet-job --hosts node1,node0 -- uet_bw --op write --size 1M --iters {count}")
        pair.await_text("peer")
        expected = count / pair.notes.get("uet_bw", float("inf"))
        cores = pair.busy_cores(expected * _STEADY_FRACTION)
        pair.notes["uet_bw"] = float(_finish_row(pair, r"^ *1 +write +(.*)")[2])
        return Sample(pair.notes["uet_bw"], cores)

    if "uet_bw" not in pair.notes:
        stream()
    return [stream()]


def libfabric(pair: Pair, seconds: int) -> list[Sample]:
    """MiB/s of 1 MiB messages by fi_pingpong, over our provider and over libfabric's for RoCE."""
    samples = []
    for provider in ("uet", "verbs;ofi_rxm"):
        count = _paced(pair, provider, seconds, _ROUND_TRIPS)
        command = f"fi_pingpong -p '{provider}' -d $FABRIC_DEV -e rdm -S {MIB} -I {count}"
        # ofi_rxm takes the last send for flushed if it sees the server hang up first.
        pair.start(
            "FI_OFI_RXM_CM_PROGRESS_INTERVAL=2000000 uet-job -- "
            + shlex.join(["fabric-pair", command, f"{command} node0"])
        )
        microseconds = float(_finish_row(pair, r"^1m +(.*)")[-2])
        pair.notes[provider] = 1e6 / (2 * microseconds)
        samples.append(Sample(1e6 / microseconds))
    return samples


def tcp(pair: Pair, seconds: int) -> list[Sample]:
    """MiB/s that iperf3's receiver got."""
    pair.start_served("iperf3 -s -1 -i 0", f"stdbuf -oL iperf3 -c node0 -i 0 -t {seconds} -f K")
    pair.await_text("connected to")
    cores = pair.busy_cores(seconds * _STEADY_FRACTION)
    return [Sample(float(_finish_row(pair, r"(\S+) KBytes/sec +receiver")[0]) / KIB, cores)]


def _verbs_bench(measure: str, seconds: float, qps: int, amounts: Sequence[int]) -> str:
    return " ".join(map(str, ("verbs-bench", measure, seconds, qps, *amounts)))


def _results(output: str, column: int = 0) -> list[Sample]:
    rows = re.findall(r"^result \d+ (.*)", output, re.MULTILINE)
    return [Sample(float(row.split()[column])) for row in rows]


def _start_stream(pair: Pair, seconds: float, qps: int, size: int) -> None:
    pair.start(_verbs_bench("stream", seconds, qps, [size]))
    pair.await_text("start")


def many_qps(pair: Pair, seconds: int) -> list[Sample]:
    """The bandwidth of 64 KiB writes on one QP and on 1,024, and the slowest QP's share."""
    samples = []
    for qps in (1, 1024):
        _start_stream(pair, seconds, qps, 64 * KIB)
        cores = pair.busy_cores(seconds * _STEADY_FRACTION)
        output = pair.finish()
        samples.append(Sample(_results(output)[0].value, cores))
    return samples + _results(output, column=1)


def local(measure: str, amounts: Sequence[int], pair: Pair, seconds: int) -> list[Sample]:
    """A measure of verbs-bench that needs one node."""
    pair.start(_verbs_bench(measure, seconds / 2, 1, amounts), ranks=(CLIENT,))
    return _results(pair.finish())


def sweep(measure: str, pair: Pair, seconds: int) -> list[Sample]:
    """A short sample at each size."""
    pair.start(_verbs_bench(measure, seconds * SWEEP_FRACTION, 1, SWEEP_SIZES))
    return _results(pair.finish())


def idle_memory(pair: Pair, _seconds: int) -> list[Sample]:
    """QEMU's own memory while idle, as the mean of the two nodes."""
    return [Sample(statistics.mean(pair.resident_mebibytes()))]


def busy_memory(pair: Pair, seconds: int) -> list[Sample]:
    """QEMU's own memory on the node that uses more, while 4,000 QPs carry traffic."""
    _start_stream(pair, seconds / 2, 4000, PATH_MTU)
    time.sleep(seconds / 2 * _STEADY_FRACTION)
    resident = max(pair.resident_mebibytes())
    pair.finish()
    return [Sample(resident)]


def qmp_answer(pair: Pair, seconds: int) -> list[Sample]:
    """The slowest answer of either node, in ms, while 1 MiB writes fill the link from 16 QPs."""
    slowest = 0.0
    _start_stream(pair, seconds, 16, MIB)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for rank in (SERVER, CLIENT):
            asked = time.monotonic()
            pair.fabric.qmp(rank, "query-status")
            slowest = max(slowest, time.monotonic() - asked)
        time.sleep(_QMP_INTERVAL)
    pair.finish()
    return [Sample(slowest * 1e3)]


def retransmissions(pair: Pair, _seconds: int) -> list[Sample]:
    """The retransmissions of both cards, in all measures since the last call."""
    counter = "/sys/class/infiniband/$FABRIC_DEV/ports/$FABRIC_PORT/hw_counters/retransmits"
    earlier = pair.notes.get("retransmits", 0)
    nodes = pair.fabric.capture(["bash", "-c", f"cat {counter}"])
    pair.notes["retransmits"] = sum(int(node.stdout) for node in nodes)
    return [Sample(pair.notes["retransmits"] - earlier)]


def clock_offset(pair: Pair) -> float:
    """The client's clock less the host's, by the least delayed of a few readings."""
    pair.start("for _ in {1..5}; do sleep 0.02; echo $EPOCHREALTIME; done", ranks=(CLIENT,))
    pair.finish()
    return max(float(line) - arrival for arrival, line in pair.lines)
