"""What is not judged is said to be, and a cure is one that works."""

import os
import platform
import shlex
import tempfile

import pytest

from harness.sweep import sweep
from harness.sweep.printing import lines_of
from tests.sweep.recordings import causes, make_home, python, shell

FILES = {"f": "old\n" * 3000, "store": "\0\1old" * 3000, "app.pid": "17\n", "LOG": "12:00:00 old\n", "MSG": "old\n"}
SAVE = "echo new > t; sync t; mv t f; sync ."
MAP = "import mmap; m = mmap.mmap(os.open('f', os.O_RDWR), 0); "


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path, FILES)


@pytest.mark.parametrize(
    "command",
    [
        python("f = os.open('store', os.O_WRONLY); os.pwrite(f, b'new', 2); os.pwrite(f, b'new', 9002)"),
        shell(r"printf '\0a' >> store; printf '\0b' >> store"),
        shell(r"printf '\0copy' > wal; : > store; printf '\0new' >> store; rm wal"),
    ],
)
def test_a_format_that_we_cannot_read_is_unknown(home, command):
    (case,) = sweep(home, command, faults=["kill"]).cases
    assert case.verdict == "unknown"
    assert "--view" in case.reasons[0]


def test_a_file_of_any_format_can_be_lost_or_replaced_whole(home):
    assert causes(home, shell(r"printf '\0new' > store"), "kill") == {"rewritten-in-place:store"}
    assert causes(home, shell(r"printf '\0new' > t; mv t store"), "kill") == set()


@pytest.mark.nightly
def test_a_hole_in_a_file_of_any_format_is_unfinished_work(home):
    code = (
        "f = os.open('t', os.O_WRONLY | os.O_CREAT); os.write(f, b'\\0one'); os.write(f, b'2'); os.rename('t', 'store')"
    )
    assert "short-write-ignored:store" in causes(home, python(code), "errno")


def test_a_file_holds_no_data_if_it_is_seen_to_hold_a_process_id_and_never_for_its_name(home):
    (case,) = sweep(home, shell(f"echo $$ > MSG; {SAVE}"), faults=["kill"]).cases
    assert case.verdict == "pass"
    assert "locks, process ids and scratch (MSG)" in case.notes[-1]
    for name in ("app.pid", "LOG"):
        assert causes(home, shell(f"echo 12:00:01 > {name}; {SAVE}"), "kill") == {f"rewritten-in-place:{name}"}


def test_a_file_that_only_passes_data_on_raises_no_alarm(home):
    assert "--ignore it" in causes(home, shell("echo new > MSG; cat MSG > t; mv t f"), "kill").pop()


def test_every_pass_ends_with_what_it_covered(home):
    lines = list(lines_of(sweep(home, shell(SAVE), faults=["kill", "power"], ignore=["MSG"])))
    assert [line.split()[0] for line in lines] == ["PASS", "the", "covered:", "PASS", "covered:"]
    assert "what is ignored (MSG)" in lines[2]
    assert "--durable" in lines[4]


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ('d=$(cat f); rm f; echo "$d" > g', "removed-before-copied:f"),
        ("exec 3< f; rm f; gzip <&3 > f.gz", "removed-before-copied:f"),
        ("gzip -f f", ""),
        ("gzip f", "cannot-run-again:f.gz"),
    ],
)
def test_data_that_moves_is_always_somewhere(home, script, found):
    assert causes(home, shell(script), "kill") == set(found.split())


@pytest.mark.parametrize(
    ("write", "found"),
    [
        ("os.write(f, data)", "short-write-ignored:f"),
        pytest.param("os.writev(f, [data[:9], data[9:]])", "short-write-ignored:f", marks=pytest.mark.nightly),
        pytest.param(
            "os.sendfile(f, os.open('MSG', os.O_RDONLY), 0, 999)", "short-write-ignored:f", marks=pytest.mark.nightly
        ),
        pytest.param(
            "n = os.write(f, data)\ntry: data[n:] and os.write(f, data[n:])\nexcept OSError: pass",
            "short-write-ignored:f",
            marks=pytest.mark.nightly,
        ),
        ("while data: data = data[os.writev(f, [data]):]", ""),
    ],
)
def test_a_short_write_must_be_finished(home, write, found):
    code = f"f = os.open('t', os.O_WRONLY | os.O_CREAT); data = b'new' * 99\n{write}\nos.rename('t', 'f')"
    assert causes(home, python(code), "errno") == set(found.split())


@pytest.mark.parametrize(
    ("code", "faults", "found"),
    [
        ("m[0:3] = m[9000:9003] = b'new'; m.flush()", "power", "rewritten-in-place:f"),
        ("m[0] = 33; m.flush()", "kill,power", ""),
        ("m[0:3] = b'new'; m.flush(0, 4096)", "power", ""),
        ("m[0:3] = b'new'; m.flush(4096, 4096)", "power", "data-not-synced:f"),
        ("m[0:3] = b'new'", "power", "data-not-synced:f"),
    ],
)
def test_stores_through_a_mapping_are_writes(home, code, faults, found):
    assert causes(home, python(MAP + code), faults, durable=True) == set(found.split())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="stores are seen only there")
