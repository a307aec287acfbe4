"""The judge itself is tested: every careless routine that is drawn must fail, and every careful one must pass."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings, strategies

from harness.sweep import sweep
from tests.sweep.recordings import python
from tests.sweep.routines import KINDS

CASES = [(kind, flaw) for kind, flaws in KINDS.items() for flaw in (None, *flaws)]


def check(routines, verdict, examples):
    @seed(13)
    @settings(
        max_examples=examples, deadline=None, database=None, phases=[Phase.generate], suppress_health_check=HealthCheck
    )
    @given(routines)
    def judged_rightly(routine):
        with tempfile.TemporaryDirectory() as home:
            routine.furnish(Path(home))
            (case,) = sweep(home, python(routine.code), **routine.options).cases
        assert case.verdict == verdict, (case.reasons, case.violations)

    judged_rightly()


@pytest.mark.parametrize("kind", KINDS)
def test_a_few_generated_routines(kind):
    check(kind(), "pass", 2)
    check(strategies.sampled_from(list(KINDS[kind])).flatmap(kind), "fail", 3)


@pytest.mark.nightly
@pytest.mark.parametrize(("kind", "flaw"), CASES)
def test_many_generated_routines(kind, flaw):
    check(kind(flaw), "fail" if flaw else "pass", 10 if flaw else 30)
