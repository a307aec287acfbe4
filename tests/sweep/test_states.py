import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from harness.disks import DISKS, FILE_SYSTEMS
from harness.sweep.disk.folder import StateFolder
from harness.sweep.disk.persistence import MODELS, Posix
from harness.sweep.disk.replay import tree_at
from harness.sweep.disk.states import CrashStates
from tests.sweep.recordings import make_home, on_disk, plain, python, record, shell

OLD, NEW = b"old", b"n" * 5000
WRITE = "f = os.open({!r}, os.O_WRONLY | os.O_CREAT | os.O_TRUNC{}); os.write(f, b'n' * 5000)\n"
SYNC_FILE, RENAME, SYNC_FOLDER = "os.fsync(f)\n", "os.rename('t', 'f')\n", "os.fsync(os.open('.', os.O_RDONLY))\n"
TEMPORARY = WRITE.format("t", "")
OUTSIDE = WRITE.format("../tmp/t", "")


def contents(states, path="f"):
    return {bytes(state.tree[path].content) if path in state.tree else None for state in states}


ALL, REAL = " ".join(DISKS), " ".join(FILE_SYSTEMS)


@pytest.mark.parametrize(
    ("code", "atomic_on", "durable_on"),
    [
        (WRITE.format("f", ""), "", ""),
        (WRITE.format("f", "") + SYNC_FILE, "", ALL),
        (WRITE.format("f", " | os.O_DSYNC"), "", ALL),
        (TEMPORARY + RENAME, "kill", ""),
        (TEMPORARY + SYNC_FILE + RENAME, f"kill {ALL}", ""),
        (WRITE.format("t", " | os.O_SYNC") + RENAME, f"kill {ALL}", ""),
        (TEMPORARY + RENAME + SYNC_FOLDER, "kill", ""),
        (TEMPORARY + RENAME + SYNC_FILE, "kill", REAL),
        (TEMPORARY + SYNC_FILE + RENAME + "os.fdatasync(f)", f"kill {ALL}", "btrfs"),
        (TEMPORARY + RENAME + "os.sync()", "kill", ALL),
        (TEMPORARY + SYNC_FILE + RENAME + SYNC_FOLDER, f"kill {ALL}", ALL),
        (OUTSIDE + "os.rename('../tmp/t', 'f')", "kill", ""),
        (OUTSIDE + SYNC_FILE + "os.rename('../tmp/t', 'f')\n" + SYNC_FOLDER, f"kill {ALL}", ALL),
    ],
)
def test_the_ways_to_save_a_file(tmp_path, code, atomic_on, durable_on):
    recording = record(make_home(tmp_path, {"f": "old"}), python(code))
    assert (contents(CrashStates(recording, "kill")) == {OLD, NEW}) == ("kill" in atomic_on)
    for disk in DISKS:
        states = list(CrashStates(recording, "power", disk=disk))
        assert (contents(states) == {OLD, NEW}) == (disk in atomic_on)
        assert (contents(state for state in states if state.marks) == {NEW}) == (disk in durable_on)


@pytest.mark.parametrize(("disk", "left"), [("ext4", bytes(5000)), ("xfs", b""), ("btrfs", b"")], ids=FILE_SYSTEMS)
def test_a_careless_save_is_lost_on_each_file_system_in_its_own_way(tmp_path, disk, left):
    recording = record(make_home(tmp_path, {"f": "old"}), python(TEMPORARY + RENAME + SYNC_FOLDER))
    states = CrashStates(recording, "power", disk=disk)
    assert contents(states) & {b"", bytes(5000)} == {left}
    worst = next(state for state in states if contents([state]) == {left})
    assert worst.file_systems == (("ext4",) if disk == "ext4" else ("xfs", "btrfs"))
    assert states.reach(worst, lambda state: not contents([state]) <= {OLD, NEW}) == FILE_SYSTEMS
    assert states.reach(worst, lambda state: contents([state]) == {left}) == worst.file_systems


@pytest.mark.parametrize("disk", DISKS)
@pytest.mark.parametrize(
    ("journal", "synchronous", "durable"),
    [("delete", "full", False), ("delete", "extra", True), ("wal", "normal", False), ("wal", "full", True)],
)
def test_sqlites_four_known_answers(tmp_path, disk, journal, synchronous, durable):
    home = make_home(tmp_path, {})
    with closing(sqlite3.connect(home / "db")) as database:
        database.executescript(f"pragma journal_mode={journal}; create table t(x)")
    script = f"pragma synchronous={synchronous}; insert into t values (1)"
    recording = record(
        home, python(f"import sqlite3; d = sqlite3.connect('db'); d.executescript({script!r}); os._exit(0)")
    )
    stage, rows_after_exit = StateFolder(tmp_path / "state"), set()
    for state in CrashStates(recording, "power", disk=disk):
        stage.materialize(state.tree)
        with closing(sqlite3.connect(tmp_path / "state/db")) as database:
            database.execute("pragma synchronous=off")
            assert database.execute("pragma integrity_check").fetchall() == [("ok",)], state.explanation
            if state.marks:
                rows_after_exit.add(database.execute("select count(*) from t").fetchone()[0])
    assert rows_after_exit == ({1} if durable else {0, 1})