@pytest.mark.parametrize(("first", "second", "verdict"), [(100, 0, "pass"), (0, 100, "fail")])
def test_a_kill_knows_the_order_of_stores(home, first, second, verdict):
    """The first byte says that the record at 100 is whole."""
    code = MAP + f"m[{first}] = 33; m[{second}] = 33"
    check = 'test "$(head -c 1 f)" != ! || head -c 101 f | tail -c 1 | grep -q !'
    assert sweep(home, python(code), faults=["kill"], check=check).cases[0].verdict == verdict


@pytest.mark.parametrize(
    ("script", "fault", "cure"),
    [
        ("echo new > f", "kill", "temporary file"),
        ("echo half > f; echo new > f", "kill", "once"),
        ("echo new > t; mv t f", "power", "fsync the new file"),
        ("echo new > f", "errno", "aside"),
        ("echo new > t || true; mv t f", "errno", "exit with a failure"),
        ('d=$(cat f); rm f; echo "$d" > g', "kill", "remove f last."),
        ("cp f g; rm f", "power", "once the copy and its folder are synced"),
    ],
)
def test_a_cure_is_printed_if_it_removes_the_finding(home, script, fault, cure):
    (case,) = sweep(home, shell(script), faults=[fault]).cases
    assert cure in case.violations[0].details[-1]


@pytest.mark.parametrize(
    ("code", "cure"),
    [
        ("with open('log.jsonl', 'a') as log: log.write('{\"n\": 22222222}\\n')", "cut the file back"),
        ("os.write(os.open('t', os.O_WRONLY | os.O_CREAT), b'{\"n\": 2}'); os.rename('t', 'log.jsonl')", "how many"),
    ],
)
def test_stopping_is_no_cure_for_the_part_of_a_write_that_has_landed(tmp_path, code, cure):
    home = make_home(tmp_path, {"log.jsonl": '{"n": 1}\n'})
    (case,) = sweep(home, python(code), faults=["errno:ENOSPC"]).cases
    assert cure in case.violations[0].details[-1]


def test_no_cure_is_printed_where_none_that_we_know_would_work(home):
    (case,) = sweep(home, shell("echo new > t; mv t f; echo new > t; mv t MSG"), faults=["kill"], atomic=True).cases
    assert case.verdict == "fail"
    assert not any("cure" in line for violation in case.violations for line in violation.details)


@pytest.mark.skipif(not os.path.isdir("/dev/shm"), reason="needs a tmpfs")
def test_a_store_that_leaves_the_times_as_they_were_is_seen(home, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/dev/shm")
    harms = shlex.join(python(MAP + "m[:3] = m[:3].upper()"))
    assert causes(home, shell(SAVE), "kill", recover=harms) == {"harmed-by-recovery:f"}


def test_a_packed_copy_whose_bytes_differ_after_an_error_is_not_called_lost(home):
    code = (
        "import zlib\ntry: level = os.stat('f') and 9\nexcept OSError: level = 1\n"
        "with open('f.z', 'wb') as new: new.write(zlib.compress(open('f', 'rb').read(), level)[:LENGTH])\n"
        "os.unlink('f')"
    )
    (case,) = sweep(home, python(code.replace("LENGTH", "None")), faults=["errno"]).cases
    assert case.verdict == "unknown"
    assert "--view" in case.reasons[0]
    cut = python(code.replace("LENGTH", "None if level == 9 else 0"))
    assert "error-ignored:f.z" in causes(home, cut, "errno")


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("cat one > all; rm one; cat f >> all", "pass"),
        ("read m < one; cat f > all; rm one; echo $m >> all", "fail"),
    ],
)
def test_an_unfinished_archive_holds_the_files_that_are_whole_in_it(home, script, verdict):
    (home / "LOG").rename(home / "one")
    (case,) = sweep(home, shell(script), faults=["kill"]).cases
    assert case.verdict == verdict, (case.reasons, case.violations)


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("test ! -e f.1 || mv f.1 f.2; cat f > t; mv t f.1; : > f", set()),
        ("cp f ../aside; : > f; cat ../aside > t; mv t f.1", {"removed-before-copied:f"}),
        ("mv f.1 f.bak; cat f > f.1", {"name-removed:f.1"}),
    ],
)
def test_a_file_may_be_away_while_it_is_rotated(home, script, found):
    (home / "f.1").write_text("older\n")
    (home / "f.2").write_text("oldest\n")
    assert causes(home, shell(script), "kill") == found


def test_a_reason_that_two_faults_share_is_referred_to_the_second_time(home):
    lines = list(lines_of(sweep(home, shell("false"), faults=["kill", "power"])))
    assert lines[-2].startswith("UNKNOWN power") and lines[-1].strip() == "for the same reason as above"
