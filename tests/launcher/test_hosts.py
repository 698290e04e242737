# SPDX-License-Identifier: GPL-2.0-or-later
"""Fabrics in separately started parts, and VXLAN."""

import os
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from commands import FABRIC, TIMEOUT, CommandTest, fabric, in_private_network, lines_of
from rdma_uet.fabric import config, launch
from rdma_uet.fabric.loop import Loop
from rdma_uet.fabric.network import Address
from rdma_uet.fabric.parts import Parts
from rdma_uet.fabric.stalls import Stalls
from rdma_uet.program import Error

# Two hosts with a node each, on a bridge of a third that has Linux's VXLAN device. The MTU is the
# least that the manual allows.
THREE_HOSTS = """
    mount -t tmpfs run /run
    ip link add name lan mtu 9050 up type bridge
    ip address add 192.0.2.3/24 dev lan
    ip link add name vxlan0 mtu 9000 up type vxlan id 77 dstport 4789
    ip address add 10.77.1.254/24 dev vxlan0
    for host in 1 2; do
        ip netns add host$host
        ip link add name to$host mtu 9050 master lan up type veth \\
            peer name eth0 mtu 9050 netns host$host
        ip -n host$host address add 192.0.2.$host/24 dev eth0
        ip -n host$host link set dev eth0 up
        ip -n host$host link set dev lo up
        bridge fdb append 00:00:00:00:00:00 dev vxlan0 dst 192.0.2.$host
    done

    part() {
        ip netns exec host$(($1 + 1)) "$FABRIC" run --ranks $1 --listen 192.0.2.$(($1 + 1)) \\
            --meet 192.0.2.1 --peer 192.0.2.3 --timeout 120 -- bash -e -c "$PROGRAM"
    }
    part 1 &
    part 0
    wait $!
    ip netns exec host2 nstat --ignore --noupdate --zeros IpFragCreates
"""
STATE = b'{"name": "a", "shape": "b", "addresses": {"1": [[%s]]}}\n'
STRANGERS = (
    b'GET / HTTP/1.0\n{"addresses": 1}\n',
    b"an unfinished line",
    *(STATE % x for x in (b'"::1", 1e999', b'"::1", 65536', b'"::1%a,b=c", 1')),
)
PROGRAM = """
    fabric-pair 'rping -s -V -C 3 -S 60000' 'rping -c -V -C 3 -S 60000 -a node0' >/dev/null 2>&1
    echo rdma
    ping -c1 -w60 -M do -s 8972 10.77.1.254 >/dev/null
    echo linux
    ((FABRIC_RANK)) || exit 0
    fabric-barrier || ping -c1 -w60 node0 >/dev/null && echo outlived
"""


def setUpModule() -> None:
    launch.platform(config.Config())


