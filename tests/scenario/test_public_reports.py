"""Small inputs from public reports on which the harness once gave the wrong verdict."""

import pytest

from harness.report.story import story
from tests.playing import any_program, causes, play
from tests.sweep import recordings

nightly = pytest.mark.nightly
HANDLES = ["start: scanner", "inject: windows, {start: gateway, idle: true}"]
DELETES_A_PROFILE = """\
name: deleting
extends: hermes
verbs:
  profile delete: {arguments: profile delete work --yes, changes: profiles/work*}
claims:
  deleted: {says: Profile 'work' deleted, fact: file-absent, with: {path: .hermes/profiles/work}}
"""


@pytest.mark.parametrize("handle", HANDLES)
@pytest.mark.parametrize(
    ("program", "verdict"),
    [("cat $HERMES_HOME/SOUL.md; exit 1", "unknown"), ("rm $HERMES_HOME/state.db", "pass")],
)
def test_a_target_that_fails_before_it_comes_to_a_held_file_is_unknown(tmp_path, handle, program, verdict):
    script = f"steps: [{handle}, run: go]"
    result = play(tmp_path, script, **any_program(tmp_path, program))
    assert result.verdict == verdict, story(result)


@nightly
@pytest.mark.parametrize(
    ("release", "found"),
    [
        ("0.16.0", {("false-claim", "deleted"), ("false-claim", "profile-deleted"), ("expectation", "exits")}),
        ("0.19.0", set()),
    ],
)
def test_a_profile_is_deleted_while_a_handle_is_open_in_it(tmp_path, release, found):
    (tmp_path / "deleting.yaml").write_text(DELETES_A_PROFILE)
    script = """
    given: {profiles: [work]}
    steps: [{start: scanner, profile: work}, {run: profile delete, expect: {exits: failure, says: Could not remove}}]
    """
    result = play(tmp_path, script, target=f"{tmp_path}/deleting.yaml=={release}")
    assert (causes(result), result.reasons) == (found, []), story(result)


@pytest.mark.parametrize(
    ("write", "found"),
    [("os.write(f, data)", {"short-write-ignored:f"}), ("while data: data = data[os.write(f, data):]", set())],
)
def test_a_save_of_30000_bytes_whose_first_write_is_short(tmp_path, write, found):
    code = f"f = os.open('t', os.O_WRONLY | os.O_CREAT); data = b'new' * 10_000\n{write}\nos.rename('t', 'f')"
    assert recordings.causes(recordings.make_home(tmp_path, {"f": "old"}), recordings.python(code), "errno") == found


@nightly
def test_an_import_that_is_skipped_whenever_the_database_exists(tmp_path):
    home = recordings.make_home(tmp_path, {})
    work = "create table t(x); insert into t values (1); insert into t values (2)"
    command = recordings.sql(work, first="os.path.exists('db') and os._exit(0)\n")
    assert recordings.causes(home, command, "kill") == {"cannot-run-again:db"}
