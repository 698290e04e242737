# SPDX-License-Identifier: GPL-2.0-or-later
"""Downloads from Debian 13 through a private apt state, leaving the host's own untouched."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from rdma_uet.build import cache, host, mirror, tools

SUITE = "trixie"
BACKPORTS = f"{SUITE}-backports"
OLDSTABLE = "bookworm"
LINUX_SOURCE = "linux-source-6.12"
STATUS = "var/lib/dpkg/status"


def source_line(kind: str = "deb", suite: str = SUITE) -> str:
    """A sources.list line for a suite, on Debian's mirror."""
    return mirror.source_line(kind, suite)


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
