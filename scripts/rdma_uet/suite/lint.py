# SPDX-License-Identifier: GPL-2.0-or-later
"""The linters and type checkers. The compilers' own -Werror is part of every build."""

from rdma_uet.build import cache, host, module
from rdma_uet.build.rootfs import rootfs
from rdma_uet.program import CHECKOUT, Error
from rdma_uet.suite import checkpatch, files, layers, linters, python, tidy
from rdma_uet.suite.report import Step, check


def steps() -> list[Step]:
    """A step for each tool, the quick ones first."""
    actions = {
        "spdx": _spdx,
        "layers": layers.check,
        "clang-format": _clang_format,
        "shellcheck": _shellcheck,
        "python": lambda: python.check(files.python()),
        "mypy": _mypy,
        "checkpatch-qemu": checkpatch.check_qemu_style,
        "checkpatch-kernel": checkpatch.check_kernel_style,
        "sparse": _sparse,
        "clang-tidy/device": tidy.check_device,
        "clang-tidy/host-tests": tidy.check_host_tests,
        "clang-tidy/module": tidy.check_module,
        "clang-tidy/userland": tidy.check_userland,
    }
    return [check(f"lint/{name}", action) for name, action in actions.items()]


def _spdx() -> None:
    tag = b"SPDX-License-Identifier: "
    if missing := [str(x) for x in files.code() if tag not in (CHECKOUT / x).read_bytes()[:1024]]:
        raise Error("these files lack an SPDX line", "\n".join(missing))


def _clang_format() -> None:
    sources = files.c()
    command = [linters.llvm("clang-format"), "--dry-run", "--Werror", "--ferror-limit=1"]
    linters.run([*command, *sources])


def _shellcheck() -> None:
    host.require("shellcheck")
    sources = "--source-path=SCRIPTDIR:tests/guest"
    linters.run(["shellcheck", "--external-sources", sources, *files.shell()])


def _mypy() -> None:
    host.require("mypy")
    source = [path for path in files.python() if path.parts[0] != "tests"]
    with cache.lock("mypy"):
        linters.run(["mypy", f"--cache-dir={cache.work_tree('mypy', CHECKOUT)}", *source])


def _sparse() -> None:
    with module.tree(rootfs(), module.sources()) as tree:
        # Sparse cannot follow guard(), and the kernel's headers no longer annotate locks for it.
        linters.run(tree.kbuild("--silent", "C=2", "CF=-Wsparse-error -Wno-context"))
