# SPDX-License-Identifier: GPL-2.0-or-later
"""Where Debian's packages come from, and the keys that vouch for them."""

import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path

from rdma_uet.build import cache, host, prebuilt, tools
from rdma_uet.program import CHECKOUT, Error

_VARIABLE = "RDMA_UET_MIRROR"
_KEYRING_PACKAGE = "debian-archive-keyring"
KEYRING = Path(f"/usr/share/keyrings/{_KEYRING_PACKAGE}.gpg")
# Not in the cache, because apt checks signatures as a user of its own. Only our sources name it.
_NEWER_KEYRING = Path("/usr/local/share/keyrings/rdma-uet-debian.gpg")
# Debian signs a release with its own key and with that of the release before it. This is the
# oldest key that each will always have.
_SIGNED_BY = {"bookworm": "bookworm", "trixie": "bookworm", "forky": "trixie"}
_ANY_SUITE = "stable"
# This needs no root, and runs none of the packages' scripts.
_EXTRACT = ("mmdebstrap", "--mode=chrootless", "--skip=check/chrootless", "--variant=extract")


def source_line(kind: str, suite: str) -> str:
    """A sources.list line for a suite."""
    host.require("apt")
    return f"{kind} [signed-by={_keyring(suite)}] {url()} {suite} main"


def _keyring(suite: str) -> Path:
    """The host's keyring if it is new enough, which Ubuntu's often is not, or else Debian 13's."""
    bundled = CHECKOUT / prebuilt.KEYRING
    if not bundled.exists():
        host.require(_KEYRING_PACKAGE)
    signer = _SIGNED_BY.get(suite.removesuffix("-backports"), "trixie")
    if any(KEYRING.parent.glob(f"debian-archive-{signer}-automatic.*")):
        return KEYRING
    if not _NEWER_KEYRING.exists():
        newer = bundled if bundled.exists() else _fetch_keyring(signer)
        install = [*host.as_root(f"install Debian's keys as {_NEWER_KEYRING}"), "install"]
        tools.step("Installing Debian's keys", [*install, "-Dm644", newer, _NEWER_KEYRING])
    return _NEWER_KEYRING


def _fetch_keyring(release: str) -> Path:
    """A release's own keyring, for which the key of the release before it vouches."""
    if _SIGNED_BY[release] == release:
        raise Error(f"the host's {_KEYRING_PACKAGE} lacks the keys of {release}: upgrade it")
    source = source_line("deb", release)

    def make(folder: Path) -> None:
        host.require("mmdebstrap")
        extract = [*_EXTRACT, f"--include={_KEYRING_PACKAGE}", release, f"{folder}/root", source]
        tools.step(f"Downloading the keys of {release}", extract)

    return cache.result("keyring", release, make) / "root/usr/share/keyrings" / KEYRING.name


def url() -> str:
    """The mirror that the user names, or that a Debian host uses, or else mmdebstrap's default."""
    named = os.environ.get(_VARIABLE, "").strip()
    if named and not re.fullmatch(r"[a-z][a-z0-9+.-]*:/\S+", named):
        raise Error(f"{_VARIABLE} must be one URL, as in sources.list, not {named!r}")
    return named or _host_mirror() or _default_mirror()


def _host_mirror() -> str | None:
    system = host.system()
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
        hook = '--setup-hook=cat "$1/etc/apt/sources.list"; false'
        command = [*_EXTRACT, hook, _ANY_SUITE, f"{folder}/root"]
        done = subprocess.run(
            command, env=tools.environment(), capture_output=True, text=True, check=False
        )
    found = re.search(rf"(?m)^deb .*?(\S+) {_ANY_SUITE} main", done.stdout + done.stderr)
    if not found:
        raise Error(f"no Debian mirror is known: set {_VARIABLE}", done.stderr)
    return found[1]
