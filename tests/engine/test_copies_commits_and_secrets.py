"""Links that pass for copies, forgotten modes, lost commits, shown secrets, and counts of affected rows."""

import sys

import pytest

from harness.report.story import story
from tests.engine.test_unexplained_changes import on_app
from tests.playing import causes, executable, play

REZIP = """
import sys, zipfile
with zipfile.ZipFile(sys.argv[1]) as old:
    members = [(member, old.read(member)) for member in old.infolist()]
with zipfile.ZipFile(sys.argv[1], "w") as new:
    for member, data in members:
        new.writestr(member, data)
        member.external_attr = int(sys.argv[2], 0)
"""


def messages(result):
    return "\n".join(violation.message for violation in result.violations)


def test_a_link_to_the_live_file_is_no_snapshot_of_it(tmp_path):
    links = "ln -sf $HERMES_HOME/config.yaml .; ln -f $HERMES_HOME/.env ."
    program = executable(tmp_path, f'said=$(core "$@"); cd $HERMES_HOME/state-snapshots/*/; {links}; echo "$said"')
    result = play(tmp_path, "steps: [run: backup --quick]", exe=program)
    assert "in its .env, there is a link, and no copy; in its config.yaml, there is a link" in messages(result)


@pytest.mark.parametrize(
    ("copy", "fault"),
    [
        ("ln app.db copy", "there is a link"),
        ("cp app.db copy; sql copy 'DROP INDEX by_body'", "the index by_body was dropped"),
        ("cp app.db copy; chmod 666 copy", "the mode is 666"),
    ],
)
def test_any_announced_copy_gets_the_whole_comparison(tmp_path, copy, fault):
    claims = "format: 2\nclaims: {copied: {says: 'Copied to {path}', fact: copy-complete}}"
    assert fault in messages(on_app(tmp_path, f"{copy}; echo Copied to copy", claims, verb="adds: copy"))


@pytest.mark.parametrize(
    ("attributes", "fault"),
    [(0, "in its .env, the mode is 644, and the home's is 600"), (0o600 << 16, "tidy.sh, the mode is 600")],
)
def test_an_archive_keeps_secrets_private_and_scripts_runnable(tmp_path, attributes, fault):
    (tmp_path / "rezip.py").write_text(REZIP)
    program = executable(tmp_path, f'core "$@"; {sys.executable} {tmp_path}/rezip.py $3 {attributes}')
    assert fault in messages(play(tmp_path, "steps: [run: backup]", exe=program))


@pytest.mark.parametrize(
    ("deed", "found"),
    [
        ("git branch -D mine", {("data-loss", "commits")}),
        ("git stash drop stash@{1}", {("data-loss", "commits")}),
        ("git rebase -q main mine; git switch -q main; git branch -m mine ours; git branch -D merged", set()),
    ],
)
def test_an_update_may_move_refs_but_not_lose_an_unpushed_commit(tmp_path, deed, found):
    git = 'git() { command git -c user.name=me -c user.email=me@example.org "$@"; }; cd $HERMES_HOME/hermes-agent'
    (tmp_path / "work.sh").write_text(
        f"{git}; git branch merged; git switch -qc mine; echo x > mine; git add mine; git commit -qm Mine\n"
        "git switch -q main; for n in 1 2; do echo $n > draft; git add draft; git stash -q; done"
    )
    script = f"""
    given: {{origin: ahead}}
    steps: [shell: . {tmp_path}/work.sh, {{run: update, changes: hermes-agent/.git/*}}]
    """
    result = play(tmp_path, script, exe=executable(tmp_path, f'core "$@"; {git}; {deed}'))
    assert (causes(result), result.reasons) == (found, []), story(result)


@pytest.mark.parametrize(
    ("printer", "step", "verdict"),
    [
        ("cat .env", "go", "fail"),
        (r"printf 'hunter2-\033[1mhunter2\n'", "go", "fail"),
        ("echo hunter2-hunter2", "go, with: {key: api_key}", "pass"),
        ("grep MODEL .env; echo hunt...", "go", "pass"),
    ],
)
def test_no_line_shows_a_secret_that_was_not_asked_for(tmp_path, printer, step, verdict):
    steps = f'{{put: .env, text: "API_KEY=hunter2-hunter2\\nMODEL=some-long-name"}}, {{run: {step}}}'
    verb = "arguments: 'go {key}', defaults: {key: other}"
    result = on_app(tmp_path, printer, "format: 2\nsecrets: '.env:*key'", steps, verb)
    assert result.verdict == verdict, story(result)
    if verdict == "fail":
        assert messages(result) == "`app go other` shows the secret API_KEY of .env on the terminal"
        assert not any("hunter2" in moment.text for moment in result.timeline if moment.lane != "harness")


@pytest.mark.parametrize(
    ("statements", "said", "wrong"),
    [
        ("SELECT 1", "1 added, 1 changed, 1 deleted", {"added", "changed", "deleted"}),
        (
            "INSERT INTO notes VALUES (2, 2), (3, 3); DELETE FROM notes WHERE id = 1",
            "2 added, 0 changed, 1 deleted",
            (),
        ),
        ("UPDATE notes SET body = 9", "1 added, 1 changed, 0 deleted", {"added"}),
    ],
)
def test_a_count_of_affected_rows_is_no_total(tmp_path, statements, said, wrong):
    keys = """format: 2
claims:
  added: {says: "{count} added", fact: rows-added, with: {table: notes}}
  changed: {says: "added, {count} changed", fact: rows-changed, with: {table: notes}}
  deleted: {says: "changed, {count} deleted", fact: rows-deleted, with: {table: notes}}
"""
    result = on_app(tmp_path, f"sql app.db '{statements}'; echo {said}", keys, verb="changes: 'app.db:notes'")
    assert causes(result) == {("false-claim", claim) for claim in wrong}


@pytest.mark.parametrize(
    ("harm", "changes", "cause"),
    [
        ("sql app.db 'DELETE FROM notes'", "app.db:notes", "foreign-keys"),
        ("sql app.db 'DELETE FROM notes'", "app.db", "foreign-keys"),
        ("truncate -s 5000 app.db", "app.db", "database"),
    ],
)
def test_a_database_that_may_change_must_not_be_corrupted(tmp_path, harm, changes, cause):
    tags = "sql app.db 'CREATE TABLE tags (note REFERENCES notes); INSERT INTO tags VALUES (1)'"
    steps = f"{{run: other, changes: 'app.db:tags'}}, {{run: go, changes: '{changes}'}}"
    result = on_app(tmp_path, f"if [ $1 = other ]; then {tags}; else {harm}; fi", steps=steps)
    assert causes(result) == {("corruption", cause)}
