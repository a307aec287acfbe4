"""A rerun that is forked from a started program finds what a fresh start finds."""

import shlex
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings, strategies

from harness.backends import FORKS
from harness.backends.linux import kernel
from harness.sweep import sweep
from tests.sweep.recordings import make_home, python, shell
from tests.sweep.routines import KINDS

pytestmark = pytest.mark.skipif(kernel.MACHINE != "x86_64", reason="only x86-64 programs are forked")

# A fork has the random bytes of the start that it comes from, so the findings tell how many starts there were.
TELLS_ITS_START = "token = os.urandom(8).hex(); sum(range(2_000_000))\n{}\nprint(token, flush=True)\n"
CARELESS = "for name in 'abc': os.write(os.open(name, os.O_WRONLY | os.O_TRUNC), b'new text')"


def starts_behind_findings(tmp_path, first="", wrap=lambda command: command):
    home = make_home(tmp_path, dict.fromkeys("abc", "old text"))
    code = TELLS_ITS_START.format(first) + f"try:\n    {CARELESS}\nexcept OSError: os._exit(1)"
    (case,) = sweep(home, wrap(python(code)), faults=["errno:EIO"], workers=1).cases
    said = [line for violation in case.violations for line in violation.details if "it said" in line]
    assert len(said) == 3
    return len(set(said)), case.notes


@pytest.mark.parametrize("wrap", [list, lambda command: shell(f"{shlex.join(command)}; true")], ids=["alone", "shell"])
def test_a_program_starts_once(tmp_path, wrap):
    assert starts_behind_findings(tmp_path, wrap=wrap)[0] == 1


def test_forks_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.setenv(FORKS, "off")
    assert starts_behind_findings(tmp_path)[0] == 3


def test_a_program_with_threads_is_held_earlier_and_the_result_says_so(tmp_path):
    thread = "import threading, time; threading.Thread(target=time.sleep, args=[99], daemon=True).start()"
    _, notes = starts_behind_findings(tmp_path, f"{thread}; time.sleep(0.12)")
    assert sum("since the program has threads" in note for note in notes) == 1


def test_a_next_run_does_not_repeat_the_random_id_of_the_run_before_it(tmp_path):
    home = make_home(tmp_path, {"ids": "first\n"})
    add = "old = open('ids').read(); f = open('new', 'w'); f.write(old + token + '\\n'); f.close()"
    code = TELLS_ITS_START.format(f"{add}\nassert token not in old\nos.replace('new', 'ids'); os.stat('ids')")
    assert sweep(home, python(code), faults=["errno:EIO"]).cases[0].verdict == "pass"


@pytest.mark.parametrize(
    ("kind", "examples"),
    [(next(iter(KINDS)), 1), *(pytest.param(kind, 25, marks=pytest.mark.nightly) for kind in KINDS)],
)
def test_generated_routines_give_the_same_states(kind, examples, monkeypatch):
    @seed(23)
    @settings(
        max_examples=examples, deadline=None, database=None, phases=[Phase.generate], suppress_health_check=HealthCheck
    )
    @given(strategies.sampled_from([*KINDS[kind], None]).flatmap(kind))
    def agree(routine):
        options, found = routine.options | {"faults": ["kill", "errno", "signal"], "limit": 6 + examples}, []
        for forks in ("on", "off"):
            monkeypatch.setenv(FORKS, forks)
            with tempfile.TemporaryDirectory() as home:
                routine.furnish(Path(home))
                cases = sweep(home, python(f"sum(range(500_000))\n{routine.code}"), **options).cases
            found.append([(case.verdict, case.data["states"], [v.cause for v in case.violations]) for case in cases])
        assert found[0] == found[1]

    agree()
