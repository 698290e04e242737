# SPDX-License-Identifier: GPL-2.0-or-later
"""Where set-up finds Debian's packages, on hosts that are mocked. Nothing is fetched."""

import os
import platform
import unittest
from pathlib import Path
from unittest import mock

from rdma_uet.build import host, tools
from rdma_uet.build.mirror import url
from rdma_uet.program import Error

UBUNTU = {"ID": "ubuntu", "ID_LIKE": "debian", "VERSION_CODENAME": "noble"}
DEBIAN = {"ID": "debian", "VERSION_CODENAME": "bookworm"}
UBUNTU_SOURCES = "http://ubuntu.invalid/ noble main\nhttp://browser.invalid/ stable main\n"
DEBIAN_SOURCES = "http://other.invalid/ bookworm contrib\nhttp://debian.invalid/ bookworm main\n"


def mirror(system: dict[str, str], sources: str, named: str = "") -> str:
    run = tools.output
    with (
        mock.patch.dict(os.environ, RDMA_UET_MIRROR=named),
        mock.patch.object(platform, "freedesktop_os_release", return_value=system),
        mock.patch.object(tools, "output", lambda x: sources if "indextargets" in x else run(x)),
    ):
        return url()


class Mirror(unittest.TestCase):
    def assert_default(self, found: str) -> None:
        self.assertRegex(found, r"^https?://\S+$")
        self.assertIn(f"'{found}'", Path("/usr/bin/mmdebstrap").read_text())

    def setUp(self) -> None:
        host.require("mmdebstrap")

    def test_debian_uses_its_own(self) -> None:
        self.assertEqual(mirror(DEBIAN, DEBIAN_SOURCES), "http://debian.invalid/")

    def test_ubuntu_uses_the_default(self) -> None:
        self.assert_default(mirror(UBUNTU, UBUNTU_SOURCES))

    def test_debian_without_sources_uses_the_default(self) -> None:
        self.assert_default(mirror(DEBIAN, ""))

    def test_variable_wins(self) -> None:
        for system in UBUNTU, DEBIAN:
            found = mirror(system, DEBIAN_SOURCES, " http://named.invalid/debian\r\n")
            self.assertEqual(found, "http://named.invalid/debian")

    def test_variable_must_be_one_url(self) -> None:
        for named in "named.invalid/debian", "http://a.invalid/ sid main\ndeb http://b.invalid/":
            with self.assertRaisesRegex(Error, "RDMA_UET_MIRROR must be one URL"):
                mirror(DEBIAN, DEBIAN_SOURCES, named)