class Hosts(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        # All of 127.0.0.0/8 is this host, so a test need not share its ports with another.
        self.host = ".".join(["127", *(str(1 + secrets.randbelow(254)) for _ in range(3))])
        self.pool = self.enterContext(ThreadPoolExecutor())

    def part(self, ranks: str, *options: str) -> list[str]:
        return [f"--listen={self.host}:0", f"--meet={self.host}", f"--ranks={ranks}", *options]

    def test_rdma_between_two_hosts_and_frames_with_linux(self) -> None:
        if in_private_network("ip link add name vxlan0 type vxlan id 1 dstport 1").returncode:
            self.skipTest("the host's kernel has no VXLAN")
        done = in_private_network(
            THREE_HOSTS, env=os.environ | {"FABRIC": FABRIC, "PROGRAM": PROGRAM}
        )
        self.assert_succeeded(done)
        self.assertEqual(lines_of(0, done.stdout), ["rdma", "linux"])
        self.assertEqual(lines_of(1, done.stdout), ["rdma", "linux", "outlived"])
        self.assertIn("[1] fabric-barrier: another node has already finished", done.stderr)
        self.assertRegex(done.stdout, r"IpFragCreates +0 ")

    def test_busy_ports(self) -> None:
        with socket.socket(type=socket.SOCK_DGRAM) as busy:
            busy.bind((self.host, 4790))
            done = fabric(f"--listen={self.host}", "--", "true")
        self.assert_refused(done, f"UDP {self.host}:4790: Address already in use")
        with socket.create_server((self.host, 4789)):
            done = fabric(*self.part("0"), "--", "true")
        self.assert_refused(done, f"{self.host}:4789: Address already in use")

    def test_parts_that_do_not_fit(self) -> None:
        for second, cause in (
            (self.part("1", "--nodes=3", "--vni=5"), "--vni 5"),
            (self.part("1-2", "--nodes=3"), "two parts have rank 1"),
        ):
            other = self.pool.submit(fabric, *second, "--", "true")
            for done in (fabric(*self.part("0-1", "--nodes=3"), "--", "true"), other.result()):
                self.assertEqual(done.returncode, 2)
                self.assertIn(cause, done.stderr.splitlines()[-1])

    def meet(self) -> list[Parts]:
        """Three parts of one rank each, without VMs. Unrelated clients connect first."""
        loops = [Loop() for _ in range(3)]
        parts = [
            self.enterContext(closing(Parts(x, config.parse(self.part(str(rank), "--nodes=3")))))
            for rank, x in enumerate(loops)
        ]
        own = [{rank: [Address("127.0.0.1", 1000 + rank)]} for rank in range(3)]
        meetings = [self.pool.submit(parts[0].meet, own[0])]
        unsaid = list(STRANGERS)
        while unsaid and not meetings[0].done():
            with socket.socket() as stranger:
                if stranger.connect_ex((self.host, 4789)) == 0:
                    stranger.recv(4096)
                    stranger.sendall(unsaid.pop())
        if meetings[0].done():
            meetings[0].result()
        meetings += [self.pool.submit(parts[rank].meet, own[rank]) for rank in (1, 2)]
        self.assertEqual(meetings[2].result(TIMEOUT), own[0] | own[1])
        self.assertEqual(meetings[1].result(TIMEOUT), own[0] | own[2])
        self.assertEqual(meetings[0].result(TIMEOUT), own[1] | own[2])
        self.loops = loops
        for _ in ("booted", "begun"):
            for part in parts:
                part.next_phase()
            self.settle(lambda: all(part.in_same_phase() for part in parts))
        return parts

    def settle(self, done) -> None:
        for _ in range(10000):
            if done():
                return
            for loop in self.loops:
                loop.run_once(0.01)
        self.fail("the parts never agreed")

    def test_barriers_span_the_parts(self) -> None:
        first, second, third = self.meet()
        self.assertIsNone(first.barrier(arrived=True, left=False, gone=False))
        self.assertIsNone(second.barrier(arrived=True, left=False, gone=False))
        for part in (third, second, first):
            self.settle(lambda part=part: part.barrier(arrived=True, left=False, gone=False))

        third.barrier(arrived=False, left=False, gone=True)
        self.assertIsNone(first.barrier(arrived=True, left=False, gone=False))
        for part in (second, first):
            self.settle(lambda part=part: part.barrier(arrived=True, left=False, gone=False))

        first.barrier(arrived=False, left=True, gone=False)
        self.settle(lambda: second.barrier(arrived=True, left=False, gone=False) is False)

    def test_parts_know_of_a_stalled_node(self) -> None:
        first, _, third = self.meet()
        node = Stalls()

        def stalled_parts() -> int:
            third.send_heartbeat([node])
            return sum(part.is_stalled() for part in first.stalls())

        # The second part never shows life, and the third does only while its node does.
        self.settle(lambda: stalled_parts() == 2 and node.is_stalled())
        self.settle(lambda: node.heartbeat() or stalled_parts() == 1)

    def test_a_part_that_goes_fails_the_others(self) -> None:
        first, second, third = self.meet()
        third.close()
        with self.assertRaisesRegex(Error, "the part with node 2 has failed or gone"):
            self.settle(first.check)
        first.close()
        with self.assertRaisesRegex(Error, "has failed or gone"):
            self.settle(second.check)
