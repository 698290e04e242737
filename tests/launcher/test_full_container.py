# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands run in containers: one of Debian 12, and others that hold a single program."""

import re
import tarfile
from pathlib import Path

import images
from commands import FABRIC, UNPRIVILEGED, CommandTest, lines_of, run
from images import Image, hard_link, member, symlink, tar
from rdma_uet.build import cache, container, debian, host, rootfs, tools
from rdma_uet.package import prefix

TIMEOUT = 1800
RPING = ("fabric-pair", "rping -s -V -C 3", "rping -c -V -C 3 -a node0")
# CAP_NET_RAW, permitted and effective, and with it a byte that is not UTF-8.
CAPABILITY = b"\x01\0\0\x02\x80\x20" + bytes(14)
TEXT = "a  b $(id) `id` 'c' \"d\" \\ é"


def debian_12() -> bytes:
    """A root file system with rping and Open MPI, and no iproute2 or Python."""
    packages = "rdmacm-utils,ibverbs-providers,libcap2-bin,netpipe-openmpi"

    def make(folder: Path) -> None:
        host.require(*host.BOOTSTRAP)
        (archive := folder / "root.tar").touch()
        command = [*host.as_root("install Debian 12"), "mmdebstrap", "--variant=essential"]
        command += [f"--include={packages}", debian.OLDSTABLE, archive]
        source = debian.source_line(suite=debian.OLDSTABLE)
        tools.step("Installing Debian 12 for a container", [*command, source])

    return (cache.result("test-container", packages, make) / "root.tar").read_bytes()


def busybox() -> bytes:
    return tar(
        member("bb/busybox", (rootfs.rootfs().path / "usr/bin/busybox").read_bytes(), mode=0o755)
    )


class ContainerTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.archive = self.folder / "an image, 'mine'.tar"
        self.share = self.folder / "share"
        self.share.mkdir()

    def fabric(self, *arguments: str):
        options = ("--timeout=300", f"--container={self.archive}")
        return run(FABRIC, "run", *options, *arguments, timeout=TIMEOUT)

    def output(self, *arguments: str, rank: int = 0) -> list[str]:
        done = self.fabric(*arguments)
        self.assert_succeeded(done)
        return lines_of(rank, done.stdout)


class Debian(ContainerTest):
    def setUp(self) -> None:
        super().setUp()
        xattr = {"SCHILY.xattr.security.capability": CAPABILITY.decode(errors="surrogateescape")}
        top = tar(member("capable", mode=0o755, pax_headers=xattr))
        self.archive.write_bytes(images.old_docker(Image([debian_12(), top])))

    def test_rping_on_rdma_uet(self) -> None:
        self.assert_succeeded(self.fabric("--nic=rdma-uet", "--", *RPING))

    def test_rping_on_connectx3(self) -> None:
        self.assert_succeeded(self.fabric("--nic=connectx3", "--", *RPING))

    def test_helpers_and_mpi(self) -> None:
        program = r"""
            . /etc/os-release; echo "$VERSION_CODENAME $PWD $(ulimit -l)"
            command -v ip rdma python3 || getcap /capable
            echo "from $HOSTNAME" >"note$FABRIC_RANK"; fabric-barrier; cat "note$((!FABRIC_RANK))"
            ping() { rping -V -C 3 "$@"; }; export -f ping
            fabric-as-user fabric-pair 'ping -s' 'ping -c -a node0' >/dev/null
            fabric-link-up
            fabric-counters | grep -c 'state ACTIVE'
            uet-job -- uet_pingpong >/dev/null
            fabric-as-user fabric-mpirun sh -c 'echo "$(id -un) $FABRIC_RANK"' | sort
            fabric-mpirun NPopenmpi -i -n 2 -l 65536 -u 65536 -p 0 -o /dev/null >/dev/null
        """
        found = self.output(f"--share={self.share}", "--", "bash", "-eo", "pipefail", "-c", program)
        expected = ["bookworm /mnt/share unlimited", "/capable cap_setuid,cap_net_raw=ep"]
        self.assertEqual(found, [*expected, "from node1", "1", "user 0", "user 1"])
        self.assertEqual((self.share / "note0").read_text(), "from node0\n")


class Providers(ContainerTest):
    """Images with only ibv_devinfo and its libraries."""

    def write(self, release: str) -> None:
        system = rootfs.rootfs(release)
        listing = tools.output([*system.enter({}), "ldd", "/usr/bin/ibv_devinfo"])
        members = [symlink("lib", "usr/lib")]
        for path in ("/usr/bin/ibv_devinfo", *re.findall(r"/\S+", listing)):
            real = tools.output([*system.enter({}), "realpath", path]).strip()
            members.append(member(real, (system.path / real[1:]).read_bytes(), mode=0o755))
            if Path(path).name != Path(real).name or path.startswith("/lib64"):
                members.append(symlink(path, real))
        self.archive.write_bytes(images.new_docker(Image([tar(*members)])))

    def test_debian_testing(self) -> None:
        self.write(debian.TESTING)
        self.assertIn("PORT_ACTIVE", "".join(self.output("--nodes=1", "--", "ibv_devinfo")))

    def test_installed_product(self) -> None:
        fabric = (prefix.files() / "bin/rdma-uet-fabric", "run", f"--container={self.archive}")
        environment = (*UNPRIVILEGED, "env", f"RDMA_UET_CACHE={self.folder / 'cache'}")
        command = (*environment, *fabric, "--nodes=1", "--timeout=300", "--", "ibv_devinfo")
        self.write(debian.SUITE)
        done = run(*command, timeout=TIMEOUT)
        self.assert_succeeded(done)
        self.assertIn("PORT_ACTIVE", done.stdout)
        self.write(debian.OLDSTABLE)
        self.assert_refused(run(*command), "this installation has our provider only for 56")


