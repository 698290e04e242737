# SPDX-License-Identifier: GPL-2.0-or-later
"""Prepares --boot: looks into the cloud image, and makes the disk that cloud-init reads.

A stock node does both, once. So the host needs no tools for disks, and never parses the image's
file systems itself.
"""

import dataclasses
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from rdma_uet.build import cache, debian, kernels, rootfs
from rdma_uet.build.guest import Layer, guest
from rdma_uet.build.sources import Snapshot
from rdma_uet.fabric import image, machine
from rdma_uet.fabric.config import Config
from rdma_uet.fabric.image import Image
from rdma_uet.fabric.running import Outcome
from rdma_uet.program import Error, say

Capture = Callable[[Config, Sequence[str]], list[Outcome]]

_SCRIPTS = "scripts/guest/boot"
_SECONDS = 300
_OWN_BUILD = "build ours in the image with guest-driver/install, or use --nic connectx3"


def inspect(config: Config, file: Path, capture: Capture) -> Image:
    """The image, if it can be each of the nodes here."""
    image.check_format(file)
    scripts, status = Snapshot.of(f"{_SCRIPTS}/inspect"), file.stat()

    def make(folder: Path) -> None:
        say(f"Looking into {file.name}")
        scripts.write(folder)
        node = _helper(config, folder, Layer.AGENT, debian.SUITE)
        # Mounting may replay a journal, so the disk has to take writes.
        disk = machine.disk("inspected", file, writable=True)
        node = dataclasses.replace(node, qemu_args=tuple(disk))
        (folder / "facts").write_text(_run(node, "inspect", capture))

    identity = (file, status.st_ino, status.st_size, status.st_mtime_ns, scripts)
    found = Image.parse(file, (cache.result("boot-facts", identity, make) / "facts").read_text())
    found.check({config.nics[rank] for rank in config.here})
    return found


def seed(config: Config, cloud: Image, capture: Capture) -> Path:
    """The disk with the agent, and with what the image lacks for the nodes' cards."""
    layer, driver = Layer.AGENT, None
    if any(config.nics[rank] == "rdma-uet" for rank in config.here):
        driver = _driver(cloud)
        layer = Layer.ALL if _needs_provider(cloud) else layer
    if config.programs and layer is Layer.AGENT:
        layer = Layer.PROGRAMS
    release = debian.SUITE if layer is Layer.AGENT else _release(cloud, "our programs")
    scripts = Snapshot.of(_SCRIPTS)

    def make(folder: Path) -> None:
        say("Making the disk for cloud-init")
        scripts.write(folder)
        if driver:
            shutil.copy(driver, folder)
        _run(_helper(config, folder, layer, release), "make-seed", capture)

    inputs = (guest((), layer, release).layer, driver, scripts)
    return cache.result("boot-seed", inputs, make) / "seed.img"


def has_virtiofs(cloud: Image, accel: str) -> bool:
    """Whether a shared folder can use virtiofs, and not 9p. Raises if it can use neither."""
    # machine._system() says why an emulated CPU needs init_on_alloc.
    safe = accel == "kvm" or "init_on_alloc" in cloud.facts or "kernel" not in cloud.facts
    if safe and not cloud.lacks_module("virtiofs"):
        return True
    if not cloud.lacks_module("9p"):
        return False
    if cloud.lacks_module("virtiofs"):
        cure = "install a kernel that has one of them, or leave out --share"
        raise image.refusal(cloud.path, "has neither virtiofs nor 9p", cure)
    cure = "add init_on_alloc=1 to its kernel's arguments, or use KVM"
    raise image.refusal(cloud.path, "cannot share a folder on an emulated CPU", cure)


def _release(cloud: Image, part: str) -> str:
    release = cloud.fact("VERSION_CODENAME")
    if cloud.fact("ID") != "debian" or release not in debian.RELEASES:
        cause = f"is not Debian {', '.join(debian.RELEASES)}, for which alone we build {part}"
        raise image.refusal(cloud.path, cause, _OWN_BUILD)
    return release


def _driver(cloud: Image) -> Path | None:
    if not cloud.lacks_module("rdma_uet"):
        return None
    release, kernel = _release(cloud, "the driver"), cloud.fact("kernel")
    if not re.fullmatch(r"[0-9][a-z0-9+.-]*[a-z0-9]", kernel):
        raise image.refusal(cloud.path, "has a kernel that is not Debian's", _OWN_BUILD)
    try:
        return kernels.driver_for(release, kernel)
    except Error as error:
        cause = f"has Linux {kernel}, for which there is no driver: {error}"
        raise image.refusal(cloud.path, cause, _OWN_BUILD) from error


def _needs_provider(cloud: Image) -> bool:
    """A provider fits one major version of libibverbs."""
    if "provider" in cloud.facts or "root" not in cloud.facts:
        return False
    system = rootfs.rootfs(_release(cloud, "the provider"))
    ours = system.query("${Version}", "libibverbs1").partition(".")[0]
    theirs = cloud.fact("libibverbs").partition(".")[0]
    if theirs not in ("", ours):
        cause = f"has libibverbs {theirs}, and our provider for its release is for {ours}"
        raise image.refusal(cloud.path, cause, _OWN_BUILD)
    return True


def _helper(config: Config, folder: Path, layer: Layer, release: str) -> Config:
    """One stock node that has the layer."""
    return Config(
        nics=("rdma-uet" if layer is Layer.ALL else "connectx3",),
        programs=layer is Layer.PROGRAMS,
        release=release,
        accel=config.accel,
        lockdep=False,
        share=folder,
        timeout=_SECONDS,
    )


def _run(node: Config, script: str, capture: Capture) -> str:
    (done,) = capture(node, [f"{_SCRIPTS}/{script}"])
    if done.status:
        raise Error(f"--boot: {script} failed with status {done.status}", done.stderr)
    return done.stdout
