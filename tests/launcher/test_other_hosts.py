# SPDX-License-Identifier: GPL-2.0-or-later
"""Set-up on other hosts than Debian: this one, with their files mounted over its own."""

import os
import platform
import shutil
import sys
from pathlib import Path
from unittest import mock

from commands import CommandTest, Finished, run
from rdma_uet.build import debian, host, meson, mirror, tools, userns
from rdma_uet.program import CHECKOUT, Error

NOBLE = "ID=ubuntu\nID_LIKE=debian\nVERSION_CODENAME=noble\nUBUNTU_CODENAME=noble\n"
OTHERS = {
    "Ubuntu 22.04.5 LTS": NOBLE.replace("noble", "jammy"),
    "Linux Mint 21": "ID=linuxmint\nID_LIKE=ubuntu\nVERSION_CODENAME=vera\nUBUNTU_CODENAME=jammy\n",
    "Debian 11": "ID=debian\nVERSION_CODENAME=bullseye\n",
    "Fedora Linux 42": 'ID=fedora\nVERSION_CODENAME=""\n',
}
SOURCES = """Types: deb
URIs: http://ubuntu.invalid/ubuntu/
Suites: noble noble-updates
Components: main universe
"""
SOURCE_LINE = """
from rdma_uet.build import debian
from rdma_uet.program import run_main
run_main(lambda arguments: print(debian.source_line(*arguments)))
"""
ADVICE = "the archive or the OCI image (docs/installing.md)"
NEWER_KEYRING = "/usr/local/share/keyrings/rdma-uet-debian.gpg"


