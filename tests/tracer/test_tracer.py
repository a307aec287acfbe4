import errno
import itertools
import os
import signal

import psutil
import pytest

from harness.backends.events import Answer, Hold, Watcher
from harness.backends.linux import isolation
from harness.backends.linux.decode import AT_CWD, resolve
from harness.backends.linux.isolation import isolated
from harness.backends.linux.tracer import Tracer
from harness.errors import CannotJudge
from tests.tracer.tracing import Recorder, python, start, trace


def test_paths_are_resolved_through_folders_links_and_descriptors(tmp_path):
    code = """
import os
os.mkdir("real"); os.symlink("real", "alias"); os.chdir("alias")
file = os.dup(os.open("a", os.O_CREAT | os.O_WRONLY))
folder = os.open("..", os.O_RDONLY)
os.rename("a", "b", dst_dir_fd=folder)
os.writev(file, [b"x", b"y"]); os.fsync(file)
os.unlink("alias", dir_fd=folder); os.rmdir("real", dir_fd=folder)
"""
    recorder = Recorder(tmp_path, "mkdir", "symlink", "rename", "write", "sync", "unlink", "rmdir")
    assert trace(tmp_path, python(code), recorder).watchers[0].seen == [
        ("mkdir", "real"),
        ("symlink", "alias", "real"),
        ("rename", "real/a", "b"),
        ("write", "b"),
        ("sync", "b"),
        ("unlink", "alias"),
        ("rmdir", "real"),
    ]


@pytest.mark.parametrize("follow", [True, False])
def test_a_path_resolves_as_realpath_does_whatever_part_is_missing(tmp_path, follow):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    for name, text in {"link": "folder", "dangling": "absent/deeper", "loop": "loop", "folder/link": "/absent"}.items():
        (tmp_path / name).symlink_to(text)
    names = ["folder", "file", "link", "dangling", "loop", "absent", "..", ".", ""]
    for parts in itertools.product(names, repeat=3):
        text = "/".join([str(tmp_path), *parts])
        parent, name = os.path.split(text.rstrip("/"))
        kept = not follow and name not in (".", "..")
        expected = os.path.join(os.path.realpath(parent), name) if kept else os.path.realpath(text)
        assert resolve(os.getpid(), AT_CWD, text, follow=follow) == expected, parts


def test_sparing_an_owner_takes_nothing_from_other_calls_owners_or_watchers(tmp_path):
    def run(is_shared):
        spared, other = Recorder(tmp_path, "mkdir", "rmdir"), Recorder(tmp_path, *["mkdir"] * is_shared)
        with Tracer([spared, other]) as tracer:
            tracer.spare("writer", spared, {"mkdir"})
            for owner in ("writer", "target"):
                start(tracer, tmp_path, ["sh", "-c", f"mkdir {owner} && rmdir {owner}"], owner)
                assert tracer.run_until(lambda: not tracer.living(), 60)
        return spared.seen, other.seen

    assert isolated(lambda: run(False))[0] == [("rmdir", "writer"), ("mkdir", "target"), ("rmdir", "target")]
    assert isolated(lambda: run(True))[1] == [("mkdir", "writer"), ("mkdir", "target")]


def test_children_threads_and_an_exec_from_a_thread_are_followed(tmp_path):
    code = """
import os, subprocess, threading
subprocess.run("mkdir child | (mkdir piped)", shell=True)
thread = threading.Thread(target=os.mkdir, args=["thread"]); thread.start(); thread.join()
threading.Thread(target=os.execvp, args=["mkdir", ["mkdir", "replaced"]]).start()
threading.Event().wait()
"""
    traced = trace(tmp_path, python(code), Recorder(tmp_path, "mkdir"))
    assert traced.status == 0
    assert {path for _, path in traced.watchers[0].seen} == {"child", "piped", "thread", "replaced"}


class FullDisk(Watcher):
    ops = frozenset({"write"})

    def before(self, call):
        return Answer(-errno.ENOSPC) if call.path.endswith("-wal") else None


def test_an_answer_reaches_sqlites_own_code(tmp_path):
    code = "import sqlite3; sqlite3.connect('db').executescript('pragma journal_mode=wal; create table t(x)')"
    assert "database or disk is full" in trace(tmp_path, python(code), FullDisk()).output


class Data(Watcher):
    ops, data = frozenset({"write"}), b""

    def wants_result(self, call):
        return True

    def after(self, call):
        self.data += call.written()


def test_written_data_is_read_from_every_kind_of_write(tmp_path):
    code = "import os; os.write(1, b'a' * 9000); os.writev(1, [b'b', b'cd']); os.pwritev(1, [b'e'], 0)"
    assert trace(tmp_path, python(code), Data()).watchers[0].data == b"a" * 9000 + b"bcde"


class HoldRename(Watcher):
    ops, held = frozenset({"rename"}), None

    def before(self, call):
        self.held = call
        return Hold()


@pytest.mark.parametrize(("fate", "left", "status"), [("release", "b", 0), ("kill", "a", -signal.SIGKILL)])
def test_a_held_call_happens_only_if_it_is_released(tmp_path, fate, left, status):
    (tmp_path / "a").touch()

    def run():
        watcher = HoldRename()
        with Tracer([watcher]) as tracer:
            process = start(tracer, tmp_path, ["mv", "a", "b"])
            tracer.run_until(lambda: watcher.held, 60)
            assert (tmp_path / "a").exists()
            tracer.release(watcher.held) if fate == "release" else tracer.signal(process, "kill")
            tracer.run_until(lambda: process.status is not None, 60)
        return process.status

    assert isolated(run) == status
    assert [path.name for path in tmp_path.glob("?")] == [left]


def test_a_frozen_process_makes_no_untraced_call_either(tmp_path):
    def run():
        with Tracer() as tracer:
            start(tracer, tmp_path, ["sh", "-c", "while :; do echo x; /bin/echo y; done"])
            output, sizes = tmp_path / "target.out", [(0, 0)]
            for _ in range(30):
                tracer.run_until(lambda: output.stat().st_size > sizes[-1][1], 60)
                tracer.freeze()
                sizes.append((output.stat().st_size, max(output.stat().st_size for _ in range(300))))
        return sizes

    sizes = isolated(run)
    assert all(first == last for first, last in sizes)
    assert len(set(sizes)) == 31


def test_a_stop_signal_stops_and_a_continue_signal_continues(tmp_path):
    def run():
        with Tracer() as tracer:
            process = start(tracer, tmp_path, ["sh", "-c", "kill -STOP $$; exit 7"])
            assert tracer.run_until(lambda: process.stopped, 60)
            tracer.signal(process, "resume")
            tracer.run_until(lambda: process.status is not None, 60)
        return process.status

    assert isolated(run) == 7


@pytest.mark.parametrize("namespaces", [True, False])
def test_no_process_survives_the_death_of_its_tracer(tmp_path, monkeypatch, namespaces):
    if not namespaces:
        monkeypatch.setattr(isolation, "namespaces", lambda: (0, "off"))

    def run():
        with Tracer() as tracer:
            start(tracer, tmp_path, ["sh", "-c", "setsid tail -f target.out & touch up; wait"])
            tracer.run_until((tmp_path / "up").exists, 60)
            os._exit(1)

    with pytest.raises(CannotJudge, match="the tracer died"):
        isolated(run)
    assert not [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(tmp_path)]


def test_a_missing_program_exits_127_and_says_so(tmp_path):
    traced = trace(tmp_path, ["no-such-program"])
    assert (traced.status, traced.output) == (127, "no-such-program: No such file or directory\n")
