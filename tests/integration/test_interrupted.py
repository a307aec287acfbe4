"""A run that is stopped keeps the cases that finished, and never passes."""

import os
import signal
import subprocess
import sys

import pytest

from tests.integration.support import harness, verdicts_in

NIGHTLY = pytest.mark.nightly


@pytest.mark.parametrize(
    ("number", "workers"),
    [
        (signal.SIGKILL, 1),
        pytest.param(signal.SIGTERM, 1, marks=NIGHTLY),
        pytest.param(signal.SIGINT, 1, marks=NIGHTLY),
        pytest.param(signal.SIGINT, 2, marks=NIGHTLY),
        pytest.param(signal.SIGKILL, 2, marks=NIGHTLY),
    ],
)
def test_finished_cases_are_kept(notes, number, workers):
    notes.becomes('case "$1" in b.txt) rm b.txt;; c.txt) sleep 50;; esac')
    folder = notes.folder
    command = [sys.executable, "-m", "harness", "run", notes.scenario, "--target", notes.target, f"-n{workers}"]
    with subprocess.Popen(
        [*command, "--out=out", "--write-baseline=early.yaml"],
        cwd=folder,
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        assert sorted(run.stdout.read(2)) == sorted(b".F")
        os.killpg(run.pid, number)
        printed = run.stdout.read().decode()
    assert not (folder / "early.yaml").exists()
    if number == signal.SIGKILL:
        with (folder / "out/unfinished.jsonl").open("a") as journal:
            journal.write('{"id": "tidy[file=c.txt]", "verdict": "pa')
    else:
        assert run.returncode == 130
        assert "interrupted: 1 pass, 1 fail, 1 unknown" in printed
        assert (folder / "out/report.html").exists()
    assert "Not judged in these results: 1 case(s)" in harness("baseline", "known.yaml", "out", cwd=folder)
    harness("merge", "out", "--baseline=known.yaml", "--out=again", cwd=folder, status=3)
    assert list(verdicts_in(folder / "again").values()) == ["pass", "pass", "unknown"]
    assert len([*folder.glob("again/plans/*b.txt*"), *folder.glob("again/histories/*b.txt*")]) == 2
