# SPDX-License-Identifier: GPL-2.0-or-later
"""Where Debian's packages come from, and the keys that vouch for them."""

import functools
import os
import platform
import re
import subprocess
import tempfile

from rdma_uet.build import host, tools
from rdma_uet.program import Error

_VARIABLE = "RDMA_UET_MIRROR"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_ANY_SUITE = "stable"


def source_line(kind: str, suite: str) -> str:
    """A sources.list line for a suite."""
    host.require("debian-archive-keyring")
    return f"{kind} [signed-by={_KEYRING}] {url()} {suite} main"


def url() -> str:
    """The mirror that the user names, or that a Debian host uses, or else mmdebstrap's default."""
    named = os.environ.get(_VARIABLE, "").strip()
    if named and not re.fullmatch(r"[a-z][a-z0-9+.-]*:/\S+", named):
        raise Error(f"{_VARIABLE} must be one URL, as in sources.list, not {named!r}")
    return named or _host_mirror() or _default_mirror()


def _host_mirror() -> str | None:
    system = platform.freedesktop_os_release()
    # A derivative's own releases have a `main` too, and so may any vendor's `stable`.
    if system.get("ID") != "debian":
        return None
    own = {system.get("VERSION_CODENAME"), "stable", "oldstable"}
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)"]
    # Origin tells Debian from third parties, but apt knows it only if it has fetched its lists.
    for selector in ("Origin: Debian", "--no-release-info"):
        for line in tools.output([*query, selector]).splitlines():
            uri, release, component = line.rsplit(" ", 2)
            if release in own and component == "main":
                return uri
    return None


@functools.cache
def _default_mirror() -> str:
    """Let mmdebstrap write its sources, and stop it before it fetches anything."""
    host.require("mmdebstrap")
    with tempfile.TemporaryDirectory() as folder:
        command = [
            "mmdebstrap",
            "--mode=chrootless",
            "--skip=check/chrootless",
            "--variant=extract",
        ]
        command += ['--setup-hook=cat "$1/etc/apt/sources.list"; false', _ANY_SUITE, f"{folder}/root"]
        done = subprocess.run(
            command, env=tools.environment(), capture_output=True, text=True, check=False
        )
    found = re.search(rf"(?m)^deb .*?(\S+) {_ANY_SUITE} main", done.stdout + done.stderr)
    if not found:
        raise Error(f"no Debian mirror is known: set {_VARIABLE}", done.stderr)
    return found[1]
