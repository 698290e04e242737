# SPDX-License-Identifier: GPL-2.0-or-later
"""Finds the commands in the manual and the examples, so that tests run them as they are written."""

import re

from rdma_uet.program import CHECKOUT, Error

_PIPELINE_COMMAND = r"(?m)^ +- (rdma-uet-fabric .*)"


def commands(file: str, word: str = "") -> list[str]:
    """The commands of a Markdown or pipeline file that have this word, each on one line."""
    text = (CHECKOUT / file).read_text()
    if file.endswith(".md"):
        blocks = "".join(re.findall(r"(?ms)^ *```sh\n(.*?)^ *```", text))
        lines = re.sub(r" +# .*", "", re.sub(r"\\\n *", "", blocks)).splitlines()
    else:
        lines = re.findall(_PIPELINE_COMMAND, text)
    return [line.strip() for line in lines if word in line]


def command(file: str, word: str) -> str:
    """The one command of a file that has this word."""
    found = commands(file, word)
    if len(found) != 1:
        raise Error(f"{file} has {len(found)} commands with {word!r}, not one")
    return found[0]