def test_an_append_may_leave_zeros_anywhere_but_garbage_only_under_posix(tmp_path):
    code = "f = os.open('f', os.O_WRONLY | os.O_APPEND); os.write(f, b'a' * 5000); os.write(f, b'b')"
    recording = record(make_home(tmp_path, {"f": "old"}), python(code))
    whole = OLD + b"a" * 5000 + b"b"
    for disk in FILE_SYSTEMS:
        found = contents(CrashStates(recording, "power", disk=disk))
        assert {whole[:size] for size in (3, 4096, 5003, 5004)} | {whole[:-1] + b"\0"} <= found
        assert all(byte in (0, whole[at]) for each in found for at, byte in enumerate(each))
        assert (OLD + bytes(5000) in found) == (disk == "ext4")
    others = contents(state for state in CrashStates(recording, "power", disk="posix") if not state.file_systems)
    assert OLD + bytes(5000) + b"b" in others
    assert any(b"\xde\xad" in each for each in others)


def test_overwritten_blocks_land_in_any_order_on_ext4_but_each_block_in_its_own(tmp_path):
    code = "f = os.open('f', os.O_WRONLY); os.pwrite(f, b'a', 0); os.pwrite(f, b'b', 1); os.pwrite(f, b'c', 4096)"
    states = CrashStates(record(make_home(tmp_path, {"f": "." * 8192}), python(code)), "power")
    assert {each[:2] + each[4096:4097] for each in contents(states)} == {b"...", b"a..", b"ab.", b"..c", b"a.c", b"abc"}


@pytest.mark.parametrize(("disk", "reordered"), [(disk, disk == "posix") for disk in DISKS])
def test_names_land_in_order_on_a_real_file_system(tmp_path, disk, reordered):
    states = CrashStates(record(make_home(tmp_path, {}), shell("mkdir one; mkdir two")), "power", disk=disk)
    assert any("two" in state.tree and "one" not in state.tree for state in states) == reordered


def test_on_ext4_a_rename_to_a_new_name_does_not_wait_for_the_data(tmp_path):
    recording = record(make_home(tmp_path, {}), python(TEMPORARY + RENAME))
    assert b"" in contents(CrashStates(recording, "power"))


def test_a_sample_is_fixed_by_its_seed_and_does_not_drown_a_rare_file(tmp_path):
    recording = record(
        make_home(tmp_path, {"f": "old"}), shell("for n in $(seq 300); do echo $n >> log; done; echo > f")
    )
    first, again, other = (CrashStates(recording, "power", limit=60, seed=seed) for seed in (1, 1, 2))
    assert first.tried == 60 < first.candidates
    assert list(first) == list(again) != list(other)
    assert b"" in contents(first)


def test_ignored_files_make_no_new_states_unless_they_take_a_watched_name(tmp_path):
    home = make_home(tmp_path, {"f": "old"})
    recording = record(home, shell("echo 1 > log; echo 2 >> log; printf new > t; mv t f"), ignore=lambda p: p != "f")
    assert [state.position for state in CrashStates(recording, "kill")] == [0, 4, 5, 6, 7]
    assert b"" in contents(CrashStates(recording, "power", disk="posix"))


RANDOM_WORK = """
import contextlib, random
random.seed({seed})
for _ in range(14):
    name, other = random.sample("abc", 2)
    with contextlib.suppress(FileNotFoundError):
        action = random.choice(["write", "write", "append", "truncate", "rename", "unlink", "sync", "sync folder"])
        if action in ("rename", "unlink"):
            os.rename(name, other) if action == "rename" else os.unlink(name)
            continue
        f = os.open(".", 0) if action == "sync folder" else os.open(name, os.O_WRONLY | os.O_CREAT)
        offset = os.fstat(f).st_size if action == "append" else random.randrange(9000)
        if action in ("write", "append"): os.pwrite(f, random.randbytes(random.randrange(1, 6000)), offset)
        else: os.ftruncate(f, offset) if action == "truncate" else os.fsync(f)
os.sync()
"""


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(n, marks=pytest.mark.nightly) for n in range(4, 12))])
def test_what_holds_for_any_run(tmp_path, seed):
    recording = record(make_home(tmp_path, {"a": "a" * 5000}), python(RANDOM_WORK.format(seed=seed)))
    kill, posix = (list(CrashStates(recording, crash, disk="posix", limit=10**6)) for crash in ("kill", "power"))
    weakest = Posix(recording)
    for disk in FILE_SYSTEMS:
        real, model = list(CrashStates(recording, "power", disk=disk, limit=10**6)), MODELS[disk](recording)
        assert {state.digest for state in kill} <= {state.digest for state in real} <= {each.digest for each in posix}
        assert all(model.allows(state.lost, state.position) for state in real)
    assert [plain(state.tree) for state in posix if state.marks] == [on_disk(tmp_path / "home")]
    for state in posix:
        # What POSIX calls safe is safe everywhere.
        assert set(state.lost) <= set(weakest.at_risk(state.position))
        if not any(state.lost.values()):
            kept = [step for index, step in enumerate(recording.steps[: state.position]) if index not in state.lost]
            assert plain(state.tree) == plain(tree_at(replace(recording, steps=kept)))
