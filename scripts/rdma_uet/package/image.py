# SPDX-License-Identifier: GPL-2.0-or-later
"""The OCI image: a layer with a minimal Debian 13, and one with the host's files in /usr/local."""

import json
from pathlib import Path

from rdma_uet.build import cache, debian, host, prebuilt, qemu, tools
from rdma_uet.package import metadata, prefix, runtime

# The last two are for the options that add to the guest.
_PACKAGES = (*runtime.PACKAGES, "bubblewrap", "erofs-utils")
_BOOTSTRAP_OPTIONS = (
    *("--mode=root", "--variant=apt", "--architectures=amd64", "--format=tar"),
    f"--include={','.join(_PACKAGES)}",
    # These describe the machine that builds the image. A runtime supplies its own.
    '--customize-hook=rm -f "$1/etc/hostname" "$1/etc/resolv.conf"',
)
_SETTINGS = (
    *("--os=linux", "--architecture=amd64", "--config.cmd=rdma-uet-demo"),
    "--config.env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    # A container may run as a user who has no home.
    "--config.env=RDMA_UET_CACHE=/var/tmp/rdma-uet",
    "--config.label=org.opencontainers.image.title=rdma-uet",
)


def build(scratch: Path) -> list[Path]:
    """Make the image, as one file, in a folder of the cache."""
    host.require("umoci")
    files, version = prefix.files(), metadata.version()
    # This refuses a QEMU that would not start in the image.
    runtime.libraries(files / prefix.PRIVATE / prebuilt.QEMU / qemu.BINARY)
    base = _base()
    prefix.link(files, scratch / "usr/local")
    tools.step("Packing the image's files", [*prefix.TAR, "--file=ours.tar", "usr/local"], scratch)
    image = f"--image=layout:{version}"
    label = f"--config.label=org.opencontainers.image.version={version}"
    for title, *arguments in (
        ("Starting the image", "init", "--layout=layout"),
        ("Naming the image", "new", image),
        ("Adding Debian to the image", "raw", "add-layer", image, str(base)),
        ("Adding our files to the image", "raw", "add-layer", image, "ours.tar"),
        ("Configuring the image", "config", image, *_SETTINGS, label),
        ("Tidying the image", "gc", "--layout=layout"),
    ):
        tools.step(title, ["umoci", *arguments], scratch)
    layout = scratch / "layout"
    _name(layout, f"localhost/rdma-uet:{version}")
    archive = scratch / f"rdma-uet-{version}-oci.tar"
    members = sorted(path.name for path in layout.iterdir())
    tools.step("Packing the image", [*prefix.TAR, f"--file={archive}", *members], layout)
    return [archive]


def _base() -> Path:
    def make(folder: Path) -> None:
        host.require(*host.BOOTSTRAP)
        archive = folder / "root.tar"
        archive.touch()  # Otherwise root would own it.
        bootstrap = [*host.as_root("make the image's file system"), "mmdebstrap", "--verbose"]
        bootstrap += [*_BOOTSTRAP_OPTIONS, debian.SUITE, str(archive), source]
        tools.step("Installing Debian for the image", bootstrap)

    source = debian.source_line()
    return cache.result("image-base", (source, _BOOTSTRAP_OPTIONS), make) / "root.tar"


def _name(layout: Path, name: str) -> None:
    """Add what `docker save` adds to an OCI layout, so that Docker and Podman load it by name."""

    def blob(descriptor: dict[str, str]) -> str:
        return f"blobs/{descriptor['digest'].replace(':', '/')}"

    index = json.loads((layout / "index.json").read_text())
    (descriptor,) = index["manifests"]
    descriptor["annotations"]["io.containerd.image.name"] = name
    (layout / "index.json").write_text(json.dumps(index))
    manifest = json.loads((layout / blob(descriptor)).read_text())
    layers = [blob(layer) for layer in manifest["layers"]]
    entry = {"Config": blob(manifest["config"]), "RepoTags": [name], "Layers": layers}
    (layout / "manifest.json").write_text(json.dumps([entry]))