class OtherHost(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        host.require("debian-archive-keyring", "mmdebstrap")
        meson.command()  # The mocked sources cannot install what this needs.
        for name in "sources", "keyrings", "local", "bin":
            (self.folder / name).mkdir()
        (self.folder / "sources/ubuntu.sources").write_text(SOURCES)
        (self.folder / "bin/sudo").write_text('#!/bin/sh\nshift\nexec env "$@"\n')
        (self.folder / "bin/sudo").chmod(0o755)
        # Ubuntu 24.04's keyring dates from 2023, before Debian 13 had keys.
        self.keep_keys("bookworm-automatic", "bookworm-stable")

    def keep_keys(self, *names: str) -> None:
        keys = [mirror.KEYRING.with_name(f"debian-archive-{name}.gpg") for name in names]
        for key in keys:
            shutil.copy(key, self.folder / "keyrings")
        joined = b"".join(key.read_bytes() for key in keys)
        (self.folder / "keyrings" / mirror.KEYRING.name).write_bytes(joined)

    def on(self, system: str, *command: str | Path, url: str = "") -> Finished:
        (self.folder / "os-release").write_text(system)
        mounts = {
            Path("/etc/os-release").resolve(): self.folder / "os-release",
            Path("/etc/apt/sources.list.d"): self.folder / "sources",
            Path("/etc/apt/sources.list"): os.devnull,
            mirror.KEYRING.parent: self.folder / "keyrings",
            Path("/usr/local/share"): self.folder / "local",
        }
        sandbox = [*userns.bwrap(), "--die-with-parent", "--dev-bind", "/", "/"]
        for inside, outside in mounts.items():
            sandbox += ["--dev-bind", outside, inside] if inside.exists() else []
        environment = os.environ | {
            "PATH": f"{self.folder}/bin:{os.environ['PATH']}",
            "PYTHONPATH": str(CHECKOUT / "scripts"),
            "RDMA_UET_CACHE": str(self.folder / "cache"),
            "RDMA_UET_MIRROR": url,
        }
        return run(*sandbox, *command, env=environment)

    def source_line(self, suite: str, url: str = "") -> Finished:
        return self.on(NOBLE, sys.executable, "-c", SOURCE_LINE, "deb", suite, url=url)

    def test_ubuntus_mirror_is_not_asked_for_debian(self) -> None:
        done = self.source_line(debian.SUITE)
        self.assert_succeeded(done)
        _, keys, url, suite, _ = done.stdout.split()
        self.assertEqual((keys, suite), (f"[signed-by={mirror.KEYRING}]", debian.SUITE))
        self.assertIn(f"'{url}'", Path("/usr/bin/mmdebstrap").read_text())

    def test_ubuntu_sets_up_from_debian_13(self) -> None:
        done = self.on(NOBLE, CHECKOUT / "scripts/meson", "--version", url=mirror.url())
        self.assert_succeeded(done)
        self.assertIn("Downloading meson", done.stderr)
        self.assertRegex(done.stdout, r"^1\.7\.")

    def test_ubuntu_fetches_the_keys_of_testing(self) -> None:
        done = self.source_line("forky", mirror.url())
        self.assert_succeeded(done)
        self.assertIn(f"[signed-by={NEWER_KEYRING}]", done.stdout)
        keys = (self.folder / "local/keyrings/rdma-uet-debian.gpg").read_bytes()
        self.assertIn(b"Debian Archive Automatic Signing Key (13/trixie)", keys)

    def test_keys_that_nothing_vouches_for_are_refused(self) -> None:
        self.keep_keys("bullseye-stable")
        done = self.source_line("forky", mirror.url())
        self.assertIn("Downloading the keys of trixie failed", done.stderr)
        self.assertRegex(done.stderr, "NO_PUBKEY|Missing key")
        self.assertEqual(list((self.folder / "local").iterdir()), [])

    def test_other_hosts_are_told_what_to_use(self) -> None:
        for name, system in OTHERS.items():
            for command in "demo", "test":
                done = self.on(f'{system}PRETTY_NAME="{name}"\n', CHECKOUT / "scripts" / command)
                self.assert_refused(done, f"on {name}, use {ADVICE}")

    def test_other_architectures_are_told_what_to_use(self) -> None:
        self.assert_refused(
            run("setarch", "i686", CHECKOUT / "scripts/test"), f"i686: use {ADVICE}"
        )

    def test_archive_names_the_programs_that_it_cannot_install(self) -> None:
        self.enterContext(mock.patch.object(host, "INSTALLED", True))
        fedora = {"ID": "fedora"}
        self.enterContext(mock.patch.object(platform, "freedesktop_os_release", lambda: fedora))
        host.require("apt")
        with self.assertRaisesRegex(Error, "^the host lacks no-such-tool: install that"):
            host.require("apt", "no-such-tool")


class AppArmor(CommandTest):
    """Scripts stand for the tools. A namespace can be made only under a loaded profile."""

    def setUp(self) -> None:
        super().setUp()
        self.loads = self.folder / "loads"
        self.restriction = self.folder / "apparmor_restrict_unprivileged_userns"
        self.restriction.write_text("1\n")
        for name in "bwrap", "unshare":
            self.fake(name, '[ "$PROFILED" ] || { echo "uid map: Permission denied" >&2; exit 1; }')
        self.fake("apparmor_parser", f'/bin/cat "$3" >>{self.loads}')
        self.fake(
            "aa-exec",
            f'/bin/grep -q "^profile ${{1#*=}} " {self.loads} && shift 2 && PROFILED=1 exec "$@"',
        )
        for module, name, value in (
            (userns, "_RESTRICTION", self.restriction),
            (tools, "environment", lambda: {"PATH": str(self.folder)}),
            (tools, "say", str),
            (host, "require", lambda *_: None),
            (host, "as_root", lambda _: []),
        ):
            self.enterContext(mock.patch.object(module, name, value))
        self.bwrap = userns.bwrap.__wrapped__

    def fake(self, name: str, program: str) -> None:
        (self.folder / name).write_text(f"#!/bin/sh\n{program}\n")
        (self.folder / name).chmod(0o755)

    def test_profile_is_loaded_once(self) -> None:
        for _ in range(2):
            self.assertEqual(self.bwrap(), ("aa-exec", "--profile=rdma-uet-userns", "--", "bwrap"))
        self.assertEqual(self.loads.read_text().count("  userns,\n"), 1)

    def test_nothing_is_loaded_if_bubblewrap_works(self) -> None:
        self.fake("bwrap", "true")
        self.assertEqual(self.bwrap(), ("bwrap",))
        self.assertFalse(self.loads.exists())

    def test_a_profile_that_does_not_help_is_named(self) -> None:
        self.fake("aa-exec", 'shift 2; exec "$@"')
        with self.assertRaisesRegex(Error, f"set kernel.{self.restriction.name} to 0"):
            self.bwrap()

    def test_another_cause_is_named(self) -> None:
        self.restriction.unlink()
        with self.assertRaisesRegex(Error, r"allow user namespaces.*\(uid map: Permission denied"):
            self.bwrap()
        self.assertFalse(self.loads.exists())
