"""The replay of docs/findings.md, on a recipe that needs no package."""

import shutil
import signal
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from findings import __main__ as command
from findings import page, recipe

RECIPE = """
program = "a script"
install = { debian = ["dash=1:0.5.12-*"] }
env = { HOME = "$HERMES_HOME" }
setup = "echo old > list"

[[work]]
name = "save"
command = "sh -c 'echo new > ~/list'"
options = "--faults kill"
"""
ALARM = """
[[work.alarms]]
causes = ["rewritten-in-place:*"]
what = "It is left empty."
where = "A kill."
fault = "write:signal=KILL"
path = "list"
harm = "test ! -s list"
docs = "It has none."
"""
RACE = """
program = "a counter"
install = { debian = ["dash=1:0.5.12-*"] }
setup = "echo 0 > count; echo 'read n < count; echo $((n + 1)) > new.$$; mv new.$$ count' > add"

[[work]]
name = "add"
command = "sh add"
options = "--faults race --beside 'sh add'"

[[work.alarms]]
causes = ["*"]
what = "One of two additions is lost."
where = "Two at once."
involves = ["race"]
script = "stop_after first openat count sh add; sh add; resume first"
harm = "test $STATUS = 0 && grep -x 1 count"
docs = "It has none."
"""
STRACE = 'fault = "write:signal=KILL"\npath = "list"'
CAREFUL = RECIPE.replace("echo new > ~/list", "echo new > t; mv t list")
needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")


@pytest.fixture
def replay(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "installed", lambda packages: nullcontext({"PREFIX": str(tmp_path)}))

    def run(text, *words):
        (tmp_path / "mine.toml").write_text(text)
        ran = CliRunner().invoke(command.main, [str(tmp_path / "mine.toml"), *words], catch_exceptions=False)
        return ran.exit_code, ran.output

    return run


def test_every_recipe_loads_and_the_page_is_what_they_give():
    programs = {recipe.load(name).program for name in recipe.names()}
    assert len({each.casefold() for each in programs}) == len(programs) > 0, "one program would be counted twice"
    assert page.PAGE.read_text() == page.renewed(), "run python -m findings --write-page"


@pytest.mark.parametrize(
    ("text", "way", "status", "words"),
    [
        (RECIPE + ALARM, "--sweep", 0, "1 of 1 as expected"),
        (RECIPE, "--sweep", 1, "new alarm: rewritten-in-place:list"),
        (CAREFUL + ALARM, "--sweep", 1, "no longer shows: It is left empty."),
        (RECIPE.replace("echo old", "false"), "--sweep", 3, "the set-up exited 1"),
        *(
            pytest.param(text, "--real", status, words, marks=needs_strace)
            for text, status, words in [
                (RECIPE + ALARM, 0, "1 of 1 as expected"),
                (CAREFUL + ALARM, 1, "not reproduced"),
                (RECIPE + ALARM.replace("test ! -s list", "! grep old list"), 1, "after a clean run too"),
                (RECIPE + ALARM.replace("test ! -s list", "! grep new list"), 1, "before the command too"),
                (RACE, 0, "1 of 1 as expected"),
                (RACE.replace("openat count", "openat other"), 1, "it ended before openat other"),
                (RACE.replace("grep -x 1", "! grep -x 0"), 1, "after a serial order too"),
                (RECIPE + ALARM.replace(STRACE, 'fault = "none"').replace("test ! -s", "! grep old"), 0, "1 of 1"),
                (CAREFUL.replace("mv t", "cp -n t") + ALARM.replace(STRACE, 'damage = ": > list"'), 1, "damage alone"),
            ]
        ),
        (RACE.replace(" --beside 'sh add'", ""), "--real", 2, "a race needs --beside"),
        (RECIPE.replace("=1:0.5.12-*", ""), "--sweep", 2, "dash has no version"),
        (RECIPE + ALARM.replace("It has none.", ""), "--sweep", 2, "a finding needs where and docs"),
    ],
    ids=lambda value: "" if "\n" in str(value) else value,
)
def test_the_replay_says_how_a_run_differs_from_its_recipe(replay, text, way, status, words):
    code, output = replay(text, way)
    assert (code, words in output) == (status, True), output


@needs_strace
@pytest.mark.parametrize("name", ["INT", "HUP"])
def test_a_signal_strikes_although_the_replay_was_started_with_it_ignored(replay, name):
    number = signal.Signals[f"SIG{name}"]
    handler = signal.signal(number, signal.SIG_IGN)  # As a shell's `&` and nohup do.
    try:
        code, output = replay(RECIPE + ALARM.replace("write:signal=KILL", f"openat:signal={name}"), "--real")
    finally:
        signal.signal(number, handler)
    assert code == 0, output
