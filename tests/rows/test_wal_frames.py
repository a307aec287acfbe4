"""What counts as committed in a WAL is what SQLite itself would merge."""

import shutil
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness.state.checkpoints import backlog_of, count_unmerged, wal_size
from harness.state.images import Images


def left_by_a_killed_writer(folder, page_size=4096):
    """Two commits of one frame each, to two tables, in the WAL alone."""
    with closing(sqlite3.connect(folder / "live", isolation_level=None)) as connection:
        connection.executescript(
            f"PRAGMA page_size={page_size}; PRAGMA synchronous=OFF; CREATE TABLE a (x); CREATE TABLE b (x);"
            "PRAGMA journal_mode=WAL; INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)"
        )
        for part in ("", "-wal", "-shm"):
            shutil.copy(folder / f"live{part}", folder / f"db{part}")
    return folder / "db"


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset, 0 if offset >= 0 else 2)
        file.write(data)


def waiting_and_left(database):
    backlog = backlog_of(database)
    with closing(sqlite3.connect(database)) as connection:
        assert connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
    return len(backlog.pages), count_unmerged(database, backlog)


@pytest.mark.parametrize("page_size", [512, 4096, 65536])
@pytest.mark.parametrize(
    ("offset", "data", "waiting"),
    [(0, b"", 2), (-9, b"torn page", 1), (0, b"junk", 0), (8, bytes(4), 0), (24, b"checksum", 0)],
)
def test_a_checkpoint_merges_every_page_that_is_said_to_wait(tmp_path, page_size, offset, data, waiting):
    database = left_by_a_killed_writer(tmp_path, page_size)
    overwrite(f"{database}-wal", offset, data)
    assert waiting_and_left(database) == (waiting, 0)


@pytest.mark.parametrize(("reader_comes", "left"), [("before", 1), ("after", 0)])
def test_a_later_commit_excuses_a_page_only_if_the_checkpoint_got_past_the_backlog(tmp_path, reader_comes, left):
    database = left_by_a_killed_writer(tmp_path)
    # The connections are another process's, or reading the files here would drop their locks.
    serving = (
        "import sqlite3, sys; own = [sqlite3.connect(sys.argv[1], isolation_level=None) for _ in 'wr']\n"
        "for line in sys.stdin: print(own[line[0] == 'r'].execute(line[2:]).fetchall(), flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", serving, database], **pipes) as server:

        def run(*lines):
            for line in lines:
                print(line, file=server.stdin, flush=True)
                assert server.stdout.readline()

        read, write = ("r BEGIN", "r SELECT * FROM a"), "w INSERT INTO a VALUES (3)"
        run(*([*read, write] if reader_comes == "before" else [write, *read]))
        backlog = backlog_of(database)
        run(write, "w PRAGMA wal_checkpoint(PASSIVE)")
        assert (len(backlog.pages), count_unmerged(database, backlog)) == (2, left)


def test_a_wal_from_a_big_endian_machine_is_read(tmp_path):
    database = left_by_a_killed_writer(tmp_path)
    wal, sums = bytearray(Path(f"{database}-wal").read_bytes()), [0, 0]
    wal[3] = 0x83
    frames = [(wal[at : at + 8] + wal[at + 24 : at + 4120], at + 16) for at in (32, 4152)]
    for data, place in [(wal[:24], 24), *frames]:
        for index, (word,) in enumerate(struct.iter_unpack(">I", data)):
            sums[index % 2] = (sum(sums) + word) % 2**32
        struct.pack_into(">II", wal, place, *sums)
    Path(f"{database}-wal").write_bytes(wal)
    assert waiting_and_left(database) == (2, 0)


def test_a_commit_that_never_reached_a_live_index_does_not_wait(tmp_path):
    """Its writer died, or its sync failed. While anyone is connected, SQLite goes by the index."""
    database = left_by_a_killed_writer(tmp_path)
    wal = Path(f"{database}-wal")
    whole = wal.read_bytes()
    wal.write_bytes(whole[: -24 - 4096])
    code = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); print(c.execute('SELECT * FROM a').fetchall()); "
    command = [sys.executable, "-uc", code + "sys.stdin.read()", database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"[(1,)]\n"
        wal.write_bytes(whole)
        assert waiting_and_left(database) == (1, 0)


def test_an_index_that_nobody_holds_is_not_believed(tmp_path):
    database = left_by_a_killed_writer(tmp_path)
    for copy in (0, 48):
        overwrite(f"{database}-shm", copy + 16, struct.pack("I", 1))
    assert waiting_and_left(database) == (2, 0)


def test_the_wal_of_a_linked_database_is_beside_the_real_file(tmp_path):
    (link := tmp_path / "link").symlink_to(left_by_a_killed_writer(tmp_path))
    assert Images(tmp_path, {}).take(link).value("SELECT x FROM b") == 2
    assert wal_size(link) == 32 + 2 * (24 + 4096)
    assert waiting_and_left(link) == (2, 0)
