"""A step may run a command that the target's file does not list."""

import pytest

from harness.errors import UsageError
from harness.report.story import story
from tests.playing import any_program, causes, job, play, scenario_file

nightly = pytest.mark.nightly
PROGRAM = """
cd "$HERMES_HOME"
case "$*" in
  'jobs add two words') echo new > job ;;
  'jobs clear') rm SOUL.md ;;
  'jobs remove nothing') echo 'Failed to remove the job' ;;
  'jobs pause nothing') echo 'There is no such job' ;;
  'jobs list') echo '✗ paused' ;;
  *) echo "any: error: invalid choice: '$2'"; exit 2 ;;
esac
"""
LOSS = {("data-loss", "file")}


@pytest.mark.parametrize(
    ("step", "verdict", "found"),
    [
        ("""run: 'jobs add "two words"'""", "pass", set()),
        ("run: jobs clear", "fail", LOSS),
        ("run: jobs remove nothing", "fail", {("exit-status", "jobs remove nothing")}),
        ("run: jobs remoev, expect: {exits: failure}", "unknown", set()),
        pytest.param("run: any jobs clear, changes: SOUL.md", "pass", set(), marks=nightly),
        pytest.param("run: jobs clear, changes: other", "fail", LOSS, marks=nightly),
        pytest.param("run: jobs list", "pass", set(), marks=nightly),
        pytest.param("run: jobs remove nothing, expect: {exits: 0}", "pass", set(), marks=nightly),
        pytest.param("run: jobs remoev, expect: {exits: 2, says: invalid choice}", "pass", set(), marks=nightly),
        pytest.param("run: jobs list, expect: {fails_if_says: no such}", "pass", set(), marks=nightly),
        pytest.param(
            "run: jobs pause nothing, expect: {fails_if_says: no such}",
            "fail",
            {("exit-status", "jobs pause nothing")},
            marks=nightly,
        ),
    ],
)
def test_it_may_add_but_not_lose_and_must_not_hide_a_failure(tmp_path, step, verdict, found):
    result = play(tmp_path, f"steps: [{{{step}}}]", **any_program(tmp_path, PROGRAM))
    assert (result.verdict, causes(result)) == (verdict, found), story(result)
    assert bool(result.reasons) == (verdict == "unknown")


@nightly
@pytest.mark.parametrize(("program", "verdict"), [("echo a > t; mv t SOUL.md", "pass"), ("echo a > SOUL.md", "fail")])
def test_it_can_be_swept(tmp_path, program, verdict):
    choice = any_program(tmp_path, f'cd "$HERMES_HOME"; {program}')
    result = play(tmp_path, "steps: [{sweep: soul reset, changes: SOUL.md}]", **choice)
    assert result.verdict == verdict, story(result)


def first_step(folder, command):
    return job(scenario_file(folder, f"steps:\n  - run: {command}")).case.script.steps[0]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sesions list", "did you mean 'sessions list'"),
        ("backup --quikc", "did you mean 'backup --quick'"),
        ("profile delte work", "did you mean 'profile delete'"),
        ("config set a b", "could be the verb 'config set' or 'config set VARIABLE'"),
        ("cron add 'open", "no closing quotation"),
        ("cron list | head", "no shell reads the command"),
        ("' '", "the command is empty"),
    ],
)
def test_a_slip_is_refused_with_its_line(tmp_path, command, message):
    with pytest.raises(UsageError, match=f"example.yaml:4: .*{message}"):
        first_step(tmp_path, command)


@pytest.mark.parametrize("command", ["sessions import x", "profile use work", "hermes-core docter", "config edit"])
def test_another_command_is_no_slip(tmp_path, command):
    assert first_step(tmp_path, command).run == command


def test_a_verb_that_is_typed_out_keeps_its_checks(tmp_path):
    step = first_step(tmp_path, "profile rename old new")
    assert (step.run, step.values) == ("profile rename", {"name": "old", "to": "new"})
