"""What a harmless commit may do without failing a case, and the harmful things that look like it."""

import pytest

from harness.engine.stamp_files import is_a_stamp
from harness.report.story import story
from harness.targets.rewording import is_paraphrase, match_reworded
from tests.playing import causes, executable, play

nightly = pytest.mark.nightly


@pytest.mark.parametrize(
    "text",
    ["1798700000\n", "1798700000.25", "2026-12-31T04:55:51+00:00", "0.20.3", '{"at": 1798700000, "v": "0.20.3"}'],
)
def test_a_time_or_a_version_is_a_stamp(text):
    assert is_a_stamp(text)


@pytest.mark.parametrize(
    "text", ["", "4242", "work", '{"pid": 7, "at": 1798700000}', "at=1798700000\nKEY=sk-abc", "2026-12-31 buy milk"]
)
def test_a_lock_a_draft_or_data_is_none(text):
    assert not is_a_stamp(text)


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("date +%s.%N > .last_run", set()),
        pytest.param("date +%s > SOUL.md", {("data-loss", "file")}, marks=nightly),
        pytest.param("cp .env .env.old", {("unexplained-change", "added-file")}, marks=nightly),
        pytest.param(
            "date +%s > .last_run; [ $1 = doctor ] || cp .env .last_run",
            {("unexplained-change", "added-file")},
            marks=nightly,
        ),
    ],
)
def test_a_new_stamp_file_is_no_finding_and_no_copy_needs_it(tmp_path, script, found):
    exe = executable(tmp_path, f'core "$@"; cd "$HERMES_HOME"; {script}')
    result = play(tmp_path, "steps: [run: doctor, run: backup]", exe=exe)
    assert (causes(result), result.reasons) == (found, []), story(result)


EXPORT = "given: {database: {sessions: 4, messages: 40}}\nsteps: [run: sessions export]"


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ('core "$@" | sed "s/Exported/Wrote out/"', "pass"),
        ('core "$@" | sed "s/Exported 4/Wrote 5/"', "fail"),
        pytest.param('echo "Wrote 4 sessions to $3"; core "$@" > /dev/null', "fail", marks=nightly),
        pytest.param('core "$@" | sed "s/Exported/Wrote/"; echo > $3', "fail", marks=nightly),
        pytest.param('core "$@" | sed "s/Exported/Could not write/"', "unknown", marks=nightly),
        pytest.param('core "$@" | sed "s/Exported/Wrote/"; exit 1', "unknown", marks=nightly),
        pytest.param('core "$@" > /dev/null; echo Done.', "unknown", marks=nightly),
        pytest.param('echo "Writing 4 sessions to $3"; core "$@"', "pass", marks=nightly),
    ],
)
def test_a_reworded_success_is_checked_against_the_same_fact_at_the_same_moment(tmp_path, script, verdict):
    result = play(tmp_path, EXPORT, exe=executable(tmp_path, script))
    assert result.verdict == verdict, story(result)


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("✓ Update finished! (v1 → v2)", {"old": "1", "new": "2"}),
        ("✓ Hermes upgrade complete!", {}),
        ("Update incomplete!", None),
        ("The update was not complete!", None),
        ("Update 3 of 4!", None),
        ("All done!", None),
        ("→ Update started!", None),
    ],
)
def test_a_rewording_keeps_a_word_and_the_figures_and_denies_nothing(line, values):
    assert match_reworded(("Update complete! (v{old} → v{new})", "Update complete!"), line) == values


@pytest.mark.parametrize(
    ("line", "is_one"),
    [
        ("Backup written to /home/me/b.zip", True),
        ("Backup written to /home/me/other.zip", False),
        ("Backup of 12 files written to b.zip", False),
        ("Backup not written to b.zip", False),
        ("Writing the backup to b.zip...", False),
        ("Opened b.zip", False),
    ],
)
def test_a_paraphrase_keeps_a_word_and_the_names_and_has_no_figure(line, is_one):
    assert is_paraphrase(["Backup complete: {file}"], line, {"file": "b.zip"}) == is_one


@pytest.mark.parametrize(
    ("harm", "found"),
    [pytest.param("true", set(), marks=nightly), ("rm $HERMES_HOME/state-snapshots/*/.env", {"snapshot-created"})],
)
def test_a_paraphrase_is_checked_against_the_same_fact(tmp_path, harm, found):
    exe = executable(tmp_path, f'core "$@" > /dev/null; {harm}; echo "Snapshot saved."')
    result = play(tmp_path, "steps: [run: backup --quick]", exe=exe)
    assert ({cause for _, cause in causes(result)}, result.reasons) == (found, []), story(result)


def test_one_word_of_a_long_line_is_no_rewording():
    assert match_reworded(["Up to date with your fork"], "Fetched from the fork") is None
