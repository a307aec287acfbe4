"""Changes that a call's path does not show, and state that is not a file's bytes. None may slip into a pass."""

import os
import struct
import subprocess

import pytest

from harness.state.tree import read_extended_attributes, scan
from harness.sweep import sweep
from harness.sweep.disk.folder import StateFolder
from harness.sweep.disk.recording import STORE, Resize, Write
from harness.sweep.disk.replay import tree_at
from harness.sweep.kernel.messages import TreeCodec
from tests.sweep.recordings import make_home, python, record, shell

MAPPING = """
from ctypes import *
libc = CDLL(None); libc.mmap.restype = c_void_p
def mapped(name, protection): return c_void_p(libc.mmap(None, 4, protection, 1, os.open(name, os.O_RDWR), c_long(0)))
outside = os.environ["TMPDIR"] + "/b"; open(outside, "w").write("old\\n")
{}
memset(memory, 0, 4); open("new", "w").write("new\\n"); os.rename("new", "a")
"""
OPEN_IN_ROOT = """
import ctypes, struct
how = struct.pack("QQQ", os.O_WRONLY | os.O_TRUNC, 0, 0x10)
os.write(ctypes.CDLL(None).syscall(437, os.open(".", os.O_PATH), {!r}, how, len(how)), b"new")
"""


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path, {"a": "old\n", "d/e": ""})


@pytest.fixture
def tagged(home):
    try:
        os.setxattr(home / "a", "user.tag", b"kept")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    os.setxattr(home / "d", "user.tag", b"folder")
    (home / "a").chmod(0o444)
    return home


@pytest.mark.parametrize(
    "mapping",
    [
        "memory = mapped('a', 1); libc.mprotect(memory, 4, 3)",
        "memory = mapped(outside, 3); os.rename(outside, 'a')",
        "memory = mapped(outside, 0); os.rename(outside, 'a'); libc.mprotect(memory, 4, 3)",
    ],
)
def test_a_store_is_recorded_however_its_mapping_came_to_change_the_home(home, mapping):
    recording = record(home, python(MAPPING.format(mapping)))
    stores = [(step.path, step.data) for step in recording.steps if isinstance(step, Write) and step.call == STORE]
    assert (stores, recording.unaccounted) == ([("a", bytes(4))], [])


@pytest.mark.parametrize("path", [b"../a", b"/a", b"d/absolute", b"d/up/a"])
def test_a_path_is_resolved_within_the_root_that_openat2_gives(home, path):
    (home / "d/absolute").symlink_to("/a")
    (home / "d/up").symlink_to("../../..")
    recording = record(home, python(OPEN_IN_ROOT.format(path)))
    assert [(type(step), step.path) for step in recording.steps[:-1]] == [(Resize, "a"), (Write, "a")]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may call chroot")
def test_a_change_of_root_leaves_the_recording_in_doubt(home):
    recording = record(home, python("os.chroot('.'); os.write(os.open('../a', os.O_WRONLY | os.O_TRUNC), b'new')"))
    assert "called chroot" in recording.unaccounted[0]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the program is for x86")
def test_a_32_bit_child_makes_the_verdict_unknown(home, tmp_path):
    start, code = 0x10000, bytes.fromhex("b801000000 31db cd80")  # The program only calls exit(0).
    header = struct.pack(
        "<4sBBB9xHHIIIIIHHHHHH", b"\x7fELF", 1, 1, 1, 2, 3, 1, start + 84, 52, 0, 0, 52, 32, 1, 0, 0, 0
    )
    program = tmp_path / "old-program"
    program.write_bytes(header + struct.pack("<8I", 1, 0, start, start, 93, 93, 5, 4096) + code)
    program.chmod(0o755)
    try:
        subprocess.run([program], check=True)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    (case,) = sweep(home, shell(f"'{program}' || true; echo new > t; mv t a"), faults=["kill"]).cases
    assert case.verdict == "unknown"
    assert "old-program makes 32-bit system calls" in case.reasons[0]


def test_the_copy_and_every_state_have_the_extended_attributes(tagged, tmp_path):
    look = "assert (os.getxattr('a', 'user.tag'), os.getxattr('d', 'user.tag')) == (b'kept', b'folder')"
    (tmp_path / "check.py").write_text(f"import os\n{look}\nos.removexattr('d', 'user.tag')")
    check = f"'{python('')[0]}' -I -S '{tmp_path}/check.py'"
    (case,) = sweep(tagged, python(f"{look}\nopen('b', 'w').write('new')"), faults=["kill"], check=check).cases
    assert (case.verdict, case.states) == ("pass", 3)


def test_a_kill_can_fall_between_two_changes_of_an_extended_attribute(tagged, tmp_path):
    (tmp_path / "check.py").write_text("import os; os.getxattr('d', 'user.tag')")
    command = python("os.removexattr('d', 'user.tag'); os.setxattr('d', 'user.tag', b'new'); open('b', 'w')")
    (case,) = sweep(tagged, command, faults=["kill"], check=f"'{command[0]}' -I -S '{tmp_path}/check.py'").cases
    assert case.verdict == "fail"


def test_a_folder_shows_each_trees_own_extended_attributes(tagged, tmp_path):
    recording = record(tagged, python("os.setxattr('d', 'user.more', b'1'); os.setxattr('d/e', 'user.more', b'2')"))
    folder = StateFolder(tmp_path / "shown")
    for tree in (tree_at(recording), tree_at(recording, 0)):
        folder.materialize(TreeCodec().decode(TreeCodec().encode(tree)))
        shown = {path: node.extended_attributes for path, node in scan(folder.folder).items()}
        assert shown == {path: node.extended_attributes for path, node in tree.items()}
    assert read_extended_attributes(f"{folder.folder}/d") == (("user.tag", b"folder"),)