class Skopeo(ContainerTest):
    def test_archives_that_skopeo_writes(self) -> None:
        host.require("skopeo")
        layers = [tar(member("lower")), tar(member("upper"))]
        (self.folder / "source").write_bytes(images.old_docker(Image(layers, environment=["A=b"])))
        for kind, compression in ("docker", "gzip"), ("oci", "gzip"), ("oci", "zstd"):
            name = f"{kind}-{compression}"
            command = (
                "skopeo",
                "--insecure-policy",
                "copy",
                f"--dest-compress-format={compression}",
            )
            places = ("docker-archive:source", f"{kind}-archive:{name}:mine")
            self.assert_succeeded(run(*command, *places, cwd=self.folder))
            image = container.unpack(self.folder / name)
            self.assertEqual((image.layers, image.environment), (["1", "0"], ["A=b"]))


class Bare(ContainerTest):
    """No shell, no C library, no /etc and no /tmp."""

    def write(self, *layers: bytes, **settings) -> None:
        self.archive.write_bytes(
            images.oci(Image([busybox(), *layers], **settings), compress=images.zstd)
        )

    def test_files_and_variables(self) -> None:
        lower = tar(
            member("t/", mode=0o1777),
            member("t/owned/", uid=7, gid=8, mode=0o2750),
            member("t/setuid", b"x", uid=100000, gid=5, mode=0o4711, mtime=1234567890),
            *(member(f"t/{x}") for x in ("gone", "tree/a", "opaque/a", "again/a", "opaque/d/a")),
            symlink("etc/hosts", "/nowhere"),
            symlink("run", "/var/run"),
            member("var/run/"),
            member("t/pipe", type=tarfile.FIFOTYPE),
        )
        upper = (
            "owned/a",
            ".wh.gone",
            ".wh.tree",
            "opaque/d/b",
            "opaque/.wh..wh..opq",
            "new/.wh.a",
        )
        upper += ("again/b", ".wh.again", "é" * 100)
        self.write(
            lower,
            tar(*(member(f"t/{x}") for x in upper), hard_link("t/link", "t/setuid")),
            environment=["PATH=/bb", f"odd={TEXT}", "UID=5", "FABRIC_RANK=9"],
            working_folder=f"/{TEXT}",
        )
        program = r"""
            pwd; echo "$1"; env | grep -e ^odd -e ^UID -e ^FABRIC_RANK -e ^PATH | sort
            cd /t; find . ! -type d | sort | xargs; ls new
            stat -c '%n %u:%g %a' . owned /tmp; stat -c '%u:%g %a %h %Y' link
            grep -c node0 /etc/hosts >/dev/null
            fabric-as-user busybox id -un
            fabric-pair 'exec busybox nc -l -p 5000' 'echo "$odd" | busybox nc node0 5000'
        """
        self.assertEqual(
            self.output("--", "busybox", "sh", "-ec", program, "-", TEXT),
            [
                *(f"/{TEXT}", TEXT, "FABRIC_RANK=0", "PATH=/bb:/usr/local/bin", "UID=5"),
                f"odd={TEXT}",
                f"./again/b ./link ./opaque/d/b ./owned/a ./pipe ./setuid ./{'é' * 100}",
                *(". 0:0 1777", "owned 7:8 2750", "/tmp 0:0 1777", "100000:5 4711 2 1234567890"),
                *("user", TEXT),
            ],
        )

    def test_shell(self) -> None:
        crlf = member("a=b/crlf", b"#!/bb/busybox sh\r\n", mode=0o755)
        self.write(
            tar(crlf, symlink("a=b/echo", "/bb/busybox"), member("mark", b"inside\n")),
            environment=["a.b=c"],
        )
        command = ("env", f"XDG_RUNTIME_DIR={self.folder}", FABRIC)
        options = ("--nodes=1", "--nic=connectx3", f"--container={self.archive}")
        self.assert_succeeded(run(*command, "up", *options, timeout=TIMEOUT))
        self.addCleanup(run, *command, "down")

        def shell(*words: str, typed: str = ""):
            return run(*command, "shell", "0", "--", *words, input=typed)

        self.assertEqual(shell(typed='echo "$(</mark)"').stdout, "inside\n")
        self.assertIn("a.b=c", shell("fabric-as-user", "/bb/busybox", "env").stdout.split())
        self.assertEqual(shell("/a=b/echo", TEXT).stdout, f"{TEXT}\n")
        self.assert_refused(shell("ibv_devinfo"), "the container has no command 'ibv_devinfo'")
        self.assert_refused(shell("/a=b/crlf"), "CRLF")
