# SPDX-License-Identifier: GPL-2.0-or-later
"""What goes into each Debian package."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rdma_uet.build import cache, module, rootfs, tools, userland
from rdma_uet.package import deb, metadata, prefix


def for_host(destination: Path) -> list[Path]:
    """QEMU with the launcher, and the launcher's guest."""
    files = prefix.files()
    with _root() as programs, _root() as image:
        prefix.link(files, programs / "usr")
        for name in prefix.IMAGE:
            (image / "usr" / name).parent.mkdir(parents=True)
            (programs / "usr" / name).rename(image / "usr" / name)
        libraries = deb.libraries([files / prefix.EMULATOR], Path("/"))
        return [
            deb.build("rdma-uet", programs, destination, LIBRARIES=libraries),
            deb.build("rdma-uet-image", image, destination),
        ]


def for_guest(destination: Path) -> list[Path]:
    """The driver's source, and the provider with its tools."""
    return [_driver(destination), _provider(destination)]


@contextmanager
def _root() -> Iterator[Path]:
    """An empty folder, in the cache so that files there can be linked into it."""
    with tempfile.TemporaryDirectory(dir=cache.work_tree("package")) as folder:
        yield Path(folder)


def _driver(destination: Path) -> Path:
    with _root() as root:
        source = root / f"usr/src/rdma-uet-{metadata.version()}"
        module.sources().write(source)
        (source / "dkms.conf").write_text(metadata.text("rdma-uet-dkms/dkms.conf"))
        metadata.write_copyright("rdma-uet-dkms", root / "usr")
        return deb.build("rdma-uet-dkms", root, destination)


def _provider(destination: Path) -> Path:
    system = rootfs.rootfs()
    built = userland.installed(system)
    with _root() as root:
        shutil.copytree(built, root, symlinks=True, dirs_exist_ok=True)
        # The programs of the tests and examples are those that have no manual page.
        for program in list((root / "usr/bin").iterdir()):
            if not (root / f"usr/share/man/man1/{program.name}.1").exists():
                program.unlink()
        found = (*root.glob("usr/bin/*"), *root.glob("usr/lib/*/*.so.*"))
        binaries = [path for path in found if not path.is_symlink()]
        libraries = deb.libraries(binaries, system.path)
        tools.output(["strip", "--strip-unneeded", *binaries])
        metadata.write_copyright("rdma-uet-provider", root / "usr")
        # Any major release of rdma-core may change the private ABI that a provider is built on.
        major = int(system.query("${source:Upstream-Version}", "libibverbs1").split(".")[0])
        values = {"LIBRARIES": libraries, "NEXT_IBVERBS": f"{major + 1}~"}
        return deb.build("rdma-uet-provider", root, destination, **values)
