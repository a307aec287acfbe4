"""What a current SQLite writes is sound, and what only a later one could read is not called damaged."""

import subprocess
import sys
from contextlib import closing

import apsw
import pytest

from harness.errors import CannotJudge
from harness.rows import compare_rows, examine
from harness.rows.contents import ContentsReader
from harness.state.images import Image
from harness.sweep import sweep
from tests.sweep.recordings import make_home

NOTES = "create table notes(id integer primary key, v); insert into notes values (1, 'a'), (2, 'b');"
ORDERED_VIEW = "create view joined as select group_concat(v order by id) from notes"
SECURE_DELETE = (
    "create virtual table s using fts5(v); insert into s(s, rank) values ('secure-delete', 1);"
    "insert into s values ('a'), ('b'); delete from s where rowid = 1"
)
LATER_SYNTAX = f"{ORDERED_VIEW}; pragma writable_schema=on; update sqlite_master set sql = sql || ' qualify x y'"
LATER_SEARCH_FORMAT = f"begin; {SECURE_DELETE}; commit; update s_config set v = 6 where k = 'version'"
LATER_WRITER = {96: (3_999_000).to_bytes(4)}


def write(path, script, header=None):
    with closing(apsw.Connection(str(path))) as connection:
        connection.execute(f"pragma synchronous=off; {NOTES} {script}").fetchall()
    with path.open("r+b") as file:
        for offset, data in (header or {}).items():
            file.seek(offset)
            file.write(data)
    return path


@pytest.mark.parametrize("script", [ORDERED_VIEW, SECURE_DELETE])
def test_what_a_current_sqlite_writes_is_sound_and_its_rows_are_compared(tmp_path, script):
    before, after = write(tmp_path / "a", script), write(tmp_path / "b", f"delete from notes where id = 2; {script}")
    assert examine(before).state == "sound"
    assert ContentsReader().read(before).tables["notes"].rows == [(1, b"a"), (2, b"b")]
    assert [loss.missing_keys for loss in compare_rows(before, after)] == [("id=2",)]


@pytest.mark.parametrize(
    ("script", "header"),
    [
        (LATER_SYNTAX, LATER_WRITER),
        (LATER_SEARCH_FORMAT, {}),
        ("", LATER_WRITER | {47: b"\5"}),  # The format of the schema.
        ("", LATER_WRITER | {18: b"\3\3"}),  # The versions that may write and read it.
    ],
)
def test_a_file_that_is_too_new_cannot_be_judged(tmp_path, script, header):
    before, later = write(tmp_path / "a", SECURE_DELETE), write(tmp_path / "b", script, header)
    for read in (examine, ContentsReader().read, lambda path: Image(path).lacks(Image(before), ())):
        with pytest.raises(CannotJudge, match="too new"):
            read(later)


def test_a_later_writer_is_seen_while_its_header_is_only_in_the_wal(tmp_path):
    path = write(tmp_path / "db", "pragma journal_mode=wal")
    with closing(apsw.Connection(str(path))) as connection:
        connection.execute(LATER_SYNTAX).fetchall()
        log = bytearray((tmp_path / "db-wal").read_bytes())
        (tmp_path / "copy").write_bytes(path.read_bytes())
    sums = [int.from_bytes(log[at : at + 4]) for at in (24, 28)]
    for at in range(32, len(log), 24 + 4096):
        if int.from_bytes(log[at : at + 4]) == 1:
            log[at + 24 + 96 : at + 24 + 100] = LATER_WRITER[96]
        for index, word in enumerate(memoryview(log[at : at + 8] + log[at + 24 : at + 24 + 4096]).cast("I")):
            sums[index % 2] = (sum(sums) + word) % 2**32
        log[at + 16 : at + 24] = sums[0].to_bytes(4) + sums[1].to_bytes(4)
    (tmp_path / "copy-wal").write_bytes(log)
    with pytest.raises(CannotJudge, match="too new"):
        examine(tmp_path / "copy")


@pytest.mark.parametrize(
    ("script", "header"),
    [(LATER_SYNTAX, {}), (LATER_SYNTAX, {96: b"\xff" * 4}), ("", LATER_WRITER | {4096: b"\xff" * 8})],
)
def test_damage_is_still_damage_whoever_wrote_the_file(tmp_path, script, header):
    assert examine(write(tmp_path / "db", script, header)).state == "table-damaged"


@pytest.mark.parametrize(("script", "verdict"), [(ORDERED_VIEW, "pass"), (LATER_SEARCH_FORMAT, "unknown")])
def test_a_sweep_of_a_program_with_a_newer_sqlite(tmp_path, script, verdict):
    home = make_home(tmp_path, {})
    write(home / "db", "")
    code = "import apsw, sys; apsw.Connection('db').execute(sys.argv[1])"
    (case,) = sweep(home, [sys.executable, "-c", code, script], faults=["kill"]).cases
    assert case.verdict == verdict
    assert all("too new" in reason for reason in case.reasons)


def test_judging_does_not_need_the_systems_sqlite(tmp_path):
    before, after = write(tmp_path / "a", ""), write(tmp_path / "b", "delete from notes where id = 2")
    code = (
        "import sys; sys.modules['_sqlite3'] = None; from pathlib import Path; import harness.sweep;"
        "from harness.state.images import Image; before, after = (Image(Path(each)) for each in sys.argv[1:]);"
        "assert [loss.missing for loss in after.lacks(before, ())] == [1]"
    )
    subprocess.run([sys.executable, "-c", code, before, after], check=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16le"])
def test_text_is_read_as_utf8_bytes_whatever_the_encoding(tmp_path, encoding):
    with closing(apsw.Connection(str(tmp_path / "db"))) as connection:
        connection.execute(f"pragma encoding='{encoding}'; create table t(v); insert into t values ('é'), (x'ff'), (1)")
    assert ContentsReader().read(tmp_path / "db").tables["t"].rows == [("é".encode(),), (b"\xff",), (1,)]


def test_text_that_is_not_valid_is_read_and_is_no_damage(tmp_path):
    path = write(tmp_path / "db", "insert into notes values (3, cast(x'ff41' as text)), (4, 'd')")
    assert Image(path).column("select v from notes;") == ["a", "b", "\\xffA", "d"]
    assert ContentsReader().read(path).tables["notes"].rows[2] == (3, b"\xffA")
