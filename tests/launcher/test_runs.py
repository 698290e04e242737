# SPDX-License-Identifier: GPL-2.0-or-later
"""What a run passes into its guests, and what it brings back."""

import json
import os

from commands import (
    FABRIC,
    PCAP_HEADER_BYTES,
    UNPRIVILEGED,
    CommandTest,
    Finished,
    fabric,
    lines_of,
    run,
    script,
    verdicts,
)
from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config
from rdma_uet.program import Error


def setUpModule() -> None:
    """Build first, so that no run prints progress."""
    launch.platform(Config())


def bash(program: str, *options: str) -> Finished:
    return fabric("--timeout=60", *options, "--", "bash", "-c", program)


class Runs(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.kept, self.report = self.folder / "kept, 'a'", self.folder / "new/junit.xml"
        self.reporting = (f"--artifacts={self.kept}", f"--junit={self.report}")

    def test_output_is_complete_and_prefixed(self) -> None:
        done = bash("seq 20000; echo problem $FABRIC_RANK >/dev/stderr; printf unterminated")
        self.assertEqual(done.returncode, 0, done.stderr)
        expected = [*map(str, range(1, 20001)), "unterminated"]
        self.assertEqual(len(done.stdout.splitlines()), 2 * len(expected))
        for rank in (0, 1):
            self.assertEqual(lines_of(rank, done.stdout), expected)
            self.assertEqual(lines_of(rank, done.stderr), [f"problem {rank}"])

    def test_status_of_one_node_fails_the_run_and_the_barrier(self) -> None:
        program = "((FABRIC_RANK)) && exit 7; ping -c1 -w30 -p c0ffee node1 >/dev/null"
        done = bash(f"{program}; fabric-barrier; echo barrier $?", *self.reporting)
        self.assertEqual(done.returncode, 7)
        self.assertEqual(done.stdout, "[0] barrier 1\n")
        self.assertIn("node 1: the command exited with status 7", done.stderr)
        failure = "failure: the command exited with status 7"
        self.assertEqual(verdicts(self.report), {"node0": "", "node1": failure})
        for rank in (0, 1):
            kept = self.kept / f"node{rank}"
            self.assertIn("Linux version", (kept / "dmesg.txt").read_text())
            self.assertIn("tx_roce_packets", (kept / "counters.txt").read_text())
            self.assertIn("rdma_uet", (kept / "console.txt").read_text())
            self.assertIn("port-states", json.loads((kept / "card.json").read_text()))
            self.assertIn(b"\xc0\xff\xee" * 4, (kept / f"node{rank}.pcap").read_bytes())

    def test_unknown_program(self) -> None:
        done = fabric("--nodes=1", "--timeout=60", "--", "no-such-program")
        self.assertEqual(done.returncode, 127)
        self.assertIn("no-such-program", done.stderr)

    def test_finished_node_stays_up_and_background_jobs_end(self) -> None:
        # A filter on the command line needs the other kind of cable.
        dump = f"filter-dump,id=mine,netdev=wire0,file={self.folder}/{{rank}}.pcap"
        done = bash(
            "setsid sleep 1000 & ((FABRIC_RANK)) || exit 0; sleep 1; ping -c1 -w5 node0",
            *("--qemu-arg=-object", f"--qemu-arg={dump}"),
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertGreater((self.folder / "0.pcap").stat().st_size, PCAP_HEADER_BYTES)

    def test_awkward_paths_and_arguments(self) -> None:
        top = self.folder / "a b,c,,d='e\" $f"
        share, pcap, logs = top / "share", top / "pcap", top / "logs"
        share.mkdir(parents=True)
        (share / "a=b c").write_text(
            "#!/usr/bin/python3\nimport json, os, sys\n"
            "json.dump(sys.argv[1:], open('arguments', 'w'))\n"
            "os.system('echo marker >/dev/kmsg; ping -c1 -w1 10.77.1.2')\n"
        )
        (share / "a=b c").chmod(0o755)
        arguments = ["a b", "c,d", "'", '"', "$HOME", "`id`", "*", "", "--", "x\ny", "\\", "é"]
        arguments.append("long" * 20000)
        folders = (f"--share={share}", f"--pcap={pcap}", f"--logs={logs}")
        done = fabric("--nodes=1", "--timeout=60", *folders, "--", "./a=b c", *arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(json.loads((share / "arguments").read_text()), arguments)
        self.assertGreater((pcap / "node0.pcap").stat().st_size, PCAP_HEADER_BYTES)
        self.assertIn("marker", (logs / "node0.log").read_text())

    def test_cpus_and_memory(self) -> None:
        program = "nproc; awk '/MemTotal/ { print int($2 / 1024) }' /proc/meminfo"
        program += "; grep -cw avx2 /proc/cpuinfo"
        options = ("--nodes=1", "--cpus=3", "--memory=256", "--cpu=x86-64")
        # One read() fills all memory. A program that grows step by step keeps reading its own
        # evicted code back in, and Linux can take that for progress for minutes.
        size = "$(awk '/MemTotal/ { print $2 - 1024 }' /proc/meminfo)K"
        done = bash(f"{program}; dd if=/dev/zero of=/dev/null count=1 bs={size}", *options)
        self.assertIn("the guest ran out of memory", done.stderr.splitlines()[-1])
        cpus, memory, with_avx2 = map(int, lines_of(0, done.stdout))
        self.assertEqual((cpus, with_avx2), (3, 0))
        self.assertIn(memory, range(150, 257))

    def test_timeout(self) -> None:
        done = bash("echo started; sleep 1000", "--nodes=1", "--timeout=3", *self.reporting)
        self.assertEqual(done.returncode, 124)
        self.assertEqual(done.stdout, "[0] started\n")
        self.assertIn("timed out after 3 s", done.stderr)
        self.assertRegex(verdicts(self.report)["node0"], "^error: timed out")
        self.assertIn("tx_roce_packets", (self.kept / "node0/counters.txt").read_text())

    def test_kernel_panic(self) -> None:
        done = bash("((FABRIC_RANK)) && echo c >/proc/sysrq-trigger; sleep 1000", *self.reporting)
        self.assertEqual(done.returncode, 1)
        self.assertIn("Kernel panic - not syncing: sysrq triggered crash", done.stderr)
        self.assertIn("node 1: the guest's kernel reported a fault", done.stderr)
        self.assertIn("sysrq triggered crash", self.report.read_text())
        self.assertIn("sysrq triggered crash", (self.kept / "node1/console.txt").read_text())
        self.assertIn("Linux version", (self.kept / "node0/dmesg.txt").read_text())

    def test_kernel_complaint_without_a_panic(self) -> None:
        program = "echo '<2>BUG: made up by a test' >/dev/kmsg; sleep 50; echo went on"
        done = bash(program, "--nodes=1")
        self.assertEqual(done.stdout, "")
        self.assertEqual(done.returncode, 1)
        self.assertIn("BUG: made up by a test", done.stderr)

    def test_guest_powers_off(self) -> None:
        done = bash("busybox poweroff -f", "--nodes=1")
        self.assertEqual(done.returncode, 1)
        self.assertIn("node 0: the guest powered off", done.stderr)

    def test_wrong_device_property(self) -> None:
        self.assert_refused(bash("true", "--device-opts=colour=blue"), "colour")

    def test_unknown_cpu(self) -> None:
        self.assert_refused(bash("true", "--cpu=z80"), "z80")

    def test_capture_that_cannot_be_written(self) -> None:
        config = Config(nics=("rdma-uet",), pcap=self.folder, timeout=60)
        cause = f"node 0: cannot write the capture of its frames in {self.folder}"
        # Once its reader has gone, a pipe refuses writes as a full disk does.
        os.mkfifo(self.folder / "node0.pcap")
        reader = os.open(self.folder / "node0.pcap", os.O_RDONLY | os.O_NONBLOCK)
        with self.assertRaisesRegex(Error, cause), launch.boot(config) as booted:
            os.close(reader)
            booted.capture(["ping", "-c1", "-w1", "10.77.1.2"])

    def test_qemu_has_the_device(self) -> None:
        done = script("qemu", "-device", "rdma-uet,help")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("netdev", done.stdout)

    def test_no_privilege_is_needed(self) -> None:
        pair = ["fabric-pair", "rping -s -V -C 3", "rping -c -V -C 3 -a node0"]
        done = run(*UNPRIVILEGED, FABRIC, "run", "--accel=tcg", "--timeout=60", "--", *pair)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_unknown_package(self) -> None:
        done = bash("true", "--packages=rdma-uet-has-no-such-package")
        self.assertEqual(done.returncode, 1)
        self.assertIn("rdma-uet-has-no-such-package", done.stderr.splitlines()[-1])
