# SPDX-License-Identifier: GPL-2.0-or-later
"""The `demo` command: stock RDMA tools between two VMs, then Ultra Ethernet."""

import re
from dataclasses import dataclass

from rdma_uet.fabric import config, launch
from rdma_uet.program import Error, Parser, command


@dataclass(frozen=True)
class _Act:
    """A command for node 1, its server on node 0, and the lines of output to show."""

    client: str
    server: str
    shown: str

    @property
    def command(self) -> str:
        """What both nodes run. Equal commands find each other, and need no listener."""
        if self.client == self.server:
            return self.client
        return f"fabric-pair '{self.server}' '{self.client}'"


_ACTS = (
    _Act("ibv_devinfo", "true", r"hca_id|transport|guid|state|active_mtu|link_layer"),
    _Act("rping -c -a node0 -C 3 -S 48 -v -V", "rping -s -C 3 -S 48", r"ping data"),
    _Act("ib_write_bw -D 2 node0", "ib_write_bw -D 2", r"#bytes|^ 65536"),
)
# The rank that measures is the one that prints, so the shown node takes rank 0.
_UET = "uet-job --hosts node1,node0 -- uet_bw --check --op send,write,read -n 256"
_UET_ACT = _Act(_UET, _UET, r".")
_NEXT_ACT = "next-act"
_TIMEOUT = 120


class _Display:
    """Shows the client's side as it happens, and keeps everything in case the run fails."""

    def __init__(self, acts: tuple[_Act, ...]) -> None:
        self.transcript: list[str] = []
        self._acts = iter(acts)
        self._shown = ""

    def on_line(self, rank: int, stream: str, data: bytes) -> None:
        line = data.decode(errors="replace")
        if line != _NEXT_ACT:
            self.transcript.append(f"[{rank}] {line}")
        if rank == 0 or stream != "stdout":
            return
        if line == _NEXT_ACT:
            act = next(self._acts)
            self._shown = act.shown
            print(f"\nnode1$ {act.client}", flush=True)
        elif re.search(self._shown, line):
            print(line.expandtabs().rstrip(), flush=True)


def main(arguments: list[str]) -> int:
    """Set up what is missing, boot two VMs and show RDMA between them."""
    parser = Parser(description="Boot two VMs and run RDMA between them.")
    parser.add_argument("--nic", default="rdma-uet", metavar="KIND", help="as for fabric run")
    fabric = config.parse([f"--nic={parser.parse_args(arguments).nic}", f"--timeout={_TIMEOUT}"])
    accel = launch.platform(fabric).accel.upper()
    print(f"Booting two VMs ({' and '.join(fabric.nics)}) under {accel}", flush=True)
    acts = (*_ACTS, _UET_ACT) if set(fabric.nics) == {"rdma-uet"} else _ACTS
    script = " && ".join(f"echo {_NEXT_ACT} && {x.command}" for x in acts)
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
