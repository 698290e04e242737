# SPDX-License-Identifier: GPL-2.0-or-later
"""Checks link settings before any node boots.

The device is the one judge of their names, units and ranges, so a QEMU with no guest is asked.
"""

import subprocess

from rdma_uet.build import qemu
from rdma_uet.fabric.config import Config
from rdma_uet.program import UsageError

_SECONDS = 120


def card_property(settings: str) -> str:
    """The settings as a property of -device, where a comma would end them."""
    return "link=" + settings.replace(",", ":")


def check(config: Config) -> None:
    """Refuse --link, or a link fault, that the cards would refuse when its time came."""
    if config.link:
        _ask("--link", [config.link])
    faults = [fault for fault in config.faults if fault.action == "link"]
    # When a barrier will come is not known, so it is taken to follow all times.
    faults.sort(key=lambda fault: (fault.barrier, fault.seconds))
    for index, fault in enumerate(faults):
        earlier = [x for x in faults[: index + 1] if x.overlaps(fault)]
        _ask("--fault", [config.link, *(x.value for x in earlier)])


def _ask(option: str, settings: list[str]) -> None:
    card = "rdma-uet," + card_property(",".join(filter(None, settings)))
    command = [str(qemu.binary()), "-nodefaults", "-no-user-config", "-display", "none", "-S"]
    command += ["-machine", "q35", "-m", "32M", "-monitor", "stdio", "-device", card]
    done = subprocess.run(
        command, input="quit\n", capture_output=True, text=True, timeout=_SECONDS, check=False
    )
    _, refused, reason = done.stderr.partition(f"-device {card}: ")
    if refused:
        raise UsageError(f"{option}: {reason.strip().removeprefix('link: ')}")
