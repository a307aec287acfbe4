import errno
import itertools
import os
import pickle
import signal
from random import Random

import pytest

from harness.backends.events import Answer, Hold, Watcher
from harness.state.content import EMPTY, ContentDraft, content_of, load
from harness.state.tree import Node, scan
from harness.sweep.disk.folder import StateFolder
from harness.sweep.disk.recording import Write
from harness.sweep.disk.replay import tree_after_failed_syncs, tree_at
from harness.sweep.disk.states import CrashStates
from tests.sweep.recordings import make_home, on_disk, plain, python, record, shell

FILES = {"a": "alpha\n" * 2000, "b": "beta\n", "d/c": "gamma\n"}
COMMITS = """
import sqlite3
db = sqlite3.connect("db", isolation_level=None)
db.executescript("pragma journal_mode=wal; create table t(x)")
for n in range(8): db.execute("insert into t values (?)", ["x" * 900 * n])
db.close()
"""
PROGRAMS = {
    "tools": shell("cp a e; sed -i s/alpha/omega/ a; cat b d/c | tee -a e > f; mv d g; rm b; ln -s g/c h; mkfifo p"),
    "hard links": shell("ln a d/twin; echo more >> d/twin; rm a; ln b $TMPDIR/b; echo outside >> $TMPDIR/b"),
    "moved in": shell("mkdir -p $TMPDIR/x/y; cp a $TMPDIR/x/y/z; mv $TMPDIR/x .; echo more >> x/y/z"),
    "moved out and back": shell("mv d $TMPDIR; echo new > $TMPDIR/d/new; rm $TMPDIR/d/c; mv $TMPDIR/d e"),
    "reused inodes": shell("rm a b; echo 1 > $TMPDIR/x; echo 2 > y; mv $TMPDIR/x .; rm -r d; mkdir e; echo 3 > e/c"),
    "holes": shell("truncate -s 50G big; echo end >> big; fallocate -l 20000 b; fallocate -p -o 100 -l 9000 a"),
    "racing appends": shell("for n in 1 2 3 4; do (for m in $(seq 40); do echo $n $m >> b; done) & done; wait"),
    "shared position": shell("(for n in 1 2 3; do (for m in $(seq 40); do echo $n $m; done) & done; wait) > b"),
    "git": shell("git init -q; git add .; git -c user.name=n -c user.email=e commit -qm m; git gc -q"),
    "sqlite": python(COMMITS),
    "unnamed file": python(
        "f = os.open('.', os.O_TMPFILE | os.O_WRONLY); os.write(f, b'one')\n"
        "os.link(f'/proc/self/fd/{f}', 'new', src_dir_fd=f); os.write(f, b'two')"
    ),
    "exchange": python("import ctypes; assert not ctypes.CDLL(None).renameat2(-100, b'a', -100, b'd', 2)"),
    "copies": python(
        "a, b = os.open('a', os.O_RDONLY), os.open('b', os.O_WRONLY); r, w = os.pipe()\n"
        "os.sendfile(b, a, 3, 5000); os.write(w, b'pipe'); os.splice(r, b, 4)\n"
        "from ctypes import *; assert CDLL(None).copy_file_range(a, None, b, byref(c_long(9000)), c_long(70), 0) == 70"
    ),
    "splice that waits": python(
        "import threading; r, w = os.pipe(); b = os.open('b', os.O_WRONLY)\n"
        "t = threading.Thread(target=os.splice, args=(r, b, 4)); t.start()\n"
        "for _ in range(50): open('a', 'a').write('x')\n"
        "os.write(w, b'pipe'); t.join()"
    ),
    "vectors": python(
        "f = os.open('b', os.O_WRONLY | os.O_APPEND); os.pwrite(f, b'1', 0); os.pwrite(f, b'2', 0)\n"
        "os.writev(f, [b'3', b'4']); a = os.open('a', os.O_WRONLY); os.pwritev(a, [b'5', b'6'], 3)\n"
        "if hasattr(os, 'RWF_APPEND'): os.pwritev(a, [b'7'], 0, os.RWF_APPEND)"
    ),
    "refused writes": python(
        "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_IGN); f = os.open('b', os.O_WRONLY)\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)); os.pwrite(f, b'1', 0); os.pwrite(f, b'2' * 20, 3)\n"
        "try: os.pwrite(f, b'3', 30)\nexcept OSError: pass"
    ),
    "threads": python(
        "import threading\n"
        "def work(n):\n"
        "    for m in range(20): open(f't{n}', 'w').write(str(m)); os.rename(f't{n}', 'b')\n"
        "for n in range(4): threading.Thread(target=work, args=[n]).start()"
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_whole_recording_rebuilds_the_real_final_state(tmp_path, name):
    home = make_home(tmp_path, FILES)
    before = on_disk(home)
    recording = pickle.loads(pickle.dumps(record(home, PROGRAMS[name])))
    assert recording.unaccounted == []
    assert plain(tree_at(recording, 0)) == before
    StateFolder(tmp_path / "rebuilt").materialize(tree_at(recording))
    assert on_disk(tmp_path / "rebuilt") == on_disk(home) != before
    if name != "holes":
        for path in home.rglob("*"):
            assert (
                not path.is_file() or path.read_bytes() == (tmp_path / "rebuilt" / path.relative_to(home)).read_bytes()
            )


class Killer(Watcher):
    ops = frozenset({"write", "rename", "sync", "unlink"})

    def __init__(self, tracer, calls, decision):
        self.tracer, self.calls, self.decision = tracer, calls, decision

    def before(self, call):
        self.calls -= 1
        if self.calls == 0:
            self.tracer.signal(call.process, "kill")
            return self.decision
        return None


@pytest.mark.parametrize("decision", [Hold(), None])
@pytest.mark.parametrize("calls", [1, 9, 20, 33, 41])
def test_a_killed_run_leaves_what_its_recording_predicts(tmp_path, calls, decision):
    home = make_home(tmp_path, {})
    recording = record(home, python(COMMITS), watchers=lambda t: [Killer(t, calls, decision)], status=-signal.SIGKILL)
    assert recording.unaccounted == []
    assert plain(tree_at(recording)) == on_disk(home)


def test_each_real_kill_leaves_one_of_the_states_derived_from_a_clean_run(tmp_path):
    program = python("for n in 'xyz': f = open('t', 'w'); f.write(n * 9); f.close(); os.rename('t', n); os.unlink(n)")
    derived = [plain(state.tree) for state in CrashStates(record(make_home(tmp_path, FILES), program), "kill")]
    for calls in range(1, 10):
        (tmp_path / str(calls)).mkdir()
        home = make_home(tmp_path / str(calls), FILES)
        record(home, program, watchers=lambda t, calls=calls: [Killer(t, calls, Hold())], status=-signal.SIGKILL)
        assert on_disk(home) in derived


MAPPING = "import mmap; f = open('b', 'r+b'); m = mmap.mmap(f.fileno(), 0, {}); "


def test_stores_through_a_mapping_are_recorded_before_the_next_call(tmp_path):
    program = MAPPING.format("") + "m[1] = 65; os.unlink('a'); m[3] = 66"
    recording = record(make_home(tmp_path, FILES), python(program))
    assert [getattr(step, "data", None) for step in recording.steps] == [b"A", None, b"B", None]
    assert not recording.unaccounted


def test_a_change_that_no_traced_call_made_is_unaccounted(tmp_path):
    class Meddler(Watcher):
        def exited(self, process):
            (home / "b").write_text("changed")

    home = make_home(tmp_path, FILES)
    assert "what became of b" in record(home, ["true"], watchers=lambda _: [Meddler()]).unaccounted[0]


def test_the_wal_index_is_left_out(tmp_path):
    recording = record(make_home(tmp_path, {}), python(COMMITS))
    assert {step.path for step in recording.steps if isinstance(step, Write)} == {"db", "db-journal", "db-wal"}
    assert not any("db-shm" in state.tree for state in CrashStates(recording, "kill"))


class FirstSyncFails(Watcher):
    ops, failed = frozenset({"sync"}), False

    def before(self, call):
        failed, self.failed = self.failed, True
        return None if failed else Answer(-errno.EIO)


@pytest.mark.parametrize(("then", "left"), [("", b"beta\n"), ("os.pwrite(f, b'new', 4)", b"betanew")])
def test_a_failed_sync_loses_its_data_unless_it_is_written_again(tmp_path, then, left):
    code = f"f = os.open('b', os.O_WRONLY); os.pwrite(f, b'new', 4)\ntry: os.fsync(f)\nexcept OSError: {then or 'pass'}"
    recording = record(
        make_home(tmp_path, FILES), python(f"{code}\nos.fsync(f)"), watchers=lambda _: [FirstSyncFails()]
    )
    assert bytes(tree_after_failed_syncs(recording)["b"].content) == left


def test_a_stage_keeps_modes_times_and_links_and_undoes_any_change(tmp_path):
    home = make_home(tmp_path, FILES)
    os.link(home / "a", home / "d/twin")
    os.symlink("../b", home / "d/link")
    os.utime(home / "b", ns=(5, 5))
    (home / "b").chmod(0o751)
    (home / "d").chmod(0o555)
    tree, stage, copy = scan(home), StateFolder(tmp_path / "copy"), tmp_path / "copy"
    for _ in range(2):
        stage.materialize(tree)
        assert scan(copy) == tree
        assert (copy / "a").samefile(copy / "d/twin")
        (copy / "a").write_text("changed")
        (copy / "b").unlink()
        (copy / "b/deep").mkdir(parents=True)
        assert plain(stage.read()) == on_disk(copy)
    stage.remove()
    assert not copy.exists()


@pytest.mark.parametrize("seed", range(20))
def test_a_draft_behaves_like_a_bytearray(seed):
    random, draft, model = Random(seed), ContentDraft(EMPTY), bytearray()
    for _ in range(30):
        offset = random.choice([0, 4096, 8192, random.randrange(15000)])
        if random.random() < 0.3:
            draft.resize(offset)
            model = model[:offset].ljust(offset, b"\0")
        else:
            data = random.choice([bytes, random.randbytes])(random.choice([1, 4096, random.randrange(1, 9000)]))
            draft.write(offset, data)
            model = model.ljust(offset, b"\0")
            model[offset : offset + len(data)] = data
        assert bytes(draft.freeze()) == model
        assert draft.freeze().read(offset // 2, 5000) == model[offset // 2 :][:5000]
        assert hash(draft.freeze()) == hash(content_of(bytes(model)))


@pytest.mark.parametrize("seed", range(3))
def test_a_content_on_disk_behaves_like_a_bytearray(tmp_path, seed):
    random, path, megabyte = Random(seed), tmp_path / "f", 1 << 20
    model = bytearray(random.randbytes(megabyte + 9000) + bytes(70_000) + b"end")
    content_of(bytes(model)).save(path)
    content = load(str(path))
    for _ in range(8):
        draft, earlier, old = ContentDraft(content), content, bytes(model)
        offset = random.choice([0, megabyte, 2 * megabyte]) + random.choice([0, 4096, random.randrange(20_000)])
        data = random.choice([bytes, random.randbytes])(random.choice([0, 5, 9000, 90_000]))
        draft.write(offset, data) if data else draft.resize(offset)
        model = model.ljust(offset, b"\0")
        model[offset : offset + len(data) if data else None] = data
        path.unlink()
        draft.freeze().save(path)
        content = load(str(path), like=random.choice([EMPTY, earlier]))
        assert path.read_bytes() == bytes(content) == model
        assert content == draft.freeze() == content_of(bytes(model))
        assert content.starts_with(earlier) == model.startswith(old)
        blocks = [[each[at : at + 4096].rstrip(b"\0") for at in range(0, 3 * megabyte, 4096)] for each in (old, model)]
        assert content.differing_blocks(earlier) == [n for n, block in enumerate(blocks[0]) if block != blocks[1][n]]


def test_swapped_blocks_make_another_content():
    blocks = [Random(seed).randbytes(4096) for seed in range(5)]
    assert len({content_of(b"".join(order)) for order in itertools.permutations(blocks)}) == 120


def test_a_large_file_is_patched_into_the_next_state(tmp_path):
    random, state_folder, path = Random(1), StateFolder(tmp_path / "shown"), tmp_path / "shown/f"
    data = bytearray(random.randbytes(2_200_000))
    for turn in range(8):
        data[random.randrange(len(data)) :] = data[: random.randrange(1_100_000, 1_200_000)] + bytes(turn % 2 * 9000)
        node = Node(1, "file", content_of(bytes(data)), 0o640, turn)
        twin = {"g": node} if turn in (3, 4) else {"g": node._replace(number=2)}
        state_folder.materialize({"": Node(0, "folder", EMPTY, 0o755, 0), "f": node, **twin})
        assert path.read_bytes() == path.with_name("g").read_bytes() == data
        assert (path.stat().st_mtime_ns, path.samefile(path.with_name("g"))) == (turn, turn in (3, 4))
        if turn % 3 == 0:
            with path.open("r+b") as file:
                file.seek(random.randrange(len(data) + 9000))
                file.write(b"a script was here")
