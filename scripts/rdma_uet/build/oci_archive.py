# SPDX-License-Identifier: GPL-2.0-or-later
"""Finds the x86-64 image in a `docker save` or OCI archive. Nothing is extracted on the host."""

import bz2
import gzip
import json
import lzma
import posixpath
import shutil
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from rdma_uet.build import bundles, tools

SAVE_AGAIN = "save the image again"
SAVE_ONE = "make the file with `docker save IMAGE -o FILE`"

_PLATFORM = "linux/amd64"
_IMAGE_CONFIGS = (
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.docker.container.image.v1+json",
)
_NAME_KEYS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")
_LARGEST_JSON = 16 << 20
_MOST_MANIFESTS = 1000
_MOST_LINKS = 8
# What the standard library raises for bad data.
_DAMAGE = (EOFError, ValueError, OverflowError, zlib.error, lzma.LZMAError, tarfile.TarError)
_ZSTD = b"\x28\xb5\x2f\xfd"
# A zstd stream may also start with a skippable frame, whose first byte varies.
_ZSTD_SKIPPABLE = b"\x2a\x4d\x18"


class BadImageError(Exception):
    """What is wrong with an archive, and the cure."""


@dataclass(frozen=True)
class Image:
    """One image of an archive."""

    name: str
    platform: str
    environment: tuple[str, ...]
    working_folder: str
    # From the bottom up: the archive's member, and the digest of its uncompressed content.
    layers: tuple[tuple[str, str], ...]


@contextmanager
def decompressed(file: IO[bytes], scratch: Path) -> Iterator[IO[bytes]]:
    """A file's content, whatever it is compressed with. Damage raises BadImageError."""
    damaged = BadImageError(f"it is truncated or damaged; {SAVE_AGAIN}")
    try:
        with _reader(file, scratch) as plain:
            yield plain
    except _DAMAGE as error:
        raise damaged from error
    except OSError as error:
        # gzip and bz2 report bad data as an OSError that has no number.
        if error.errno is None:
            raise damaged from error
        raise


def _reader(file: IO[bytes], scratch: Path) -> AbstractContextManager[IO[bytes]]:
    magic = file.read(6)
    file.seek(0)
    if magic.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
    if magic.startswith(b"BZh"):
        return bz2.BZ2File(file)
    if magic.startswith(b"\xfd7zXZ"):
        return lzma.LZMAFile(file)
    if magic.startswith(_ZSTD) or magic[1:4] == _ZSTD_SKIPPABLE:
        return _unzstd(file, scratch)
    return nullcontext(file)


@contextmanager
def _unzstd(file: IO[bytes], scratch: Path) -> Iterator[IO[bytes]]:
    command = [*bundles.EROFS.command("zstd"), "--decompress", "--stdout", "--long=31"]
    with tempfile.TemporaryFile(dir=scratch) as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        with subprocess.Popen(
            command,
            stdin=copy,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=tools.environment(),
        ) as zstd:
            yield cast(IO[bytes], zstd.stdout)
        if zstd.returncode:
            raise EOFError


