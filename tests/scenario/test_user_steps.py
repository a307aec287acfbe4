"""What the user does by hand is no finding, and hides none."""

import sys

import pytest

from harness.report.story import story
from harness.runner import run_job
from tests.docs.reading import blocks
from tests.playing import causes, executable, job, play, scenario_file

nightly = pytest.mark.nightly
FILES = "given: {files: {a.txt: one, b.txt: two}}\n"
SQL = f"{sys.executable} -Ic \"import sqlite3; sqlite3.connect('state.db').executescript('{{}}')\""
LOST = {("data-loss", "file")}


def beside(tmp_path, program, steps):
    (tmp_path / "any.yaml").write_text("name: any\nprogram: any\nworld: empty\nverbs: {go: {}}")
    choice = {"target": str(tmp_path / "any.yaml"), "exe": executable(tmp_path, program)}
    return play(tmp_path, f"{FILES}steps: [{steps}]", **choice)


def passes(result):
    assert result.verdict == "pass", story(result)


@pytest.mark.parametrize(
    ("program", "steps", "found"),
    [
        (":", "shell: 'rm a.txt; echo 2 > b.txt; echo 3 > c.txt', run: go", set()),
        ("rm b.txt", "run: go, shell: rm a.txt", LOST),
        ("rm c.txt", "shell: echo 3 > c.txt, run: go", LOST),
        ("rm a.txt", "run: go, shell: printf one > a.txt", LOST),
        ("echo junk > a.txt", "run: go, {put: a.txt, text: mine}", LOST),
        ("echo junk > a.txt", "run: go, {link: a.txt, to: kept/a.txt}", LOST),
        ("cp a.txt t; mv t a.txt", "{link: a.txt, to: kept/a.txt}, run: go", LOST),
        ("echo junk > a.txt", "{link: a.txt, to: ~/kept/a.txt}, run: go", LOST),
        (":", "{shell: rm a.txt, still_owed: a.txt}, run: go", LOST),
        ("printf one > a.txt", "{shell: rm a.txt, still_owed: a.txt}, run: go", set()),
        ("echo held; cat a.txt", "{at: {prints: held}, do: [shell: echo 1 > a.txt]}, run: go", set()),
        (":", "{run: go, expect: {shell: grep one a.txt}}", set()),
        (":", "{run: go, expect: {shell: grep two a.txt}}", {("expectation", "shell-succeeds")}),
    ],
)
def test_each_change_is_put_down_to_whoever_made_it(tmp_path, program, steps, found):
    result = beside(tmp_path, program, steps)
    assert (causes(result), result.reasons) == (found, []), story(result)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ("shell: 'echo no luck; false; true'", "exited 1. no luck"),
        ("{shell: 'sleep 60 &', timeout: 0.1}", "had not ended"),
        ("shell: 'cp /bin/true any; ./any || true'", "judged only in a `run` step"),
        ("shell: 'touch ../../private/x'", "Read-only file system"),
        ("expect: {shell: no-such-program}", "could not be run"),
        ("{link: a.txt, to: b.txt}", "something is there"),
        ("{link: c.txt, to: d.txt}", "dangling: true"),
        ("{link: ., to: ~/d}", "holds a home"),
        ("put: a.txt/b", "could not write a.txt/b"),
        ("commit: Mine", "no checkout"),
        ("{at: {prints: held}, do: [put: a.txt]}", "a running command had changed too"),
    ],
)
def test_a_step_that_cannot_be_done_or_told_apart_is_unknown(tmp_path, steps, reason):
    result = beside(tmp_path, "mv a.txt t; echo held; [ -e a.txt ] || mv t a.txt", f"{steps}, run: go")
    assert result.verdict == "unknown", story(result)
    assert reason in result.reasons[0]


def test_a_command_in_the_background_does_nothing_while_the_shell_runs(tmp_path):
    program = "until [ -e sign ]; do :; done; rm b.txt"
    steps = "{run: go, background: true}, shell: 'touch sign; sleep 0.1; test -e b.txt', wait: target"
    result = beside(tmp_path, program, steps)
    assert (causes(result), result.reasons) == (LOST, []), story(result)


