# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes container images in the layouts that Docker and OCI tools use."""

import gzip
import hashlib
import io
import json
import subprocess
import tarfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rdma_uet.build import bundles

Member = tuple[tarfile.TarInfo, bytes]
Compressor = Callable[[bytes], bytes]

OCI = "application/vnd.oci.image"


def member(name: str, data: bytes = b"", **attributes) -> Member:
    """A file, or a folder if its name ends in a slash."""
    info = tarfile.TarInfo(name)
    info.size = len(data)
    if name.endswith("/"):
        info.type, info.mode = tarfile.DIRTYPE, 0o755
    for key, value in attributes.items():
        setattr(info, key, value)
    return info, data


def symlink(name: str, target: str) -> Member:
    return member(name, type=tarfile.SYMTYPE, linkname=target)


def hard_link(name: str, target: str) -> Member:
    return member(name, type=tarfile.LNKTYPE, linkname=target)


def tar(*members: Member) -> bytes:
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for info, data in members:
            archive.addfile(info, io.BytesIO(data))
    return output.getvalue()


def zstd(data: bytes) -> bytes:
    return subprocess.run(
        bundles.EROFS.command("zstd"), input=data, capture_output=True, check=True
    ).stdout


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass
class Image:
    layers: Sequence[bytes]
    name: str = "mine:latest"
    platform: str = "linux/amd64"
    environment: Sequence[str] | None = None
    working_folder: str = ""

    @property
    def platform_fields(self) -> dict[str, str]:
        return dict(zip(("os", "architecture", "variant"), self.platform.split("/"), strict=False))

    @property
    def config(self) -> bytes:
        settings = {"Env": self.environment, "WorkingDir": self.working_folder}
        rootfs = {"type": "layers", "diff_ids": [f"sha256:{sha256(x)}" for x in self.layers]}
        return json.dumps(self.platform_fields | {"config": settings, "rootfs": rootfs}).encode()


def old_docker(*images: Image) -> bytes:
    """What `docker save` wrote before version 25. A layer that repeats is a link."""
    members, manifest, written = [], [], {}
    for image in images:
        names = []
        for layer in image.layers:
            name = f"{sha256(b'%d' % len(members))}/layer.tar"
            first = written.setdefault(layer, name)
            members.append(member(name, layer) if first == name else symlink(name, f"../{first}"))
            names.append(name)
        config = f"{sha256(image.config)}.json"
        members.append(member(config, image.config))
        manifest.append({"Config": config, "RepoTags": [image.name], "Layers": names})
    return tar(*members, member("manifest.json", json.dumps(manifest).encode()))


class Layout:
    """An OCI image layout."""

    def __init__(self) -> None:
        self.blobs: dict[str, bytes] = {}

    def blob(self, kind: str, data: bytes) -> dict:
        self.blobs[f"blobs/sha256/{sha256(data)}"] = data
        return {"mediaType": f"{OCI}.{kind}", "digest": f"sha256:{sha256(data)}", "size": len(data)}

    def document(self, kind: str, **content) -> dict:
        content |= {"schemaVersion": 2, "mediaType": f"{OCI}.{kind}"}
        return self.blob(kind, json.dumps(content).encode())

    def image(self, image: Image, compress: Compressor = gzip.compress) -> dict:
        suffix = {gzip.compress: "+gzip", zstd: "+zstd"}.get(compress, "")
        layers = [self.blob(f"layer.v1.tar{suffix}", compress(x)) for x in image.layers]
        config = self.blob("config.v1+json", image.config)
        return self.document("manifest.v1+json", config=config, layers=layers) | {
            "platform": image.platform_fields,
            "annotations": {"org.opencontainers.image.ref.name": image.name},
        }

    def index(self, *manifests: dict) -> dict:
        return self.document("index.v1+json", manifests=manifests)

    def archive(self, *manifests: dict, extra: Sequence[Member] = ()) -> bytes:
        index = json.dumps({"schemaVersion": 2, "manifests": manifests or None}).encode()
        return tar(
            *(member(f"./{name}", data) for name, data in self.blobs.items()),
            member("./index.json", index),
            member("./oci-layout", b'{"imageLayoutVersion": "1.0.0"}'),
            *extra,
        )


def oci(*images: Image, compress: Compressor = gzip.compress) -> bytes:
    layout = Layout()
    return layout.archive(*[layout.image(x, compress) for x in images])


def new_docker(image: Image, indexed: bool = True) -> bytes:
    """What `docker save` writes since version 25: a layout, and the old list as well."""
    layout = Layout()
    manifest = layout.image(image, bytes)
    config, *layers = (f"blobs/sha256/{sha256(x)}" for x in (image.config, *image.layers))
    listing = json.dumps([{"Config": config, "RepoTags": None, "Layers": layers}]).encode()
    return layout.archive(*[manifest] * indexed, extra=[member("manifest.json", listing)])
