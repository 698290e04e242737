# SPDX-License-Identifier: GPL-2.0-or-later
"""Scripts saved with CRLF or a byte order mark. The guest's check runs on the host too."""

from commands import CommandTest, fabric, run
from rdma_uet.program import CHECKOUT

CHECK = CHECKOUT / "scripts/guest/libexec/fabric-check-script"
SCRIPT = "#!/bin/sh\nset -e\ntrue\n"
FILES = {
    "good.sh": SCRIPT.encode(),
    "crlf.sh": SCRIPT.replace("\n", "\r\n").encode(),
    "bom.sh": SCRIPT.encode("utf-8-sig"),
    "wide.sh": SCRIPT.encode("utf-16"),
    "mixed.sh": f"{SCRIPT}true\r\n".encode(),
    "plain": b"true\r\n",
    "crlf.py": b"#!/usr/bin/env python3\r\n",
    "bom.py": "#!/usr/bin/python3\n".encode("utf-8-sig"),
    "crlf.pl": b"#!/usr/bin/perl -w\r\n",
    "outer.sh": f"{SCRIPT}./outer.sh; . ./crlf.sh\n".encode(),
    "data.csv": "a,b\r\n".encode("utf-8-sig"),
}


class Scripts(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        for name, data in FILES.items():
            (self.folder / name).write_bytes(data)
            (self.folder / name).chmod(0o755)

    def test_what_is_named(self) -> None:
        for *words, cause in (
            ("before", "./crlf.sh", "./crlf.sh has CRLF"),
            ("before", "./crlf.py", "./crlf.py has CRLF"),
            ("before", "./bom.sh", "./bom.sh starts with a byte order mark"),
            ("before", "./bom.py", "./bom.py starts with a byte order mark"),
            ("before", "./wide.sh", "./wide.sh is UTF-16"),
            ("before", "env", "A=b", "./bom.sh", "./bom.sh starts with"),
            ("before", "/bin/bash", "-ex", "plain", "plain has CRLF"),
            ("after", "fabric-pair", "./good.sh -s", "./crlf.sh -c", "./crlf.sh has CRLF"),
            ("after", "sh", "-c", "true;./bom.sh", "./bom.sh starts with"),
            ("after", "./outer.sh", "./crlf.sh has CRLF"),
            ("after", "./mixed.sh", "./mixed.sh has some CRLF"),
        ):
            done = run(CHECK, *words, cwd=self.folder)
            self.assertEqual((done.returncode, done.stderr), (1, ""), words)
            self.assertIn(cause, done.stdout)

    def test_what_works_is_left_alone(self) -> None:
        for words in (
            ("before", "./good.sh", "crlf.sh"),
            ("before", "./mixed.sh"),
            ("before", "./crlf.pl"),
            ("before", "python3", "crlf.py"),
            ("before", "bash", "-c", "true"),
            ("before", "/bin/true"),
            ("before", "env"),
            ("before", ""),
            ("after", "./good.sh", "./data.csv", "./missing", "/bin/true", "*", "$(a)/]", "./"),
        ):
            done = run(CHECK, *words, cwd=self.folder)
            self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "", ""), words)

    def test_last_line_of_the_run_names_the_cause(self) -> None:
        done = fabric("--nodes=1", "--timeout=60", f"--share={self.folder}", "--", "./crlf.sh")
        self.assertEqual(done.returncode, 126)
        self.assertIn("./crlf.sh has CRLF", done.stderr.splitlines()[-1])
