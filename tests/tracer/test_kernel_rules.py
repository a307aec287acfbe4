"""Corners of ptrace(2), proc(5) and execve(2) that ordinary programs reach now and then."""

import os
import signal

import pytest

from harness.backends.linux import procfs
from harness.backends.linux.isolation import isolated
from harness.backends.linux.tracer import Tracer
from tests.tracer.tracing import Recorder, python, start, trace

# Opening the pipe waits for the test, and makes no stop.
EXEC = """
import os, threading
def replace(): open("ready", "w"); open("go").read(); os.execvp("sleep", ["sleep", "600"])
def wait(): threading.Event().wait()
{}
"""
FIRST_THREAD_LEAVES = """
import ctypes, fcntl, mmap, threading
file = open("held", "a+b"); file.write(b"x"); file.flush(); fcntl.lockf(file, fcntl.LOCK_EX)
view = mmap.mmap(file.fileno(), 1)
threading.Thread(target=threading.Event().wait).start()
ctypes.CDLL(None).pthread_exit(None)
"""


def let_exec_begin(tracer, folder, threads):
    os.mkfifo(folder / "go")
    process = start(tracer, folder, python(EXEC.format(threads)))
    assert tracer.run_until(lambda: (folder / "ready").exists() and tracer.at_rest(), 60)
    (folder / "go").write_text("")
    return process


def spin_until(condition):
    while not condition():
        os.sched_yield()


@pytest.mark.parametrize(
    "threads",
    [
        "threading.Thread(target=wait).start(); replace()",
        "threading.Thread(target=wait).start(); threading.Thread(target=replace).start(); wait()",
    ],
)
def test_a_freeze_ends_while_an_exec_waits_for_the_other_threads_to_be_reaped(tmp_path, threads):
    def run():
        with Tracer() as tracer:
            process = let_exec_begin(tracer, tmp_path, threads)
            spin_until(lambda: any(procfs.state(tid) == "Z" for tid in tracer.free_threads() if tid != process.pid))
            tracer.freeze()
            assert tracer.run_until(lambda: tracer.alone and tracer.at_rest(), 60)
            return procfs.status_field(process.pid, "Name")

    assert isolated(run, seconds=20) == "sleep"


def test_a_kill_between_a_threads_exec_and_its_report_leaves_no_thread_behind(tmp_path):
    def run():
        with Tracer() as tracer:
            process = let_exec_begin(tracer, tmp_path, "threading.Thread(target=replace).start(); wait()")
            spin_until(lambda: procfs.state(process.pid) == "t")
            tracer.signal(process, "kill")
            assert tracer.run_until(lambda: process.status is not None, 60)
            return tracer.living()

    assert isolated(run, seconds=20) == []


def test_a_queued_stop_of_a_thread_that_an_exec_destroyed_is_dropped(tmp_path):
    def run():
        os.mkfifo(tmp_path / "go")
        recorder = Recorder(tmp_path, "mkdir")
        with Tracer([recorder]) as tracer:
            threads = "threading.Thread(target=replace).start(); open('first').read(); os.mkdir('never')"
            os.mkfifo(tmp_path / "first")
            process = start(tracer, tmp_path, python(EXEC.format(threads)))
            assert tracer.run_until(lambda: (tmp_path / "ready").exists() and tracer.at_rest(), 60)
            (tmp_path / "first").write_text("")
            spin_until(lambda: procfs.state(process.pid) == "t")
            tracer._queue_ready_events()
            (tmp_path / "go").write_text("")
            spin_until(lambda: procfs.status_field(process.pid, "Name") == "sleep" and procfs.state(process.pid) == "t")
            tracer._queue_ready_events()
            assert tracer.run_until(lambda: tracer.alone and tracer.at_rest(), 10)
            return recorder.seen

    assert isolated(run, seconds=20) == []


def without_first_thread(folder, look):
    def run():
        with Tracer() as tracer:
            process = start(tracer, folder, python(FIRST_THREAD_LEAVES))
            assert tracer.run_until(lambda: procfs.state(process.pid) == "Z", 60)
            return look(tracer, process.pid)

    return isolated(run)


def test_a_process_whose_first_thread_has_left_comes_to_rest(tmp_path):
    assert without_first_thread(tmp_path, lambda tracer, _: tracer.run_until(lambda: tracer.at_rest(), 10))


def test_a_process_whose_first_thread_has_left_still_holds_its_files(tmp_path):
    held = str(tmp_path / "held")

    def look(_, pid):
        descriptor = min(number for number, path in procfs.descriptors(pid) if path == held)
        return procfs.locks(pid, descriptor), procfs.position_and_flags(pid, descriptor)[0], procfs.mapped_files(pid)

    locks, position, mapped = without_first_thread(tmp_path, look)
    assert (locks, position, held in mapped) == (["WRITE"], 1, True)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1])
def test_a_signal_that_the_harness_ignores_still_reaches_a_target(tmp_path, number):
    """`nohup` and a shell's `&` ignore signals, and that lasts through every exec."""

    def run():
        signal.signal(number, signal.SIG_IGN)
        with Tracer() as tracer:
            process = start(tracer, tmp_path, ["sh", "-c", f"ulimit -c 0; kill -{number:d} $$"])
            tracer.run_until(lambda: process.status is not None, 60)
        return process.status

    assert isolated(run) == -number


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the numbers are x86-64's")
@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        ("stat", "5, folder, buffer"),
        ("list", "78, folder, buffer, 999"),
        ("attributes", "463, -100, b'd', 0, b'user.a', buffer, 16"),
        ("attributes", "466, -100, b'd', 0, b'user.a'"),
    ],
)
def test_rarer_spellings_of_a_call_are_seen(tmp_path, op, arguments):
    (tmp_path / "d").mkdir()
    code = "from ctypes import *; import os; folder, buffer = os.open('d', 0), create_string_buffer(999)"
    traced = trace(tmp_path, python(f"{code}; CDLL(None).syscall({arguments})"), Recorder(tmp_path, op))
    assert traced.watchers[0].seen.count((op, "d")) == 1
