"""A command that fails for a reason of its own has not been tested."""

import pytest

from harness.report.story import story
from harness.running.baseline.names import is_conclusive
from tests.playing import any_program, causes, executable, play

# It takes its snapshot, as Hermes does, before it finds that it cannot go on.
OFFLINE = 'core backup --quick > /dev/null 2>&1; echo "✗ Could not reach host $RANDOM"; exit {status}'
REFUSES_A_FAULT = 'cat "$HERMES_HOME/SOUL.md" > /dev/null || { echo "Error: it is locked"; exit 1; }'
FAULT = "{inject: errno, code: EACCES, call: open, path: SOUL.md}"
nightly = pytest.mark.nightly


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ("[{start: scanner, shares: write}, {run: update, expect: {claims: database-corrupt}}]", 1),
        pytest.param("[run: update]", 1, marks=nightly),
        pytest.param("[run: update]", 0, marks=nightly),
        pytest.param("[damage: zeroed-file, {run: update, expect: {exits: failure}}]", 1, marks=nightly),
        pytest.param("[{run: update, expect: {holds: {fact: up-to-date, or_exits: failure}}}]", 1, marks=nightly),
    ],
)
def test_an_update_that_cannot_begin_is_unknown_and_fixes_nothing(tmp_path, steps, status):
    exe = executable(tmp_path, OFFLINE.format(status=status))
    result = play(tmp_path, f"given: {{origin: ahead}}\nsteps: {steps}", target="hermes", exe=exe)
    assert (result.verdict, is_conclusive(result)) == ("unknown", False), story(result)
    assert "gave up before the work under test" in result.reasons[0]


def test_a_refusal_that_the_fault_causes_is_judged(tmp_path):
    result = play(tmp_path, f"steps: [{FAULT}, run: go]", **any_program(tmp_path, REFUSES_A_FAULT))
    assert result.verdict == "pass", story(result)


def test_a_refusal_that_a_prepared_harm_causes_is_judged(tmp_path):
    steps = "prepare: [put: a, {link: SOUL.md, to: ~/gone, dangling: true}]\nsteps: [run: go]"
    result = play(tmp_path, steps, **any_program(tmp_path, REFUSES_A_FAULT))
    assert result.verdict == "pass", story(result)


@nightly
def test_a_command_that_had_to_succeed_still_fails_its_case(tmp_path):
    result = play(tmp_path, "steps: [{run: go, expect: {exits: 0}}]", **any_program(tmp_path, "exit 1"))
    assert (causes(result), is_conclusive(result)) == ({("expectation", "exits")}, False)


@nightly
@pytest.mark.parametrize(
    "steps", ["{run: go, expect: {exits: 1}}", "put: a, {run: go, options: x, expect: {exits: 1}}"]
)
def test_a_scenario_may_be_about_a_failure_that_needs_no_fault(tmp_path, steps):
    result = play(tmp_path, f"steps: [{steps}]", **any_program(tmp_path, "exit 1"))
    assert result.verdict == "pass", story(result)


@nightly
@pytest.mark.parametrize(("complaint", "verdict"), [("Cannot set model", "pass"), ("No network", "unknown")])
def test_a_refusal_of_the_steps_own_value_is_a_result(tmp_path, complaint, verdict):
    exe = executable(tmp_path, f'echo "✗ {complaint}"; exit 1')
    result = play(tmp_path, "steps: [{run: config set, with: {key: model, value: x}}]", exe=exe)
    assert result.verdict == verdict, story(result)
