"""`--crashes` sweeps the recovery, or the next run, too."""

import pytest

from harness.errors import UsageError
from harness.sweep import sweep
from tests.playing import any_program, play
from tests.sweep.recordings import causes, make_home, shell

WELL = "if test -e redo; then cat redo > data; rm redo; fi"
BADLY = "if test -e redo; then text=$(cat redo); rm redo; echo $text > data; fi"
JOURNALLED = f"{{}}; test -s data || exit 1; echo new value > draft; mv draft redo; {WELL}"


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path, {"data": "old value\n", "count": "0\n"})


@pytest.mark.parametrize("by_script", [True, False], ids=["--recover", "the next run"])
def test_a_recovery_must_survive_a_crash_itself(home, by_script):
    def found(recovery, crashes):
        options = {"recover": recovery, "rerun": False} if by_script else {}
        return causes(home, shell(JOURNALLED.format(recovery)), "kill", crashes=crashes, **options)

    assert found(BADLY, 1) == found(WELL, 2) == set()
    assert {cause.partition(":")[0] for cause in found(BADLY, 2)} == {"recovery-not-crash-safe"}


@pytest.mark.parametrize("next_value", ["$(($(cat count) + 1))", "$((1 - $(cat count)))"], ids=["counter", "toggle"])
def test_work_that_each_run_does_again_is_no_harm(home, next_value):
    assert causes(home, shell(f"echo {next_value} > draft; mv draft count"), "kill", crashes=3) == set()


def test_something_must_run_after_the_first_crash(home):
    with pytest.raises(UsageError, match="nothing runs after the first crash"):
        sweep(home, ["true"], crashes=2, rerun=False)


@pytest.mark.parametrize(("recovery", "verdict"), [(WELL, "pass"), (BADLY, "fail")], ids=["well", "badly"])
def test_a_steps_recovery_is_swept_too(tmp_path, recovery, verdict):
    program = any_program(tmp_path, f'cd "$HERMES_HOME"; {JOURNALLED.format("true")}')
    recovery = recovery.replace("$", "$$")
    steps = f"steps: [{{sweep: go, crashes: 2, rerun: false, changes: data, recover: [shell: '{recovery}']}}]"
    result = play(tmp_path, f'given: {{files: {{data: "old value\\n"}}}}\n{steps}', **program)
    assert result.verdict == verdict, (result.reasons, result.violations)
