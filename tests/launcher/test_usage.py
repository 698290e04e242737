# SPDX-License-Identifier: GPL-2.0-or-later
"""Bad input that is refused before anything is built or booted."""

import os

from commands import CommandTest, fabric, script
from rdma_uet.build import qemu


class Usage(CommandTest):
    def test_unknown_option(self) -> None:
        self.assert_refused(fabric("--nodez", "2", "--", "true"), "--nodez")

    def test_unknown_or_missing_subcommand(self) -> None:
        self.assert_refused(script("fabric", "walk"), "'walk'")
        self.assert_refused(script("fabric"), "no command")

    def test_link_values(self) -> None:
        """Only these need QEMU, which judges them."""
        qemu.binary()
        self.assert_refused(fabric("--link", "rate=200", "--", "true"), "--link: rate cannot be")
        late = ("--link", "rate=1Gbit,buffer=64K", "--fault", "900s link xoff=1M 0")
        self.assert_refused(fabric(*late, "--", "true"), "--fault: xoff (1M) cannot be more")

    def test_missing_command(self) -> None:
        self.assert_refused(fabric(), "after --")
        self.assert_refused(fabric("--"), "after --")

    def test_bad_values(self) -> None:
        for option, values in {
            "--nodes": ("0", "-1", "65", "two"),
            "--cards": ("0", "9"),
            "--ports": ("0", "3"),
            "--cpus": ("0", "1000"),
            "--cpu": ("", "help", ",+avx"),
            "--memory": ("16", "1000000000", "1G"),
            "--timeout": ("0", "-1", "nan", "inf", "soon"),
            "--nic": ("mlx5", "", "rxe,", "rxe,rxe,rxe"),
            "--accel": ("xen",),
            "--wire": ("tap",),
            "--socket-buffer": ("0",),
            "--share": ("",),
            "--mtu": ("1279", "9001"),
            "--vni": ("-1", "16777216"),
            "--ranks": ("0", "2", "1-0", "a", ""),
            "--listen": ("", "127.0.0.1:65535", "127.0.0.1:70000", "::1", "127.0.0.1:1-2"),
            "--meet": ("127.0.0.1",),
            "--peer": ("127.0.0.1", "127.0.0.1:9-8"),
            "--fault": ("", "kill 1", "1s", "1s melt", "1s kill 2", "1s loss 101%", "1s link"),
            "--link": ("", "rate", "ecn=on", "rate=1Gbit,", "rate=1Gbit,port=1"),
            "--plot": ("", "rates.png"),
            "--kernel": ("", "/", str(self.folder / "missing")),
            "--module": (str(self.folder / "missing.ko"), __file__),
            "--kernel-arg": ('a="b c',),
            "--image": ("/",),
            "--junit": ("", "/"),
            "--packages": ("", "fio,", "-o", "fio-", "Fio"),
        }.items():
            for value in values:
                with self.subTest(option=option, value=value):
                    self.assert_refused(fabric(f"{option}={value}", "--", "true"), option)

    def test_options_that_do_not_go_together(self) -> None:
        here = "--listen=127.0.0.1"
        for *options, cause in (
            ("--nodes=3", "--wire=dgram", "two nodes at most"),
            ("--nodes=3", "--wire=unix", "two nodes at most"),
            ("--nodes=3", "--qemu-arg=filter-buffer,netdev=wire0", "two nodes at most"),
            (here, "--wire=user", "cannot go with --listen"),
            (here, "--ranks=0", "needs --meet or --peer"),
            (here, "--peer=[::1]", "both"),
            ("--listen=0.0.0.0", "--meet=127.0.0.1", "can send to"),
        ):
            with self.subTest(options=options):
                self.assert_refused(fabric(*options, "--", "true"), cause)

    def test_no_fabric_is_up(self) -> None:
        environment = os.environ | {"XDG_RUNTIME_DIR": str(self.folder)}
        for command in (["status"], ["shell"], ["fault", "heal"]):
            self.assert_refused(script("fabric", *command, env=environment), "no fabric 'default'")
        self.assert_refused(script("fabric", "down", "--name=../a", env=environment), "--name")
        self.assert_succeeded(script("fabric", "down", env=environment))

    def test_bad_accelerator_in_environment(self) -> None:
        environment = os.environ | {"RDMA_UET_ACCEL": "xen"}
        self.assert_refused(script("fabric", "run", "--", "true", env=environment), "'xen'")

    def test_device_options_without_the_device(self) -> None:
        self.assert_refused(fabric("--nic=rxe", "--device-opts=a=1", "--", "true"), "--device-opts")

    def test_missing_share(self) -> None:
        missing = self.folder / "missing"
        self.assert_refused(fabric("--share", missing, "--", "true"), str(missing))

    def test_output_folder_is_a_file(self) -> None:
        file = self.folder / "file"
        file.touch()
        for option in ("--pcap", "--logs", "--artifacts"):
            self.assert_refused(fabric(option, file, "--", "true"), f"{option}: cannot create")

    def test_unusable_cache(self) -> None:
        file = self.folder / "file"
        file.touch()
        environment = os.environ | {"RDMA_UET_CACHE": str(file)}
        self.assert_refused(script("build", env=environment), str(file))

    def test_other_commands(self) -> None:
        self.assert_refused(script("build", "kernel"), "'kernel'")
        self.assert_refused(script("build", "--graft", self.folder), "not a QEMU source tree")
        self.assert_refused(script("test", "nothing"), "'nothing'")
        self.assert_refused(script("format", self.folder / "missing"), "does not exist")
        self.assert_refused(script("demo", "--nic=mlx5"), "'mlx5'")
        self.assert_refused(script("bench", "--rounds=0"), "--rounds")
        self.assert_refused(script("bench", "--only=colour"), "'colour'")
        self.assert_refused(script("bench", "--json", self.folder / "a/b"), "--json")

    def test_help(self) -> None:
        for done in (script("fabric", "--help"), fabric("--help")):
            self.assertEqual(done.returncode, 0)
            self.assertIn("--share DIR", done.stdout)
