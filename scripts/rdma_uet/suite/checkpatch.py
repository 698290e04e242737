# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU's and Linux's checkpatch, each on the files in its style. Warnings fail too."""

import re
from pathlib import Path

from rdma_uet.build import host, module, qemu
from rdma_uet.program import CHECKOUT
from rdma_uet.suite import files, linters

_OPTIONS = ("--no-tree", "--terse", "--no-summary", "--file")
_COMPLAINT = re.compile(r"(?P<file>[^:]+):(?P<line>\d+): (?P<text>.*)")

# A complaint, and the source line for which it is mistaken.
_EXCUSES = (
    # Programs that are not under the GPL include the ABI's headers.
    ("Saw acceptable license", r"GPL-2.0-or-later OR "),
    # One ABI header serves QEMU, Linux and rdma-core.
    ("architecture specific defines", r"\b__KERNEL__\b"),
    # This is standard C, and says nothing of the architecture.
    ("architecture specific defines", r"^#if __has_include\("),
    # Parentheses fit neither a list that is expanded through its parameter X, nor its items.
    ("Macros with complex values", r"#define \w+\(X\)|#define .*,$"),
    # An item of such a list takes all of its columns, whether it needs them or not.
    ("MACRO_ARG_UNUSED", r"#define .*,$"),
)

# Advice that holds only inside the kernel.
_KERNEL_ONLY_ADVICE = (
    "ARRAY_SIZE",
    "PREFER_ALIGNED",
    "PREFER_DEFINED_ATTRIBUTE_MACRO",
    "PREFER_FALLTHROUGH",
    "PREFER_PACKED",
    "PREFER_PRINTF",
    "SSCANF_TO_KSTRTO",
    "STRCPY",
    "STRNCPY",
    "USE_NEGATIVE_ERRNO",
    "VOLATILE",
)


def check_qemu_style() -> None:
    """The device, the ABI and the host's tests."""
    host.require("perl")
    command = ["perl", str(qemu.source() / "scripts/checkpatch.pl"), "--strict", *_OPTIONS]
    sources = [path for path in files.c() if not files.runs_in_guest(path)]
    linters.run(*([*command, str(path)] for path in sources), excused=_excused)


def check_kernel_style() -> None:
    """The driver, the provider and the guest's programs."""
    host.require("perl")
    checkpatch = ["perl", str(linters.kernel_checkpatch()), "--show-types", *_OPTIONS]

    def command(path: Path) -> list[str]:
        in_kernel = any(map(path.is_relative_to, (module.FOLDER, module.TEST_FOLDER)))
        ignored = () if in_kernel else _KERNEL_ONLY_ADVICE
        return [*checkpatch, *(f"--ignore={advice}" for advice in ignored), str(path)]

    linters.run(*map(command, filter(files.runs_in_guest, files.c())), excused=_excused)


def _excused(output: str) -> bool:
    complaint = _COMPLAINT.fullmatch(output)
    if not complaint:
        return False
    source = (CHECKOUT / complaint["file"]).read_text().splitlines()[int(complaint["line"]) - 1]
    return any(text in complaint["text"] and re.search(line, source) for text, line in _EXCUSES)