def test_rows_that_the_user_deletes_beside_a_writer_are_no_loss_and_later_writes_must_stay(tmp_path):
    script = f"""
    steps:
      - start: gateway
      - shell: {SQL.format("DELETE FROM messages")}
      - write: gateway
      - run: sessions list
    """
    passes(play(tmp_path, script))
    lossy = script + "  - {shell: rm state.db-wal, still_owed: state.db}\n      - kill: gateway"
    assert ("data-loss", "writes") in causes(play(tmp_path, lossy))


def test_what_a_link_leads_to_may_change_as_the_link_may(tmp_path):
    script = """
    steps:
      - {link: config.yaml, to: ~/dotfiles/hermes.yaml}
      - {link: state.db, to: ~/disk/big.db}
      - {link: logs, to: ~/disk/logs}
      - start: gateway
      - {run: config set, with: {key: model.default, value: other}, expect: {shell: grep other ~/dotfiles/hermes.yaml}}
    """
    passes(play(tmp_path, script))


def test_the_manuals_example_with_a_commit_in_the_origin(tmp_path):
    (tmp_path / "by-hand.yaml").write_text(blocks("docs/scenarios.md", "yaml")[1])
    passes(run_job(job(tmp_path / "by-hand.yaml")))


@nightly
def test_a_commit_in_the_checkout_is_the_users_data(tmp_path):
    script = """
    given: {origin: ahead}
    steps:
      - {commit: Mine, files: {~/.hermes/hermes-agent/mine.txt: mine}}
      - {commit: Theirs, in: origin, files: {hermes-agent/a.txt: a, hermes-agent/b/b.txt: b}}
      - {commit: Theirs again, in: origin, removes: hermes-agent/b}
      - {run: update, expect: {says: Found 3 new commit}}
    """
    passes(play(tmp_path, script))
    result = play(tmp_path, script, target="hermes==0.19.0")
    assert [each.path for each in result.violations] == ["hermes-agent/mine.txt", "hermes-agent/.git"], story(result)


@nightly
@pytest.mark.parametrize("schedule", ["", "schedule: {seed: 1}"])
def test_a_snapshot_that_the_user_deletes_is_no_silence(tmp_path, schedule):
    script = f"""
    given: {{snapshots: [label: weekly]}}
    {schedule}
    steps: [{{run: gateway run, as: server}}, shell: rm -r state-snapshots/*, write: server, run: backup --quick]
    """
    passes(play(tmp_path, script))


def test_a_path_from_the_users_folder_means_the_same_in_every_key(tmp_path):
    script = """
    given: {profiles: [work], files: {~/notes.txt: mine}}
    steps:
      - {put: ~/.hermes/profiles/work/a.txt}
      - {start: scanner, profile: work, holds: ~/notes.txt, optional: true}
      - {inject: swap, files: ~/.hermes/profiles/work/a.txt}
      - {inject: errno, code: EIO, call: open, path: ~/.hermes/conf*.yaml}
      - {at: {call: open, path: ~/.hermes/state.db}, do: []}
      - run: doctor
    expect:
      holds: [{fact: file-exists, glob: ~/*.txt}, {fact: file-exists, path: ~/.hermes/profiles/work/a.txt}]
    """
    passes(play(tmp_path, script))


WRITERS = "steps: [start: gateway, start: cron, {write: gateway, count: 3}, kill: gateway]"
FORGETFUL = """
import json, sys
print('{"event": "ready"}', flush=True)
for line in sys.stdin:
    row = {"table": "messages", "key": ["content"], "values": {"content": json.loads(line)["text"]}}
    for event in ({"event": "intent", "rows": [row]}, {"event": "acknowledged"}, {"event": "ready"}):
        print(json.dumps(event), flush=True)
"""


def test_writers_alone_judge_the_targets_own_storage_code(tmp_path):
    assert play(tmp_path, WRITERS).verdict == "not-applicable"
    (tmp_path / "writer.py").write_text(FORGETFUL)
    (tmp_path / "mine.yaml").write_text('name: mine\nextends: reference\nwriter: "{python} {here}/writer.py"')
    assert causes(play(tmp_path, WRITERS, target=str(tmp_path / "mine.yaml"))) == {("data-loss", "writes")}
    plain = "steps: [{start: gateway, drops_locks: true}]"
    assert play(tmp_path, plain, target=str(tmp_path / "mine.yaml")).reasons == ["the target never ran"]


@nightly
def test_hermess_storage_code_passes_with_writers_alone(tmp_path):
    passes(run_job(job(scenario_file(tmp_path, WRITERS), target="hermes==0.19.0")))
