"""Each fault, as a real program meets it."""

import sys

import pytest

from harness.history import Printed
from harness.runner import run_job
from tests.playing import any_program, job, scenario_file

ATTEMPT = """
import errno, os, sqlite3, subprocess, sys, time
os.chdir(os.environ["HERMES_HOME"])
for statement in sys.argv[1:]:
    try:
        print(eval(statement) or "done")
    except OSError as error:
        print(errno.errorcode[error.errno])
    except sqlite3.Error as error:
        print(error.sqlite_errorname)
"""


def outcomes(tmp_path, steps, *statements):
    (tmp_path / "attempt.py").write_text(ATTEMPT)
    quoted = " ".join(f'"{statement}"' for statement in statements)
    program = any_program(tmp_path, f"exec {sys.executable} {tmp_path}/attempt.py {quoted}")
    scenario = scenario_file(tmp_path, f"given: {{files: {{held/a: one, b: two}}}}\nsteps: [{steps}, run: go]")
    lines = []
    run_job(job(scenario, **program), inspect=lambda history: lines.extend(each.text for each in history.of(Printed)))
    return lines


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ("none", "EACCES EACCES EACCES EACCES EACCES"),
        ("read", "done EACCES EACCES EACCES EACCES"),
        ("read+write", "done done EACCES EACCES EACCES"),
        ("read+write+delete", "done done EACCES EACCES done"),
    ],
)
def test_a_scanners_share_mode_decides_what_others_may_do(tmp_path, shares, expected):
    statements = ["open('held/a').close()", "open('held/a', 'a').close()", "os.replace('b', 'held/a')"]
    statements += ["os.rename('held', 'moved')", "os.unlink('held/a')"]
    assert outcomes(tmp_path, f"{{start: scanner, holds: held/a, shares: {shares}}}", *statements) == expected.split()


def test_a_scanners_locked_range_refuses_reads_inside_it_only(tmp_path):
    read = "not os.pread(os.open('held/a', os.O_RDONLY), 1, {})"
    assert outcomes(tmp_path, "{start: scanner, holds: held/a, locks: 2}", read.format(1), read.format(2)) == [
        "EACCES",
        "done",
    ]


@pytest.mark.parametrize(("shares", "expected"), [("none", "SQLITE_CANTOPEN"), ("read", "SQLITE_READONLY")])
def test_sqlite_gives_the_codes_that_it_gives_on_windows(tmp_path, shares, expected):
    write = "sqlite3.connect('state.db').execute('CREATE TABLE new (x)')"
    assert outcomes(tmp_path, f"{{start: scanner, shares: {shares}}}", write) == [expected]


def test_a_live_database_can_be_read_but_not_replaced_and_its_mapped_index_not_emptied(tmp_path):
    statements = ["open('state.db').close()", "os.replace('b', 'state.db')", "open('state.db-shm', 'w')"]
    assert outcomes(tmp_path, "{start: gateway, idle: true}, inject: windows", *statements) == [
        "done",
        "EACCES",
        "EINVAL",
    ]


def test_an_errno_fails_only_the_calls_that_were_chosen(tmp_path):
    fault = "{inject: errno, code: eio, call: open, path: b, access: read, nth: 2, times: 1}"
    statements = ["open('b').close()", "open('b', 'a').close()", "open('held/a').close()", *["open('b').close()"] * 2]
    assert outcomes(tmp_path, fault, *statements) == ["done", "done", "done", "EIO", "done"]


def test_a_quota_refuses_growth_until_room_is_made(tmp_path):
    write = "not os.write(os.open('{}', os.O_CREAT | os.O_WRONLY), bytes(3000))"
    statements = [write.format("x"), write.format("x"), write.format("y"), "os.truncate('x', 0)", write.format("y")]
    assert outcomes(tmp_path, "{inject: quota, free: 4KB}", *statements) == ["done", "done", "ENOSPC", "done", "done"]


def test_a_failing_command_exits_with_its_status(tmp_path):
    statements = ["subprocess.call(['true', 'other'])", "subprocess.call(['true', '-v', 'chosen'])"]
    assert outcomes(tmp_path, "{inject: failing-command, runs: true chosen, status: 9}", *statements) == ["done", "9"]


def test_a_later_clock_makes_a_new_file_look_old(tmp_path):
    age = "round((time.time() - os.stat('b').st_mtime) / 86400)"
    assert outcomes(tmp_path, "{inject: clock, ahead: 3 days}", age) == ["3"]


def test_a_kill_at_a_file_event_comes_before_that_call(tmp_path):
    steps = "{at: {call: unlink, path: b}, do: [kill: target]}"
    assert outcomes(tmp_path, steps, "open('b').close()", "os.unlink('b')", "1") == ["done"]
