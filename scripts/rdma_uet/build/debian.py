# SPDX-License-Identifier: GPL-2.0-or-later
"""Downloads from Debian through a private apt state, leaving the host's own untouched."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rdma_uet.build import cache, host, mirror, tools
from rdma_uet.program import Error

SUITE = "trixie"
BACKPORTS = f"{SUITE}-backports"
OLDSTABLE = "bookworm"
TESTING = "forky"
RELEASES = (OLDSTABLE, SUITE, TESTING)
LINUX_SOURCE = "linux-source-6.12"
STATUS = "var/lib/dpkg/status"

# Each of these is a link to the folder of the same name in /usr.
_MERGED_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")


def source_line(kind: str = "deb", suite: str = SUITE) -> str:
    """A sources.list line for a suite, on Debian's mirror."""
    return mirror.source_line(kind, suite)


def expiry_option() -> str:
    """The mmdebstrap option that passes on whether the host's apt refuses expired lists.

    Testing's lists expire within days, so a host that uses a snapshot of it turns this off.
    """
    name = "Acquire::Check-Valid-Until"
    chosen = tools.output(["apt-config", "dump", "--format=%v", name])
    return f'--aptopt={name} "{chosen or "true"}"'


@contextmanager
def _apt_options(suite: str, status: Path = Path("/dev/null")) -> Iterator[list[str]]:
    """Lock and update a suite's private state, and give the options with which apt uses it."""
    with cache.lock("apt"):
        state = cache.work_tree("apt", suite)
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        suites = sorted({suite.removesuffix("-backports"), suite})
        lines = [source_line(x, y) for x in ("deb", "deb-src") for y in suites]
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
        options = [f"-o{name}={value}" for name, value in settings.items()]
        update = ["apt-get", *options, "update", "--error-on=any"]
        tools.step(f"Updating the package lists of {suite}", update)
        yield options


def _apt_get(
    title: str,
    arguments: list[str],
    folder: Path,
    suite: str = SUITE,
    status: Path = Path("/dev/null"),
) -> None:
    with _apt_options(suite, status) as options:
        tools.step(title, ["apt-get", *options, *arguments], cwd=folder)


def has_package(package: str, suite: str) -> bool:
    """Whether the mirror has a binary package of exactly this name."""
    with _apt_options(suite) as options:
        return package in tools.output(["apt-cache", *options, "pkgnames", package]).split()


def unpack_packages(folder: Path, *packages: str, suite: str = SUITE) -> None:
    """Put the files of binary packages, without their dependencies, in a folder."""
    folder.mkdir(exist_ok=True)
    _apt_get(f"Downloading {packages[0]}", ["download", *packages], folder, suite)
    _extract(folder, folder)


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
    if suite == TESTING and any(archives.glob("libibverbs1_*")):
        raise _outdated(suite)
    _extract(archives, destination)
    cache.remove(archives)
    _merge_usr(destination)


def _merge_usr(root: Path) -> None:
    """Debian 12's packages have files in /bin and /lib, which would hide the system's links."""
    for folder in (root / name for name in _MERGED_FOLDERS):
        if folder.is_dir() and not folder.is_symlink():
            (root / "usr").mkdir(exist_ok=True)
            tools.output(["cp", "--archive", "--link", "--force", folder, root / "usr"])
            cache.remove(folder)


def _outdated(suite: str) -> Error:
    cached = cache.root() / result_name("rootfs", suite)
    return Error(f"{suite} has a newer rdma-core than the cached guest: delete {cached}")


def result_name(kind: str, suite: str) -> str:
    """The cache's name for a kind of result, so that no release displaces another's."""
    return kind if suite == SUITE else f"{kind}-{suite}"


def _extract(archives: Path, destination: Path) -> None:
    for archive in archives.glob("*.deb"):
        tools.output(["dpkg-deb", "--extract", archive, destination])
        archive.unlink()


def unpacked(name: str, *packages: str, suite: str = SUITE) -> Path:
    """A cached folder with the files of such packages."""
    return cache.result(
        name, (suite, packages), lambda folder: unpack_packages(folder, *packages, suite=suite)
    )


def unpack_source(package: str, destination: Path, suite: str = SUITE, version: str = "") -> None:
    """Unpack a source package's upstream tarball, without Debian's patches.

    `version` is the upstream version that a cached guest has, if the source must match it.
    """

    def make(folder: Path) -> None:
        download = ["source", "--tar-only", package]
        _apt_get(f"Downloading the source of {package}", download, folder, suite)
        if version and not any(folder.glob(f"{package}_{version}.orig.*")):
            raise _outdated(suite)

    inputs = (suite, version) if version else suite
    tarball = next(cache.result(f"{package}-tarball", inputs, make).glob("*.orig.tar.*z"))
    host.require("xz-utils")
    destination.mkdir(parents=True, exist_ok=True)
    unpack: tools.Command = ["tar", "-xf", tarball, "--strip-components=1", "--no-same-owner"]
    tools.step(f"Unpacking {package}", unpack, cwd=destination)
