# SPDX-License-Identifier: GPL-2.0-or-later
"""Turns an image's layers into one disk, with a numbered folder for each layer.

The layers go to mkfs.erofs as a single tar stream, so no file of the image is ever made on the
host. mkfs.erofs keeps owners, modes and attributes, and converts whiteouts for overlayfs, with
which the node stacks the folders. On the way, paths are checked and an index of them is built.
"""

import copy
import hashlib
import io
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

from rdma_uet.build import bundles, tools
from rdma_uet.build.oci_archive import SAVE_AGAIN, Archive, BadImageError, Image, decompressed
from rdma_uet.program import Error

_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"
# overlayfs would take attributes in its own namespace for instructions.
_KEPT_HEADERS = re.compile(r"SCHILY\.xattr\.(?!trusted\.overlay\.).+", re.DOTALL)
_CHUNK = 1 << 16
_MOST_LAYERS = 500
_MOST_LINKS = 40
_DEEPEST = 256
_LARGEST_KEPT = 64 << 20
_REBUILD = "build the image without it"


@dataclass
class Entry:
    """A file or folder, as the layers so far have left it."""

    info: tarfile.TarInfo
    # The topmost layer that has it, and its path from the image's root.
    layer: int
    path: str
    children: dict[str, "Entry"] = field(default_factory=dict)
    # The content, if the caller asked for files of this name.
    data: bytes = b""


class Index:
    """The files that the container will see."""

    def __init__(self) -> None:
        self.root = Entry(_folder_info(), 0, "")
        # The layers that show. One that hides the whole root ends those below it.
        self.layers = range(0)

    def __iter__(self) -> Iterator[Entry]:
        pending = [self.root]
        while pending:
            entry = pending.pop()
            pending += entry.children.values()
            yield entry

    def resolve(self, path: str) -> list[str] | None:
        """A path's parts, with links followed as in the container. None if it leaves the root."""
        parts: list[str] = []
        pending = path.split("/")[::-1]
        links = 0
        while pending:
            part = pending.pop()
            if part == "..":
                if not parts:
                    return None
                parts.pop()
            elif part not in ("", "."):
                entry = self.get([*parts, part])
                if entry and entry.info.issym():
                    links += 1
                    parts = [] if entry.info.linkname.startswith("/") else parts
                    pending += entry.info.linkname.split("/")[::-1]
                else:
                    parts.append(part)
            if links > _MOST_LINKS or len(parts) > _DEEPEST:
                return None
        return parts

    def get(self, parts: list[str]) -> Entry | None:
        """The entry at a path that has no links in it."""
        entry = self.root
        for part in parts:
            if part not in entry.children:
                return None
            entry = entry.children[part]
        return entry


def pack(archive: Archive, image: Image, disk: Path, kept: re.Pattern[str]) -> Index:
    """Write the disk. The index has the content of the files whose names match `kept`."""
    if len(image.layers) > _MOST_LAYERS:
        raise BadImageError(f"it has more than {_MOST_LAYERS} layers; squash them")
    command = [*bundles.EROFS.command("mkfs.erofs"), "--quiet", "--tar=f", "--aufs", "-b4096"]
    # With these, data goes straight to the disk and not through a temporary file.
    command += ["--sort=none", "-E^inline_data", str(disk)]
    index = None
    with tempfile.TemporaryFile(dir=disk.parent) as log:
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=tools.environment()
            ) as mkfs,
        ):
            writer = _Writer(cast(IO[bytes], mkfs.stdin), kept)
            for member, digest in image.layers:
                with decompressed(archive.read(member), disk.parent) as layer:
                    writer.add_layer(layer, digest)
            index = writer.finish()
        if mkfs.wait() or not index:
            log.seek(0)
            words = " ".join(log.read().decode(errors="replace").split())
            raise Error(f"--container: mkfs.erofs could not write {disk}: {words}")
    return index


class _Hashed(io.RawIOBase):
    """A stream that works out the digest of what is read from it."""

    def __init__(self, stream: IO[bytes], algorithm: str) -> None:
        self._stream = stream
        self.hash = hashlib.new(algorithm)

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self.hash.update(data)
        return data


