# SPDX-License-Identifier: GPL-2.0-or-later
"""The options that describe a fabric. Each is stored under the name of its field in Config."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from rdma_uet.fabric import faults, network
from rdma_uet.program import Parser

_Value = TypeVar("_Value")


def path(text: str) -> Path:
    """The type of an option that names a file or folder."""
    if not text:
        raise argparse.ArgumentTypeError("the name is empty")
    return Path(text).absolute()


def _explained(convert: Callable[[str], _Value]) -> Callable[[str], _Value]:
    """argparse drops the text of a ValueError."""

    def converted(text: str) -> _Value:
        try:
            return convert(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return converted


@_explained
def _address(text: str) -> network.Address:
    first, *more = network.resolve(text)
    if more:
        raise ValueError("give one port, not a range")
    return first


def _kernel_argument(text: str) -> str:
    if text.count('"') % 2:
        raise argparse.ArgumentTypeError("an open quote would swallow the arguments that follow")
    return text


def parser() -> Parser:
    """The options that `fabric run` and `fabric up` share."""
    options = Parser(add_help=False, allow_abbrev=False)
    _add_nodes(options.add_argument_group("nodes").add_argument)
    _add_software(options.add_argument_group("the guest's software").add_argument)
    _add_network(options.add_argument_group("network").add_argument)
    _add_hosts(options.add_argument_group("several hosts").add_argument)
    _add_results(options.add_argument_group("files and limits").add_argument)
    return options


def _add_nodes(add: Callable[..., object]) -> None:
    add("--nodes", type=int, default=2, metavar="N", help="1 to 64 (default 2)")
    add(
        "--nic",
        default="rdma-uet",
        metavar="KIND[,KIND...]",
        help="rdma-uet (default), connectx3, or rxe for Soft-RoCE; for all or for each node",
    )
    add("--cpus", type=int, metavar="N", help="CPUs of each node (default 1)")
    add(
        "--cpu",
        metavar="MODEL",
        help="x86-64, x86-64-v2, x86-64-v3 (default; with KVM, host) or a model of QEMU's",
    )
    add("--memory", type=int, metavar="MIB", help="memory of each node (default 1024)")
    add("--iommu", action="store_true", help="put the card behind a strict Intel IOMMU")
    add("--allow-reboot", action="store_true", help="a node that reboots runs the command again")
    add("--device-opts", metavar="K=V,...", help="properties for the rdma-uet and connectx3 cards")
    add("--accel", metavar="KIND", help="kvm, tcg or auto (default: $RDMA_UET_ACCEL, or auto)")
    add(
        "--qemu-arg",
        dest="qemu_args",
        action="append",
        metavar="ARG",
        help="one more argument for QEMU, as in --qemu-arg=-trace; {rank} is replaced",
    )


def _add_software(add: Callable[..., object]) -> None:
    add(
        "--release",
        type=str.lower,
        metavar="NAME",
        help="the Debian release: bookworm (12), trixie (13, the default) or forky (testing)",
    )
    add(
        "--packages",
        type=lambda text: text.split(","),
        metavar="NAME,...",
        help="more Debian packages",
    )
    add(
        "--programs",
        action="store_true",
        default=None,
        help="our examples and test programs, even if all nodes are connectx3",
    )
    add("--boot", type=path, metavar="FILE", help="boot a cloud image with its own kernel and init")
    add("--kernel", type=path, metavar="FILE", help="your own kernel, as PREFIX/boot/vmlinuz")
    add("--lockdep", action="store_true", default=None, help="a kernel that checks locking")
    add(
        "--kernel-arg",
        dest="kernel_args",
        type=_kernel_argument,
        action="append",
        metavar="ARG",
        help="one more argument for the kernel",
    )
    add(
        "--module",
        dest="modules",
        action="append",
        type=path,
        metavar="FILE",
        help="a module to load, in place of any with its name",
    )
    add(
        "--container",
        type=path,
        metavar="FILE",
        help="run the command in this image, from `docker save` or an OCI archive",
    )
    add("--image", type=path, metavar="FILE", help="your own root file system, raw or qcow2")


def _add_network(add: Callable[..., object]) -> None:
    add("--cards", type=int, metavar="N", help="cards in each node, 1 (default) to 8")
    add("--ports", type=int, metavar="N", help="cabled ports on each card: 1 (default) or 2")
    add("--mtu", type=int, metavar="BYTES", help="the nodes' MTU (default 9000)")
    add(
        "--wire",
        metavar="KIND",
        help="udp (default); for two nodes, dgram or the lossless unix; or user, QEMU's NAT",
    )
    add("--socket-buffer", type=int, metavar="BYTES", help="for each sender (default 4 MiB)")
    add(
        "--link",
        type=_explained(faults.check_link),
        metavar="KEY=VALUE,...",
        help="the last hop of every port, as in rate=200Mbit,buffer=512K,delay=1ms,ecn=on,"
        "pfc=off,trim=off",
    )
    add(
        "--fault",
        dest="faults",
        action="append",
        type=_explained(faults.parse_timed),
        metavar="'WHEN ACTION...'",
        help="as in '5s loss 1%%', 'barrier1 link-down 0', '9s partition 0-1', '20s kill 3' or"
        " '3s link rate=50Mbit'",
    )


def _add_hosts(add: Callable[..., object]) -> None:
    add(
        "--listen",
        type=_address,
        metavar="HOST[:PORT]",
        help="speak VXLAN; the nodes here take UDP ports from PORT (default 4789) upwards",
    )
    add(
        "--ranks",
        type=_explained(network.parse_ranks),
        metavar="LIST",
        help="the ranks to start here, as in 0,2-3 (default all)",
    )
    add(
        "--meet",
        type=_address,
        metavar="HOST[:PORT]",
        help="the TCP address on rank 0's host at which all parts meet (default port 4789)",
    )
    add(
        "--peer",
        dest="peers",
        action="extend",
        type=_explained(network.resolve),
        metavar="HOST[:PORT[-LAST]]",
        help="other VXLAN endpoints, such as a Linux vxlan device or a switch",
    )
    add("--vni", type=int, metavar="N", help="the VXLAN network (default 77)")


def _add_results(add: Callable[..., object]) -> None:
    add("--share", type=path, metavar="DIR", help="mount as /mnt/share, the working directory")
    add("--pcap", type=path, metavar="DIR", help="capture each node's frames in nodeR.pcap")
    add(
        "--plot",
        type=path,
        metavar="FILE.svg",
        help="draw rates, queues and congestion signals against time; the samples go in FILE.csv",
    )
    add("--logs", type=path, metavar="DIR", help="keep each node's kernel log in nodeR.log")
    add(
        "--artifacts",
        type=path,
        metavar="DIR",
        help="on failure, keep each node's console, dmesg, counters and last frames",
    )
    add("--timeout", type=float, metavar="SECONDS", help="limit the command's time; status 124")
