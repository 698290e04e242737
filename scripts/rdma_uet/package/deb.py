# SPDX-License-Identifier: GPL-2.0-or-later
"""Makes a binary package of a folder, without root or Debian's build tools."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from rdma_uet.build import host, tools
from rdma_uet.package import metadata
from rdma_uet.program import Error

_SCRIPTS = ("postinst", "prerm")


def build(package: str, root: Path, destination: Path, **values: str) -> Path:
    """Pack the files below `root`, with what packaging/PACKAGE adds and `values` filled in."""
    files = [path for path in sorted(root.rglob("*")) if not path.is_dir()]
    added = {
        "Version": metadata.version(),
        "Maintainer": _maintainer(),
        "Priority": "optional",
        "Installed-Size": sum(path.lstat().st_size // 1024 + 1 for path in files),
    }
    control = metadata.text(f"{package}/control", **values)
    fields = "".join(f"{name}: {value}\n" for name, value in added.items())
    members = {"control": control.replace("\n", f"\n{fields}", 1)}
    for name in (*_SCRIPTS, "triggers"):
        if metadata.has(f"{package}/{name}"):
            members[name] = metadata.text(f"{package}/{name}")
    if settings := [path for path in files if path.is_relative_to(root / "etc")]:
        members["conffiles"] = "".join(f"/{path.relative_to(root)}\n" for path in settings)

    (root / "DEBIAN").mkdir()
    for name, content in members.items():
        (root / "DEBIAN" / name).write_text(content)
        (root / "DEBIAN" / name).chmod(0o755 if name in _SCRIPTS else 0o644)
    make_public(root)
    architecture = re.findall(r"^Architecture: (\S+)", control, re.MULTILINE)[0]
    archive = destination / f"{package}_{metadata.version()}_{architecture}.deb"
    # xz would take minutes over the guest's disk.
    pack: tools.Command = ["dpkg-deb", "--root-owner-group", "-Zzstd", "-z3", "-b", root, archive]
    tools.step(f"Packing {package}", pack)
    return archive


def make_public(folder: Path) -> None:
    """Undo the umask: everybody may read, and only the owner write."""
    tools.output(["chmod", "--recursive", "a-s,u+w,go-w,a+rX", folder])


def _maintainer() -> str:
    name = os.environ.get("DEBFULLNAME") or "The rdma-uet authors"
    return f"{name} <{address}>" if (address := os.environ.get("DEBEMAIL")) else name


def libraries(programs: Iterable[Path], system: Path) -> str:
    """The packages of a Debian system that programs link, as its shlibs files name them."""
    host.require("binutils")
    needed, own = set(), set()
    for program in programs:
        headers = tools.output(["objdump", "--private-headers", program])
        needed |= set(re.findall(r"^\s+NEEDED\s+(\S+)", headers, re.MULTILINE))
        own |= set(re.findall(r"^\s+SONAME\s+(\S+)", headers, re.MULTILINE))
    known = {}
    info = system / "var/lib/dpkg/info"
    # Multi-arch packages have the last word, since the likes of libc6-i386 claim the same names.
    plain = [path for path in info.glob("*.shlibs") if ":" not in path.name]
    for listing in (*plain, *info.glob("*:amd64.shlibs")):
        for name, number, packages in re.findall(
            r"^([^\s:#]+)\s+(\S+)\s+(.+)", listing.read_text(), re.MULTILINE
        ):
            known[f"{name}.so.{number}"] = packages.strip()
    if unknown := sorted(needed - own - known.keys()):
        raise Error(f"no installed Debian package provides {unknown[0]}")
    return ", ".join(sorted({known[name] for name in needed - own}))
