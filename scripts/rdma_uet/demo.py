# SPDX-License-Identifier: GPL-2.0-or-later
"""The `demo` command: stock RDMA tools between one VM of each card, then Ultra Ethernet."""

import re
from dataclasses import dataclass

from rdma_uet.fabric import config, launch
from rdma_uet.program import CARDS, Error, Parser, command


@dataclass(frozen=True)
class _Act:
    """A command for one node, what the other runs for it, and the lines of output to show."""

    client: str
    server: str
    shown: str
    rank: int = 1

    @property
    def command(self) -> str:
        """What both nodes run. Equal commands find each other, and need no listener."""
        if self.client == self.server:
            return self.client
        return f"fabric-pair '{self.server}' '{self.client}' {1 - self.rank}"


_ACTS = (
    _Act("ibv_devinfo", "true", r"hca_id|transport|guid|state|active_mtu|link_layer"),
    _Act("rping -c -a node0 -C 3 -S 48 -v -V", "rping -s -C 3 -S 48", r"ping data"),
    _Act("ib_write_bw -D 2 node0", "ib_write_bw -D 2", r"#bytes|^ 65536"),
)
_UET = "uet-job --hosts {} -- uet_bw --check --op send,write,read -n 256"
_NEXT_ACT = "next-act"
_TIMEOUT = 120


def _uet_acts(nics: tuple[str, ...]) -> tuple[_Act, ...]:
    """Only rdma-uet has Ultra Ethernet. One such card alone measures in loopback."""
    ranks = [rank for rank in (1, 0) if nics[rank] == "rdma-uet"]
    if not ranks:
        return ()
    # The job's first host is the one that measures and prints.
    job = _UET.format(",".join(f"node{rank}" for rank in ranks))
    return (_Act(job, job if ranks[1:] else "true", r".", ranks[0]),)


class _Display:
    """Shows the client's side as it happens, and keeps everything in case the run fails."""

    def __init__(self, acts: tuple[_Act, ...]) -> None:
        self.transcript: list[str] = []
        self._acts = acts
        # For each node, how many acts it has begun.
        self._begun = [0, 0]

    def on_line(self, rank: int, stream: str, data: bytes) -> None:
        line = data.decode(errors="replace")
        if line != _NEXT_ACT:
            self.transcript.append(f"[{rank}] {line}")
        else:
            self._begun[rank] += 1
        act = self._acts[self._begun[rank] - 1]
        if rank != act.rank or stream != "stdout":
            return
        if line == _NEXT_ACT:
            print(f"\nnode{rank}$ {act.client}", flush=True)
        elif re.search(act.shown, line):
            print(line.expandtabs().rstrip(), flush=True)


def main(arguments: list[str]) -> int:
    """Set up what is missing, boot two VMs and show RDMA between them."""
    parser = Parser(description="Boot two VMs and run RDMA between them.")
    parser.add_argument(
        "--nic",
        default=",".join(CARDS),
        metavar="KIND[,KIND]",
        help="as for fabric run (default: %(default)s)",
    )
    fabric = config.parse([f"--nic={parser.parse_args(arguments).nic}", f"--timeout={_TIMEOUT}"])
    accel = launch.platform(fabric).accel.upper()
    print(f"Booting two VMs ({' and '.join(fabric.nics)}) under {accel}", flush=True)
    acts = (*_ACTS, *_uet_acts(fabric.nics))
    # The barrier keeps one node's output from running into the other's.
    script = " && ".join(f"fabric-barrier && echo {_NEXT_ACT} && {x.command}" for x in acts)
    display = _Display(acts)
    try:
        if any(launch.run(fabric, ["bash", "-c", script], display.on_line)):
            raise Error("a command failed")
    except Error as error:
        detail = "\n".join([*display.transcript, error.detail])
        raise Error(str(error), detail, error.status) from error
    print(
        f"\nRDMA works. Run your own program with: {command('fabric')} run --share DIR -- COMMAND"
    )
    return 0
