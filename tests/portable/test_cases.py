"""Whole cases on the portable back end."""

import pytest

from harness.runner import run_job
from tests.playing import job, play


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("{inject: clock, ahead: 1h}", "cannot set clocks"),
        ("{inject: errno, code: EIO, call: sync}", "cannot see `sync` calls"),
        ("{inject: quota, folder: hermes-agent/venv}", "cannot see the calls of git and uv"),
        ("{sweep: doctor}", "cannot record writes"),
        ("{shell: rm SOUL.md}", "cannot confine a shell"),
        ("{expect: {shell: test -f SOUL.md}}", "cannot confine a shell"),
    ],
)
def test_a_case_that_needs_the_tracer_is_not_applicable(tmp_path, step, reason):
    result = play(tmp_path, f"steps: [{step}, {{run: doctor}}]")
    assert (result.verdict, result.reasons) == ("not-applicable", [f"the portable back end {reason}"])


def test_a_fault_that_did_not_fire_is_unknown(tmp_path):
    result = play(tmp_path, "steps: [{inject: errno, code: EIO, call: open, path: absent}, {run: doctor}]")
    assert result.verdict == "unknown" and result.repeat.endswith("--backend portable")


@pytest.mark.parametrize(
    ("case", "mutant"),
    [
        ("backup-complete-without-db[verb=quick,obstacle=scanner]", "ignores-failed-copy"),
        pytest.param(
            "large-wal-live-writer[wal=51MB,holder=reading]", "checkpoints-under-writer", marks=pytest.mark.nightly
        ),
    ],
)
def test_the_reference_passes_where_its_mutant_fails(case, mutant):
    assert run_job(job(case)).verdict == "pass"
    assert run_job(job(case, mutants=(mutant,))).verdict == "fail"
