# SPDX-License-Identifier: GPL-2.0-or-later
"""The Python linters and formatters. Every host runs Debian 13's, so that all hosts agree."""

import ast
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from rdma_uet.build import debian, host, meson, tools
from rdma_uet.program import CHECKOUT, Error
from rdma_uet.suite import linters

_LIBRARIES = (
    *("isort", "flake8", "flake8-builtins", "flake8-comprehensions", "pep8-naming"),
    # What the tools import.
    *("astroid", "click", "dill", "mccabe", "mypy-extensions", "packaging", "pathspec"),
    *("platformdirs", "pycodestyle", "pyflakes", "tokenize-rt", "tomlkit", "typing-extensions"),
)
_PACKAGES = ("black", "pylint", "pyupgrade", *(f"python3-{name}" for name in _LIBRARIES))
_UPGRADE = ("pyupgrade", "--py311-plus")
_IN_PATHLIB = re.compile(
    r"open|glob\.i?glob|os\.(chmod|getcwd|listdir|makedirs|mkdir|readlink|remove|rename|replace"
    r"|rmdir|stat|symlink|unlink|path\.(?!relpath|normpath|common|lexists|expandvars)\w+)"
)


def _tool(*arguments: str | Path) -> tools.Command:
    """The command for a tool, which sees none of the host's own modules."""
    host.require("python3")
    modules = debian.unpacked("python-linters", *_PACKAGES) / "usr/lib/python3/dist-packages"
    return ["env", f"PYTHONPATH={modules}", meson.PYTHON, "-S", "-P", "-m", *arguments]


def reformat(sources: Sequence[Path]) -> None:
    """Rewrite files in the form that check() wants."""
    linters.run(_tool(*_UPGRADE, "--exit-zero-even-if-changed", *sources))
    linters.run(_tool("isort", "--quiet", *sources))
    linters.run(_tool("black", "--quiet", *sources))


def check(sources: Sequence[Path]) -> None:
    """Raise what the linters have to say. Their settings are in pyproject.toml and .flake8."""
    with tempfile.TemporaryDirectory() as folder:
        # pyupgrade can only rewrite, so it gets copies.
        copies = [Path(folder, source) for source in sources]
        for source, copy in zip(sources, copies, strict=True):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / source, copy)
        linters.run(
            _tool("pylint", *sources),
            _tool("flake8", *sources),
            _tool("black", "--quiet", "--check", "--diff", *sources),
            _tool("isort", "--check", "--diff", *sources),
            _tool(*_UPGRADE, *copies),
        )
    if complaints := [line for source in sources for line in _own_rules(source)]:
        raise Error("the linter has complaints", "\n".join(complaints))


def _own_rules(source: Path) -> Iterator[str]:
    """Two rules that none of Debian's linters has."""
    for node in ast.walk(ast.parse((CHECKOUT / source).read_bytes())):
        if not isinstance(node, ast.Call):
            continue
        name, keywords = ast.unparse(node.func), {keyword.arg for keyword in node.keywords}
        if _IN_PATHLIB.fullmatch(name) and "dir_fd" not in keywords:
            yield f"{source}:{node.lineno}: use pathlib, not {name}()"
        if name == "zip" and "strict" not in keywords:
            yield f"{source}:{node.lineno}: say whether zip() is strict"
