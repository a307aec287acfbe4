import os
import signal

import pytest

from harness.backends.events import Watcher
from harness.sweep.disk.persistence import Ext4, Posix
from harness.sweep.disk.recording import Sync, Write
from harness.sweep.disk.replay import tree_after_failed_syncs
from tests.sweep.recordings import make_home, python, record

FILES = {"a": "alpha\n" * 100, "b": "beta\n" * 100}
SYNCED, APPEND, NO_APPEND = 0x2, 0x10, 0x20
# Portable builds of Python cannot give a write its own flags.
DEFINE_WRITE = (
    "from ctypes import CDLL, c_char_p, c_long\n"
    "def write(f, data, offset, flags):\n"
    "    CDLL(None).pwritev2(f, (c_char_p * 2)(data, len(data)), 1, c_long(offset), flags)\n"
)


def writes(recording):
    return [(step.offset, step.data) for step in recording.steps if isinstance(step, Write)]


class InterruptsOnce(Watcher):
    ops, done = frozenset({"copy"}), False

    def __init__(self, tracer):
        self.tracer = tracer

    def before(self, call):
        if not self.done:
            self.done = True
            os.kill(call.process.pid, signal.SIGCHLD)  # Even an ignored signal interrupts a traced call.


def test_an_interrupted_copy_is_recorded_once(tmp_path):
    program = python("os.sendfile(os.open('b', os.O_WRONLY), os.open('a', os.O_RDONLY), 0, 5)")
    recording = record(make_home(tmp_path, FILES), program, watchers=lambda tracer: [InterruptsOnce(tracer)])
    assert writes(recording) == [(0, b"alpha")]


def test_a_write_can_opt_out_of_appending(tmp_path):
    program = python(f"{DEFINE_WRITE}write(os.open('b', os.O_WRONLY | os.O_APPEND), b'x', 2, {NO_APPEND})")
    home = make_home(tmp_path, FILES)
    recording = record(home, program)
    if (home / "b").read_text() == FILES["b"]:
        pytest.skip("RWF_NOAPPEND needs Linux 6.9")
    assert (writes(recording), recording.unaccounted) == ([(2, b"x")], [])


@pytest.mark.parametrize(("flags", "at_risk"), [(SYNCED, []), (APPEND, [(0, b"oldnew")])])
def test_a_writes_own_flags_count_for_a_file_that_is_moved_in(tmp_path, flags, at_risk):
    program = python(
        f"{DEFINE_WRITE}name = os.environ['TMPDIR'] + '/c'; f = os.open(name, os.O_WRONLY | os.O_CREAT)\n"
        f"os.write(f, b'old'); os.fsync(f); write(f, b'new', 0, {flags}); os.rename(name, 'c')"
    )
    recording = record(make_home(tmp_path, FILES), program)
    safe = bytes(recording.nodes[max(recording.nodes)].content)
    assert (safe, writes(recording)) == (b"old" if at_risk else b"new", at_risk)


def one_synced_write(tmp_path):
    program = python(
        "plain, synced = os.open('big', os.O_WRONLY), os.open('big', os.O_WRONLY | os.O_DSYNC)\n"
        "os.pwrite(plain, b'far', 0); os.pwrite(plain, b'near', 8192); os.pwrite(synced, b'safe', 8200)"
    )
    return record(make_home(tmp_path, {"big": "." * 9000}), program)


@pytest.mark.parametrize(("model", "at_risk"), [(Posix, [b"far", b"near"]), (Ext4, [b"far"])])
def test_a_synced_write_does_not_save_overwrites_elsewhere_in_its_file(tmp_path, model, at_risk):
    recording = one_synced_write(tmp_path)
    assert [recording.steps[index].data for index in model(recording).at_risk(len(recording.steps))] == at_risk


def test_a_failed_sync_loses_what_a_synced_write_did_not_cover(tmp_path):
    recording = one_synced_write(tmp_path)
    recording.steps.append(Sync(recording.steps[0].node, "big", failed=True))
    assert bytes(tree_after_failed_syncs(recording)["big"].content).replace(b".", b"") == b"nearsafe"
