# SPDX-License-Identifier: GPL-2.0-or-later
"""Finds the commands in the manual and the examples, so that tests run them as they are written."""

import re

from rdma_uet.program import CHECKOUT, Error

# A pipeline file's commands, however the service nests them.
_PIPELINE_COMMAND = r"(?m)^ +(?:- |run: )?((?:apt-get|curl|rdma-uet-fabric) .*)"


def commands(file: str) -> list[str]:
    """The shell commands of a Markdown or pipeline file, each on one line and without comments."""
    text = (CHECKOUT / file).read_text()
    if not file.endswith(".md"):
        return re.findall(_PIPELINE_COMMAND, text)
    blocks = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", text))
    return re.sub(r" +# .*", "", re.sub(r"\\\n *", "", blocks)).splitlines()


def command(file: str, word: str) -> str:
    """The one command of a file that has this word."""
    found = [line for line in commands(file) if word in line]
    if len(found) != 1:
        raise Error(f"{file} has {len(found)} commands with {word!r}, not one")
    return found[0]
