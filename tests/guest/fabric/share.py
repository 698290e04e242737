# SPDX-License-Identifier: GPL-2.0-or-later
"""Files in the shared folder behave as local ones do, and each node sees the other's changes."""

# fabric: --nodes 2

import fcntl
import mmap
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from scenario import barrier, check

RANK = int(os.environ["FABRIC_RANK"])
OWN = Path(f"own{RANK}")
PORT = 5000
ROUNDS = 20


def shared_map():
    with (OWN / "map").open("w+b") as file:
        file.truncate(8192)
        with mmap.mmap(file.fileno(), 8192) as mapped:
            mapped[4094:4098] = b"word"
            assert os.pread(file.fileno(), 4, 4094) == b"word"
            os.pwrite(file.fileno(), b"back", 0)
            assert mapped[:4] == b"back"
    barrier()
    assert Path(f"own{1 - RANK}/map").read_bytes()[4094:4098] == b"word"


def write_ahead_log():
    with closing(sqlite3.connect(OWN / "db")) as one, closing(sqlite3.connect(OWN / "db")) as two:
        assert one.execute("pragma journal_mode=wal").fetchone() == ("wal",)
        one.executescript("create table t(a); insert into t values (1), (2);")
        assert two.execute("select sum(a) from t").fetchone() == (3,)


def unlinked_file():
    with tempfile.TemporaryFile(dir=OWN) as file:
        file.write(b"gone but open")
        file.truncate(4)
        os.fchmod(file.fileno(), 0o640)
        status = os.fstat(file.fileno())
        assert (status.st_size, status.st_nlink, status.st_mode & 0o777) == (4, 0, 0o640)
        assert os.pread(file.fileno(), 10, 0) == b"gone"


def special_files():
    os.mkfifo(OWN / "fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(OWN / "socket"))
    (OWN / "link").symlink_to("../..")
    assert (OWN / "link").resolve() == Path("/mnt")
    # tar makes such files, and changes their owner.
    os.close(os.open(OWN / "no-rights", os.O_WRONLY | os.O_CREAT, 0))
    os.chown(OWN / "no-rights", 1234, 1234)


def locks_within_a_node():
    with (OWN / "lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert subprocess.run(["flock", "-n", OWN / "lock", "true"], check=False).returncode == 1


def programs_are_not_confused():
    """Each program is read into pages that have just held the other's code."""
    for name in "true", "false":
        shutil.copy(f"/usr/bin/{name}", OWN)
    for _ in range(ROUNDS):
        for status, name in enumerate(("true", "false")):
            assert subprocess.run([OWN / name], check=False).returncode == status


def connect():
    if RANK == 0:
        with socket.create_server(("", PORT)) as listener:
            barrier()
            return listener.accept()[0]
    barrier()
    return socket.create_connection(("node0", PORT))


def open_sees_the_last_write():
    """The nodes take turns without fabric-barrier, each with the file's old size in its cache."""
    file = Path("grows")
    with connect() as peer:
        for turn in range(1, ROUNDS):
            if turn % 2 == RANK:
                file.write_bytes(b"x" * turn)
                file.stat()
                peer.send(b"!")
            else:
                assert peer.recv(1)
                assert file.read_bytes() == b"x" * turn


def barrier_shows_every_change():
    replaced, removed, extended = map(Path, ("replaced", "removed", "extended"))
    if RANK == 0:
        for file in replaced, removed, extended:
            file.write_text("old")
    barrier()
    with extended.open("rb", 0) as held:
        before = held.read(), replaced.stat().st_size, removed.exists()
        barrier()
        if RANK == 0:
            Path("draft").write_text("newer")
            Path("draft").replace(replaced)
            removed.unlink()
            extended.write_text("old and new")
        subprocess.run(["fabric-as-user", "fabric-barrier"], check=True)
        after = held.read(), replaced.stat().st_size, removed.exists()
    assert (before, after) == ((b"old", 3, True), (b" and new", 5, False)), (before, after)


def appends_are_all_kept():
    with Path("log").open("ab", 0) as log:
        barrier()
        for number in range(ROUNDS):
            log.write(b"%d %d\n" % (RANK, number))
    barrier()
    expected = [f"{rank} {number}" for rank in (0, 1) for number in range(ROUNDS)]
    assert sorted(Path("log").read_text().splitlines()) == sorted(expected)


OWN.mkdir()
for case in (
    shared_map,
    write_ahead_log,
    unlinked_file,
    special_files,
    locks_within_a_node,
    programs_are_not_confused,
    open_sees_the_last_write,
    barrier_shows_every_change,
    appends_are_all_kept,
):
    check(case.__name__.replace("_", "-"), case)