class _Writer:
    """Copies layers into the tar stream, each below its own number."""

    def __init__(self, output: IO[bytes], kept: re.Pattern[str]) -> None:
        self._output = output
        self._kept = kept
        self._index = Index()
        self._layer = 0
        self._whiteouts: list[list[str]] = []

    def add_layer(self, stream: IO[bytes], digest: str) -> None:
        """Copy the next layer."""
        algorithm = "sha512" if digest.startswith("sha512:") else "sha256"
        hashed = _Hashed(stream, algorithm)
        self._index.layers = range(self._index.layers.start, self._layer + 1)
        self._write(_folder_info(), "")
        # A layer may have no bytes at all, which tarfile would refuse.
        if digest != f"{algorithm}:{hashed.hash.hexdigest()}":
            with tarfile.open(fileobj=cast(IO[bytes], hashed), mode="r|", bufsize=_CHUNK) as tar:
                for member in tar:
                    self._add(tar, member)
        while hashed.read(_CHUNK):
            pass
        if digest != f"{algorithm}:{hashed.hash.hexdigest()}":
            raise BadImageError(f"layer {self._layer + 1} does not match its digest; {SAVE_AGAIN}")
        self._write_whiteouts()
        self._layer += 1

    def finish(self) -> Index:
        """End the stream."""
        self._output.write(bytes(2 * tarfile.BLOCKSIZE))
        return self._index

    def _locate(self, path: str, what: str) -> list[str]:
        """Like Index.resolve(), but a link at the end is not followed."""
        folder, _, name = path.rstrip("/").rpartition("/")
        last = [] if name in ("", ".", "..") else [name]
        if (parts := self._index.resolve(folder if last else path)) is None:
            raise BadImageError(f"{what} reaches outside the image's root; {_REBUILD}")
        return parts + last

    def _add(self, tar: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        parts = self._locate(member.name, f"the path {member.name!r}")
        # Other names with the prefix twice are the private files of aufs.
        if not parts or any(x.startswith(2 * _WHITEOUT) and x != _OPAQUE for x in parts):
            return
        parent, name = self._enter(parts[:-1]), parts[-1]
        if name.startswith(_WHITEOUT):
            self._hide(parent, parts)
            return
        entry = Entry(member, self._layer, "/" + "/".join(parts))
        if member.islnk():
            what = f"the link {member.name!r} to {member.linkname!r}"
            target = self._index.get(self._locate(member.linkname, what))
            if not target or target.info.isdir():
                raise BadImageError(f"{what} has no file to link to; {_REBUILD}")
            if target is parent.children.get(name) and target.layer == self._layer:
                return
            entry.info, entry.data = target.info, target.data
            member.linkname = f"{target.layer}{target.path}"
            self._write(member, entry.path)
        elif member.isreg():
            content = cast(IO[bytes], tar.extractfile(member))
            if self._kept.fullmatch(name) and member.size <= _LARGEST_KEPT:
                entry.data = content.read()
                content = io.BytesIO(entry.data)
            self._write(member, entry.path, content)
        else:
            if member.isdir() and name in parent.children:
                entry.children = parent.children[name].children
            self._write(member, entry.path)
        parent.children[name] = entry

    def _enter(self, parts: list[str]) -> Entry:
        """A layer need not list the folders that it adds to. Those keep their owners and modes."""
        folder = self._index.root
        for part in parts:
            entry = folder.children.get(part)
            if not entry or not entry.info.isdir():
                entry = folder.children[part] = Entry(_folder_info(), -1, f"{folder.path}/{part}")
            if entry.layer != self._layer:
                entry.layer = self._layer
                self._write(entry.info, entry.path)
            folder = entry
        return folder

    def _hide(self, folder: Entry, parts: list[str]) -> None:
        name = parts[-1].removeprefix(_WHITEOUT)
        if name in ("", ".", ".."):
            path = "/".join(parts)
            raise BadImageError(f"the whiteout {path!r} reaches outside its folder; {_REBUILD}")
        self._forget(folder, list(folder.children) if parts[-1] == _OPAQUE else [name])
        if parts == [_OPAQUE]:
            self._index.layers = range(self._layer, self._layer + 1)
        else:
            self._whiteouts.append(parts)

    def _forget(self, folder: Entry, names: list[str]) -> None:
        """A whiteout hides only what lower layers have."""
        for name in folder.children.keys() & names:
            entry = folder.children[name]
            if entry.layer == self._layer:
                self._forget(entry, list(entry.children))
            else:
                del folder.children[name]

    def _write_whiteouts(self) -> None:
        """They come last, since overlayfs cannot have a whiteout beside a file of the same name."""
        for *folders, name in self._whiteouts:
            if not (folder := self._index.get(folders)) or not folder.info.isdir():
                continue
            if not (successor := folder.children.get(name.removeprefix(_WHITEOUT))):
                self._write(tarfile.TarInfo(), f"{folder.path}/{name}")
            elif successor.info.isdir():
                self._write(tarfile.TarInfo(), f"{successor.path}/{_OPAQUE}")
        self._whiteouts.clear()

    def _write(self, member: tarfile.TarInfo, path: str, content: IO[bytes] | None = None) -> None:
        info = copy.copy(member)
        info.name = f"{self._layer}{path}"
        info.uname = info.gname = ""
        info.mtime = int(info.mtime)
        info.pax_headers = {k: v for k, v in info.pax_headers.items() if _KEPT_HEADERS.fullmatch(k)}
        # A sparse file is read with its holes filled in.
        info.type, info.size = (tarfile.REGTYPE, info.size) if content else (info.type, 0)
        self._output.write(info.tobuf(tarfile.PAX_FORMAT))
        if content:
            shutil.copyfileobj(content, self._output)
            self._output.write(bytes(-info.size % tarfile.BLOCKSIZE))


def _folder_info() -> tarfile.TarInfo:
    info = tarfile.TarInfo()
    info.type, info.mode = tarfile.DIRTYPE, 0o755
    return info
