# SPDX-License-Identifier: GPL-2.0-or-later
"""Downloads from Debian 13 through a private apt state, leaving the host's own untouched."""

import functools
import os
import platform
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rdma_uet.build import cache, host, tools
from rdma_uet.program import Error

SUITE = "trixie"
BACKPORTS = f"{SUITE}-backports"
OLDSTABLE = "bookworm"
LINUX_SOURCE = "linux-source-6.12"
STATUS = "var/lib/dpkg/status"
_MIRROR_VARIABLE = "RDMA_UET_MIRROR"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def source_line(kind: str = "deb", suite: str = SUITE) -> str:
    """A sources.list line for a suite, on Debian's mirror."""
    host.require("debian-archive-keyring")
    return f"{kind} [signed-by={_KEYRING}] {mirror()} {suite} main"


def mirror() -> str:
    """The mirror that the user names, or that a Debian host uses, or else mmdebstrap's default."""
    named = os.environ.get(_MIRROR_VARIABLE, "").strip()
    if named and not re.fullmatch(r"[a-z][a-z0-9+.-]*:/\S+", named):
        raise Error(f"{_MIRROR_VARIABLE} must be one URL, as in sources.list, not {named!r}")
    return named or _host_mirror() or _default_mirror()


def _host_mirror() -> str | None:
    system = platform.freedesktop_os_release()
    # A derivative's own releases have a `main` too, and so may any vendor's `stable`.
    if system.get("ID") != "debian":
        return None
    own = {system.get("VERSION_CODENAME"), "stable", "oldstable"}
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)"]
    # Origin tells Debian from third parties, but apt knows it only if it has fetched its lists.
    for selector in ("Origin: Debian", "--no-release-info"):
        for line in tools.output([*query, selector]).splitlines():
            uri, release, component = line.rsplit(" ", 2)
            if release in own and component == "main":
                return uri
    return None


@functools.cache
def _default_mirror() -> str:
    """Let mmdebstrap write its sources, and stop it before it fetches anything."""
    host.require("mmdebstrap")
    with tempfile.TemporaryDirectory() as folder:
        command = [
            "mmdebstrap",
            "--mode=chrootless",
            "--skip=check/chrootless",
            "--variant=extract",
        ]
        command += ['--setup-hook=cat "$1/etc/apt/sources.list"; false', SUITE, f"{folder}/root"]
        done = subprocess.run(
            command, env=tools.environment(), capture_output=True, text=True, check=False
        )
    found = re.search(rf"(?m)^deb .*?(\S+) {SUITE} main", done.stdout + done.stderr)
    if not found:
        raise Error(f"no Debian mirror is known: set {_MIRROR_VARIABLE}", done.stderr)
    return found[1]


def _apt_get(
    title: str,
    arguments: list[str],
    folder: Path,
    suite: str = SUITE,
    status: Path = Path("/dev/null"),
) -> None:
    with cache.lock("apt"):
        state = cache.work_tree("apt", suite)
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        lines = [source_line(x, y) for x in ("deb", "deb-src") for y in sorted({SUITE, suite})]
        (state / "sources.list").write_text("".join(f"{line}\n" for line in lines))
        settings = {
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": "/dev/null",
            "Dir::Etc::PreferencesParts": "/dev/null",
            "Dir::State::Lists": state / "lists",
            "Dir::State::Status": status,
            "Dir::Cache": state,
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "APT::Default-Release": suite,
        }
        apt = ["apt-get", *(f"-o{name}={value}" for name, value in settings.items())]
        tools.step(f"Updating the package lists of {suite}", [*apt, "update", "--error-on=any"])
        tools.step(title, [*apt, *arguments], cwd=folder)


def unpack_packages(folder: Path, *packages: str, suite: str = SUITE) -> None:
    """Put the files of binary packages, without their dependencies, in a folder."""
    folder.mkdir(exist_ok=True)
    _apt_get(f"Downloading {packages[0]}", ["download", *packages], folder, suite)
    _extract(folder, folder)


def first_dependency(package: str, suite: str) -> str:
    """The package that a metapackage stands for."""
    with tempfile.TemporaryDirectory() as folder:
        _apt_get(f"Downloading {package}", ["download", package], Path(folder), suite)
        (archive,) = Path(folder).glob("*.deb")
        return tools.output(["dpkg-deb", "--field", archive, "Depends"]).split()[0]


def unpack_additions(
    system: Path, destination: Path, packages: Sequence[str], suite: str = SUITE
) -> None:
    """Put in a folder the files of packages, and of what they need that the system lacks."""
    archives = destination / "archives"
    (archives / "partial").mkdir(parents=True)
    install = ["install", "--download-only", "--yes", "--no-install-recommends"]
    install += [f"-oDir::Cache::Archives={archives}", "-oDebug::NoLocking=true", *packages]
    status = system / STATUS
    _apt_get(f"Downloading {', '.join(packages)}", install, archives, suite, status)
    _extract(archives, destination)
    cache.remove(archives)


def _extract(archives: Path, destination: Path) -> None:
    for archive in archives.glob("*.deb"):
        tools.output(["dpkg-deb", "--extract", archive, destination])
        archive.unlink()


def unpacked(name: str, *packages: str, suite: str = SUITE) -> Path:
    """A cached folder with the files of such packages."""
    return cache.result(
        name, (suite, packages), lambda folder: unpack_packages(folder, *packages, suite=suite)
    )


def unpack_source(package: str, destination: Path, suite: str = SUITE) -> None:
    """Unpack a source package's upstream tarball, without Debian's patches."""

    def make(folder: Path) -> None:
        download = ["source", "--tar-only", package]
        _apt_get(f"Downloading the source of {package}", download, folder, suite)

    tarball = next(cache.result(f"{package}-tarball", suite, make).glob("*.orig.tar.*z"))
    host.require("xz-utils")
    destination.mkdir(parents=True, exist_ok=True)
    unpack: tools.Command = ["tar", "-xf", tarball, "--strip-components=1", "--no-same-owner"]
    tools.step(f"Unpacking {package}", unpack, cwd=destination)
