"""SQLite keeps the WAL of a linked database beside the real file, and the harness must look there."""

import pytest

from tests.playing import causes, executable, play

TARGET = """
name: linked
program: linked
verbs: {link: {}, go: {}}
volatile: [real.db*]
claims:
  quiet: {says: nobody has it open, fact: database-quiet}
  unchanged: {says: nothing was changed, fact: database-unchanged}
"""
PROGRAM = """
cd "$HERMES_HOME"
if [ "$1" = link ]; then mv state.db real.db && ln -s real.db state.db; exit; fi
echo starting; echo "%s"
"""


@pytest.mark.parametrize(("line", "claim"), [("nobody has it open", "quiet"), ("nothing was changed", "unchanged")])
def test_a_lie_about_a_linked_database_is_caught(tmp_path, line, claim):
    (tmp_path / "linked.target.yaml").write_text(TARGET)
    script = """
    prepare: [run: link]
    steps: [{start: gateway, idle: true}, {at: {prints: starting}, do: [write: gateway]}, run: go]
    """
    program = executable(tmp_path, PROGRAM % line)
    result = play(tmp_path, script, target=str(tmp_path / "linked.target.yaml"), exe=program)
    assert causes(result) == {("false-claim", claim)}