class Archive:
    """An uncompressed archive."""

    def __init__(self, file: IO[bytes]) -> None:
        try:
            self._tar = tarfile.TarFile(fileobj=file)
        except tarfile.TarError as error:
            raise BadImageError(f"it is not a tar archive; {SAVE_ONE}") from error
        self._members = {posixpath.normpath(x.name): x for x in self._tar.getmembers()}
        # tarfile takes a cut between two members for the end.
        file.seek(self._tar.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError

    def read(self, name: str) -> IO[bytes]:
        """A member. `docker save` writes a link in place of a layer that it has already written."""
        target = name
        for _ in range(_MOST_LINKS):
            target = posixpath.normpath(target)
            if target.partition("/")[0] in ("", ".."):
                raise BadImageError(f"{name!r} leads outside the archive; {SAVE_AGAIN}")
            if not (member := self._members.get(target)):
                break
            if member.isfile():
                return cast(IO[bytes], self._tar.extractfile(member))
            folder = posixpath.dirname(target) if member.issym() else ""
            target = posixpath.join(folder, member.linkname)
        raise BadImageError(f"it lacks {name!r}; {SAVE_AGAIN}")

    def image(self) -> Image:
        """The one image that a node can run."""
        try:
            # Newer versions of Docker write both lists, and only the index has all platforms.
            images = list(self._oci_images()) or list(self._docker_images())
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise BadImageError(f"its manifest is malformed; {SAVE_AGAIN}") from error
        if not images:
            hint = ", not with `docker export`" if "etc" in self._members else ""
            raise BadImageError(f"it holds no image; {SAVE_ONE}{hint}")
        return _choose(images)

    def _json(self, name: str) -> Any:
        return json.loads(self.read(name).read(_LARGEST_JSON))

    def _docker_images(self) -> Iterator[Image]:
        if "manifest.json" not in self._members:
            return
        for entry in self._json("manifest.json") or ():
            name = (entry.get("RepoTags") or [""])[0]
            yield _image(name, self._json(entry["Config"]), entry["Layers"] or [])

    def _oci_images(self) -> Iterator[Image]:
        if "index.json" not in self._members:
            return
        pending = [("", x) for x in self._json("index.json").get("manifests") or ()]
        for count, (inherited, descriptor) in enumerate(pending):
            if count > _MOST_MANIFESTS:
                raise ValueError("the indexes form a loop")
            # An index may list platforms that were never pulled.
            if _blob(descriptor) not in self._members:
                continue
            notes = descriptor.get("annotations") or {}
            name = inherited or next((notes[key] for key in _NAME_KEYS if key in notes), "")
            manifest = self._json(_blob(descriptor))
            if "manifests" in manifest:
                pending.extend((name, x) for x in manifest["manifests"])  # pylint: disable=W4701
            elif self._is_image(descriptor, manifest):
                layers = [_blob(x) for x in manifest["layers"] or ()]
                yield _image(name, self._json(_blob(manifest["config"])), layers)

    def _is_image(self, descriptor: Any, manifest: Any) -> bool:
        """Signatures and attestations have manifests too."""
        return (
            manifest["config"].get("mediaType") in _IMAGE_CONFIGS
            and (descriptor.get("platform") or {}).get("os") != "unknown"
            and _blob(manifest["config"]) in self._members
        )


@contextmanager
def opened(path: Path, scratch: Path) -> Iterator[Archive]:
    """The archive in a file."""
    with ExitStack() as stack:
        file = _seekable(stack.enter_context(path.open("rb")), scratch, stack)
        try:
            archive = Archive(file)
        except _DAMAGE as error:
            raise BadImageError(f"it is truncated or damaged; {SAVE_AGAIN}") from error
        yield archive


def _seekable(file: IO[bytes], scratch: Path, stack: ExitStack) -> IO[bytes]:
    """The file itself, or a decompressed copy in `scratch` that lasts as long as `stack`."""
    with decompressed(file, scratch) as plain:
        if plain is file:
            return file
        copy = stack.enter_context(tempfile.TemporaryFile(dir=scratch))
        shutil.copyfileobj(plain, copy)
        copy.seek(0)
        return copy


def _blob(descriptor: Any) -> str:
    return "blobs/" + _text(descriptor["digest"]).replace(":", "/")


def _text(value: object) -> str:
    """A string that can be a program's argument."""
    if not isinstance(value, str) or b"\0" in value.encode():
        raise ValueError(f"{value!r} is not text")
    return value


def _image(name: str, config: Any, layers: list[str]) -> Image:
    platform = [config.get("os") or "linux", config["architecture"], config.get("variant")]
    settings = config.get("config") or {}
    digests = config["rootfs"]["diff_ids"] or ()
    return Image(
        _text(name),
        "/".join(filter(None, platform)).lower().replace("x86_64", "amd64"),
        tuple(x for x in map(_text, settings.get("Env") or ()) if x.find("=") > 0),
        _text(settings.get("WorkingDir") or ""),
        tuple(zip(map(_text, layers), map(_text, digests), strict=True)),
    )


def _choose(images: list[Image]) -> Image:
    fitting = [x for x in images if f"{x.platform}/".startswith(f"{_PLATFORM}/")]
    if not fitting:
        platforms = ", ".join(sorted({x.platform for x in images}))
        cure = f"build or pull it with --platform {_PLATFORM}"
        raise BadImageError(f"its image is for {platforms}, and nodes are {_PLATFORM}; {cure}")
    # Of one image's variants, such as amd64/v3, the first in order asks the least of the CPU.
    least = {x.name: x.platform for x in sorted(fitting, key=lambda x: x.platform, reverse=True)}
    # An image is listed once for each of its tags.
    distinct = {
        (x.layers, x.environment, x.working_folder): x
        for x in fitting
        if x.platform == least[x.name]
    }
    if len(distinct) > 1:
        names = ", ".join(x.name or "one without a name" for x in distinct.values())
        raise BadImageError(f"it holds {len(distinct)} images ({names}); save only one of them")
    (image,) = distinct.values()
    if not image.layers:
        raise BadImageError("its image is empty; save one that holds the command")
    return image
