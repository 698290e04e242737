# SPDX-License-Identifier: GPL-2.0-or-later
"""The device's folders depend on each other in one direction only: see docs/architecture.md.

The compiler refuses a call that has no declaration, and checkpatch an extern in a .c file. So a
folder that includes no header of another cannot call it.
"""

import re
from pathlib import Path

from rdma_uet.program import CHECKOUT, Error

_BELOW_AN_INTERFACE = {"core", "roce", "uet", "ethernet", "link", "faults"}
# The folders whose headers each folder may include, beside its own.
_MAY_USE: dict[str, set[str]] = {
    "core": set(),
    "cable": set(),
    "roce": {"core"},
    "uet": {"core"},
    "ethernet": {"core"},
    "link": {"core"},
    "faults": {"core", "link"},
    "native": _BELOW_AN_INTERFACE,
    "connectx3": _BELOW_AN_INTERFACE,
    "qemu": _BELOW_AN_INTERFACE | {"native", "connectx3", "cable"},
}
_INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+)[">]', re.MULTILINE)
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
# A flow key is made of a frame's own bytes, and so is the same for any interface.
_NATIVE_FORMAT = re.compile(r"\bstruct ruet_(?!flow_key\b)\w+|\bruet_[lb]e\d+\b")


def complaints(device: Path) -> list[str]:
    """What the sources in a copy of hw/rdma-uet do against the layers."""
    found = []
    for path in sorted(device.glob("*/**/*.[ch]")):
        name = path.relative_to(device)
        folder = name.parts[0]
        code = _COMMENT.sub("", path.read_text())
        if folder not in _MAY_USE:
            found.append(f"{name}: {folder}/ has no place among the layers")
            continue
        for header in _INCLUDE.findall(code):
            used = header.removeprefix("hw/rdma-uet/")
            if ".." in Path(header).parts:
                found.append(f"{name}: includes {header}: name it from hw/rdma-uet/ on")
            elif "/" in used and (device / used).exists():
                if Path(used).parts[0] not in _MAY_USE[folder] | {folder}:
                    found.append(f"{name}: includes {used}, which is not below {folder}/")
        if folder != "native":
            for word in sorted(set(_NATIVE_FORMAT.findall(code))):
                found.append(f"{name}: uses {word}, a format that only native/ may know")
    return found


def check() -> None:
    """Raise what is wrong with the checkout."""
    if found := complaints(CHECKOUT / "hw/rdma-uet"):
        raise Error("the device's layers are broken", "\n".join(found))
