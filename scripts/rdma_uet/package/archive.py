# SPDX-License-Identifier: GPL-2.0-or-later
"""The archive: the host's files with their runtime, for any folder of any x86-64 Linux."""

from pathlib import Path

from rdma_uet.build import host, prebuilt, qemu, tools
from rdma_uet.package import metadata, prefix, runtime

# Python is to use nothing of the host's own Python, whatever the environment says.
_COMMAND = """\
#!/bin/sh
self=$0
[ ! -L "$self" ] || self=$(readlink -f -- "$self")
case $self in */*) ;; *) self=./$self ;; esac
top=${{self%/*}}/../{private}
exec "$top/{runtime}/bin/python3" -E -S "$top/scripts/{name}" "$@"
"""


def build(scratch: Path) -> list[Path]:
    """Make the archive in a folder of the cache."""
    host.require("pigz")
    top = scratch / f"rdma-uet-{metadata.version()}"
    prefix.link(prefix.files(), top)
    _add_runtime(top)
    archive = scratch / f"{top.name}-x86_64.tar.gz"
    # Every tar can read gzip. Higher levels take much longer over the guest's disk, for little.
    pack = [*prefix.TAR, "--use-compress-program=pigz -3", f"--file={archive.name}", top.name]
    tools.step("Packing the archive", pack, scratch)
    return [archive]


def _add_runtime(top: Path) -> None:
    """The files are hard links into the cache, so they may be replaced but not written to."""
    private = top / prefix.PRIVATE
    folder, emulator = private / prebuilt.RUNTIME, private / prebuilt.QEMU / qemu.BINARY
    runtime.write(folder, top / "share/doc/rdma-uet")
    runtime.adopt(emulator, folder)
    # QEMU looks for its firmware beside /proc/self/exe, which is now the loader.
    bundle = Path(qemu.BUNDLE).parts[0]
    (folder / "lib" / bundle).symlink_to(f"../../{prebuilt.QEMU}/{bundle}")
    for command in (top / "bin" / f"rdma-uet-{name}" for name in prefix.COMMANDS):
        # A command's messages begin with the name of its file.
        command.resolve().rename(private / "scripts" / command.name)
        command.unlink()
        command.write_text(
            _COMMAND.format(private=prefix.PRIVATE, runtime=prebuilt.RUNTIME, name=command.name)
        )
        command.chmod(0o755)
    # The folder may be read-only where it runs, and a copy of it may have other timestamps.
    compile_all = (folder / "bin/python3", "-E", "-S", "-m", "compileall", "-qf", "-s", top)
    what = ("--invalidation-mode=checked-hash", folder / "lib", private / "scripts")
    tools.step("Compiling the archive's Python", [*compile_all, *what])
