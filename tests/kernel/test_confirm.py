import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.sweep.kernel.boot import KERNEL_VARIABLE

HARNESS = Path(sys.executable).with_name("hermes-harness")


@pytest.fixture
def home(tmp_path):
    (home := tmp_path / "a home, odd").mkdir()
    (home / "f").write_text("old\n")
    return home


def confirm(home, script, *words, environment=None, **plan):
    plan = {
        "format": 1,
        "kind": "sweep",
        "home": str(home),
        "command": ["sh", "-ec", script],
        "faults": ["power"],
    } | plan
    (home.parent / "plan.json").write_text(json.dumps(plan))
    command = [HARNESS, "confirm", home.parent / "plan.json", *words]
    ran = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(environment or {})})
    print(ran.stdout, ran.stderr)
    assert "Traceback" not in ran.stderr
    assert (home / "f").read_text() == "old\n"
    return ran


def test_it_says_all_that_must_be_installed(home, tmp_path):
    ran = confirm(home, "echo new > f", environment={KERNEL_VARIABLE: str(tmp_path)})
    assert ran.returncode == 3
    assert "install linux-image" in ran.stderr


@pytest.mark.parametrize(
    ("plan", "said"),
    [({"faults": ["kill"]}, "not power cuts"), ({"kind": "case"}, "not the plan of"), ({"disk": "zfs"}, "zfs")],
)
def test_a_plan_that_it_cannot_confirm_is_bad_usage(home, plan, said):
    ran = confirm(home, "true", **plan)
    assert (ran.returncode, said in ran.stderr) == (2, True)


def test_out_replaces_nothing(home, tmp_path):
    (tmp_path / "ext4").mkdir()
    for out, said in ((tmp_path, "in the way"), (home / "out", "inside")):
        ran = confirm(home, "true", "--out", out)
        assert (ran.returncode, said in ran.stderr) == (2, True)


@pytest.mark.nightly
def test_the_careless_save_is_zeros_on_ext4_and_empty_elsewhere(home, tmp_path, guest_kernel):
    ran = confirm(home, "echo new > t; mv t f; sync .", "--out", tmp_path / "out", disk="posix")
    assert ran.returncode == 1
    assert "trial 1 of 10" in ran.stderr
    left = {folder.name: (folder / "f").read_bytes() for folder in (tmp_path / "out").iterdir()}
    assert left == {"ext4": bytes(4), "xfs": b"", "btrfs": b""}


@pytest.mark.nightly
def test_a_careful_save_is_never_called_safe(home, guest_kernel):
    script = 'echo "$PWD" > t; sync t; mv t f; sync .; echo saved'
    ran = confirm(home, script, "--trials", "4", durable=True, ack="saved")
    assert ran.returncode == 3
    assert ran.stdout.startswith("UNKNOWN ext4")
    assert "from 4 trials" in ran.stdout


@pytest.mark.nightly
def test_a_line_that_was_printed_before_the_rename_was_safe_is_a_false_claim(home, guest_kernel):
    ran = confirm(home, "echo new > t; sync t; mv t f; echo saved new; sync .", ack=r"saved (\w+)", disk="xfs")
    assert ran.returncode == 1
    assert "false-claim" in ran.stdout


@pytest.mark.nightly
def test_a_command_that_does_other_work_in_the_guest_confirms_nothing(home, guest_kernel):
    ran = confirm(home, "uname -r | tr 0-9 a-j > t; nproc --all >> t; sync t; mv t f")
    assert ran.returncode == 3
    assert "other work in the virtual machine" in ran.stderr


@pytest.mark.nightly
def test_a_large_file_is_lost_although_an_earlier_cut_leaves_only_a_lock(home, guest_kernel):
    (home / "large").write_text("a line\n" * 10_000)
    ran = confirm(home, "mkdir lock; sed -i s/a/one/ large; rmdir lock")
    assert ran.returncode == 1
    assert "data-loss: a power cut leaves large" in ran.stdout
