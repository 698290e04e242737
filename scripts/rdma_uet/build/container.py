# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest that runs its commands in the user's container image.

It has two more disks. One holds the image's layers. The other holds fabric-container, which
mounts and enters them, with its settings and the files that we add to the image.
"""

import dataclasses
import hashlib
import json
import shlex
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import bundles, cache, oci_archive, oci_layers, oci_provider, tools
from rdma_uet.build.guest import Guest
from rdma_uet.build.oci_archive import BadImageError
from rdma_uet.build.oci_provider import Verbs
from rdma_uet.build.sources import Snapshot, write_if_changed
from rdma_uet.program import UsageError, say

_PROGRAM = "scripts/guest/container/fabric-container"
# A change to any of these makes the cache's disks out of date.
_RECIPE = tuple(
    f"scripts/rdma_uet/build/{name}.py"
    for name in ("container", "oci_archive", "oci_layers", "oci_provider")
)
# fabric-container finds the disk by this serial number.
_SERIAL = "container"
# An archive of up to this size takes no noticeable time.
_LARGE_BYTES = 16 << 20


@dataclass(frozen=True)
class Unpacked:
    """An image as a disk in the cache."""

    disk: Path
    # The disk's folders to stack, from the top down.
    layers: list[str]
    environment: list[str]
    working_folder: str
    # Its libibverbs, if that lacks our provider.
    verbs: Verbs | None


def guest(stock: Guest, file: Path, needs_driver: bool) -> Guest:
    """The guest with the image in an archive. With `needs_driver`, a node has an rdma-uet card."""
    try:
        image = unpack(file)
        runtime = _runtime(image, image.verbs if needs_driver else None)
    except BadImageError as error:
        # The message may quote names from the archive, which may hold any character.
        line = "".join(x if x.isprintable() else "?" for x in f"--container: {file}: {error}")
        raise UsageError(line) from error
    volumes = (*stock.volumes, (_SERIAL, image.disk))
    return dataclasses.replace(stock, runtime=(runtime,), volumes=volumes)


def unpack(file: Path) -> Unpacked:
    """The image in an archive. It is unpacked once for each content of the file."""

    def make(folder: Path) -> None:
        if file.stat().st_size > _LARGE_BYTES:
            say("Unpacking the container's image")
        try:
            with oci_archive.opened(file, folder) as archive:
                image = archive.image()
                index = oci_layers.pack(archive, image, folder / "disk", oci_provider.EXAMINED)
        except BaseException:
            cache.remove(folder)
            raise
        verbs = oci_provider.examine(index, image.environment)
        facts = {
            "layers": [str(number) for number in reversed(index.layers)],
            "environment": image.environment,
            "working_folder": image.working_folder,
            "verbs": verbs and dataclasses.asdict(verbs),
        }
        (folder / "facts.json").write_text(json.dumps(facts))

    folder = cache.result("container", (_digest(file), Snapshot.of(*_RECIPE)), make)
    facts = json.loads((folder / "facts.json").read_text())
    verbs = facts.pop("verbs")
    return Unpacked(folder / "disk", **facts, verbs=Verbs(**verbs) if verbs else None)


def _digest(file: Path) -> str:
    """A large file takes long to read, so it is read again only if it has been touched."""

    def read() -> str:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()

    def make(folder: Path) -> None:
        (folder / "sha256").write_text(read())

    stat = file.stat()
    if stat.st_size <= _LARGE_BYTES:
        return read()
    identity = (file.resolve(), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return (cache.result("container-digest", identity, make) / "sha256").read_text()


def _runtime(image: Unpacked, verbs: Verbs | None) -> Path:
    provider = oci_provider.choose(verbs) if verbs else None
    sources = Snapshot.of(_PROGRAM, *_RECIPE)
    settings = (
        f"layers={':'.join(image.layers)}\n"
        f"working_folder={shlex.quote(image.working_folder)}\n"
        f"variables=({shlex.join(image.environment)})\n"
    )

    def make(folder: Path) -> None:
        root = folder / "root"
        program = root / "usr/local/libexec/fabric-container"
        write_if_changed(program, sources.files[_PROGRAM].data)
        program.chmod(0o755)
        own = root / "usr/local/share/fabric-container"
        write_if_changed(own / "settings", settings.encode())
        if verbs and provider:
            oci_provider.copy(provider, verbs, own / "provider")
        tools.output(["chmod", "--recursive", "a+rX", root])
        options = ("--quiet", "--all-root", "-x-1", "-b4096")
        tools.output([*bundles.EROFS.command("mkfs.erofs"), *options, folder / "disk", root])
        cache.remove(root)

    return cache.result("container-runtime", (sources, settings, verbs, provider), make) / "disk"
