"""`alike` may spare a sweep step the checks of a state, and never a finding."""

import os
import re
import sys

import pytest

from harness.engine.commands import Commands
from tests.playing import any_program, causes, play

NOTES = 'given: {files: {notes: "kept\\n"}}'
SAVE = "for n in 1 2 3; do echo $n >> new.draft; done; cat notes > new.draft; {sync} mv new.draft notes"
COMMITS = """
import sqlite3
database = sqlite3.connect("db", isolation_level=None)
database.execute("pragma journal_mode={}")
database.execute("insert into t values (2)")
"""


def swept(tmp_path, script, options, first=NOTES + "\nsteps:"):
    steps = f"{first}\n  - {{sweep: go, faults: power, disk: posix, states: 9999, {options}}}"
    return play(tmp_path, steps, **any_program(tmp_path, f'cd "$HERMES_HOME" && {script}'))


def shared(result):
    return sum(int(found[1]) for note in result.notes if (found := re.match(r"(\d+) of .* like one that", note)))


def test_states_that_differ_only_in_a_draft_share_one_pass(tmp_path):
    result = swept(tmp_path, SAVE.format(sync="sync new.draft;"), "alike: {drafts: '*.draft'}")
    assert (result.verdict, result.states - shared(result)) == ("pass", 2)  # With a draft, and without.
    assert result.states > 10


@pytest.mark.parametrize("recover", ["[]", "[run: go]"])
def test_a_longer_draft_costs_no_further_run(tmp_path, monkeypatch, recover):
    def counting(*arguments, **options):
        os.write(counter, b".")
        return start(*arguments, **options)

    start, runs, states = Commands.start, [], []
    monkeypatch.setattr(Commands, "start", counting)
    for numbers in ("1 2 3", "$(seq 30)"):
        counter = os.open(tmp_path / "runs", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        script = SAVE.format(sync="sync new.draft;").replace("1 2 3", numbers).replace("new.draft", "$$.draft")
        result = swept(tmp_path, script, f"alike: {{drafts: '*.draft'}}, recover: {recover}")
        os.close(counter)
        assert result.verdict == "pass"
        runs.append((tmp_path / "runs").stat().st_size)
        states.append(result.states)
    assert runs[0] == runs[1] > 0 and states[1] > states[0] + 20


def test_a_draft_that_the_next_run_does_read_counts_whole(tmp_path):
    script = "touch new.draft; grep -q kept new.draft && echo > notes; cat notes > new.draft; rm new.draft"
    assert swept(tmp_path, script, "alike: {drafts: '*.draft'}").verdict == "fail"


@pytest.mark.parametrize("drafts", ["*.draft", "*"])
def test_a_draft_counts_whole_once_it_has_a_lasting_name(tmp_path, drafts):
    result = swept(tmp_path, SAVE.format(sync=""), f"alike: {{drafts: '{drafts}'}}")
    assert ("data-loss", "file") in causes(result)


def test_a_text_that_is_named_like_a_journal_counts_whole(tmp_path):
    given = 'given: {files: {trip: "a\\n", trip-journal: "kept\\n"}}\nsteps:'
    result = swept(tmp_path, "echo kept > trip-journal", "alike: {}", given)
    assert ("data-loss", "file") in causes(result)


@pytest.mark.parametrize(("mode", "verdict"), [("wal", "pass"), ("off", "fail")])
def test_the_same_states_of_a_database_fail_with_it_and_without(tmp_path, mode, verdict):
    (tmp_path / "commit.py").write_text(COMMITS.format(mode))
    make = f"{sys.executable} -c \"import sqlite3; sqlite3.connect('db').executescript('{{}}')\""
    make = make.format("pragma page_size=512; create table t(x unique); insert into t values (1)")
    first = f"steps:\n  - shell: |\n      {make}"
    script = f"{sys.executable} -S {tmp_path}/commit.py"
    plain, alike = (swept(tmp_path, script, options, first) for options in ("", "alike: {}"))
    assert (alike.verdict, plain.verdict) == (verdict, verdict)
    assert [each[2] < 0 for each in alike.data["states"]] == [each[2] < 0 for each in plain.data["states"]]
    assert shared(alike) > alike.states / 2 or verdict == "fail"
