"""A timeline marks the call that did the harm, however long the history is."""

import pytest

from harness.blame import blame, roles
from harness.checks.loss import check_loss
from harness.history import FileEvent, Finished, Gone, Happened, History, Printed, Started, Step, Wrote
from harness.report.lanes import lanes
from harness.targets.load import built_in_target
from harness.timeline import timeline
from harness.verdicts import Violation
from tests.integration.support import case


def play(history, verb, *calls):
    history.add(Started(command=verb, verb=verb, profile="default", line=verb))
    for text in calls:
        history.add(FileEvent(owner=verb, text=text))
    history.add(Printed(command=verb, stream="terminal", text=f"{verb} is done"))
    history.add(Finished(command=verb, status=0, how="exited"))


def judged(history, **gone):
    history.add(Gone(**{"what": "rows", "path": "a.db", "detail": "is short"} | gone))
    found = check_loss(history, built_in_target("reference"))
    (violation,) = [blame(each, history) for each in found if isinstance(each, Violation)]
    return violation, timeline(history, {violation.at}, roles([violation], history))


@pytest.fixture
def history(tmp_path):
    return History.create(tmp_path / "history.jsonl")


def test_the_harmful_call_is_shown_from_the_middle_of_a_long_history(history):
    noise = [f"open for writing cache/{number}" for number in range(3100)]
    play(history, "doctor", "open for writing a.db")
    play(history, "import", *noise, "rename new -> a.db", "unlink a.db: EACCES", "unlink a.db.old", *noise)
    violation, moments = judged(history)
    assert (violation.command, len(moments) < 600) == ("import", True)
    assert "gap" in {each.kind for each in moments}
    for in_full in (True, False):
        stretches = lanes(case(violation, timeline=moments), in_full).stretches
        shown = [(one.role, one.text) for each in stretches if not each.is_folded for one in each.moments if one.role]
        assert shown == [
            ("harm", "rename new -> a.db"),
            ("evidence", "unlink a.db: EACCES"),
            ("evidence", "import is done"),
        ]


def test_a_checkpoints_truncation_is_not_taken_for_the_harm(history):
    play(history, "update", "truncate a.db", "open for writing a.db")
    violation, moments = judged(history)
    assert (violation.command, [each.role for each in moments if each.kind == "file"]) == ("update", ["suspect"] * 2)


def test_an_open_that_empties_the_file_is_the_harm(history):
    play(history, "update", "open for writing a.db", "open and empty a.db", "open for writing a.db", "unlink a.db-wal")
    violation, moments = judged(history)
    assert [each.role for each in moments if each.kind == "file"] == ["", "harm", "", ""]
    assert violation.command == "update"


def test_with_two_commands_that_wrote_the_file_neither_is_blamed(history):
    play(history, "doctor", "open for writing a.db")
    play(history, "import", "open for writing a.db")
    violation, moments = judged(history)
    assert (violation.command, [each.lane for each in moments if each.role == "suspect"]) == ("", ["doctor", "import"])


@pytest.mark.parametrize(
    ("restorer", "origin"), [("update", "written after the snapshot that was restored"), ("x", "")]
)
def test_rows_are_put_down_to_a_restore_by_the_same_command(history, restorer, origin):
    play(history, "update", "open for writing a.db")
    history.add(Happened(command=restorer, what="restore", profile="default", name="old"))
    assert judged(history)[0].origin == origin


def test_lost_writes_are_marked_and_only_scripted_ones_are_counted(history):
    def write():
        return history.add(Wrote(actor="a", profile="", began_at=history.length, rows=[], outcome="acknowledged"))

    history.add(Step(text="a saves 2 messages"))
    write()
    lost = [write()]
    history.add(Started(command="doctor", verb="doctor", profile="default", line="doctor"))
    lost.append(write())
    violation, moments = judged(history, what="writes", writes=[each.began_at for each in lost])
    assert (violation.amount, [each.at for each in moments if each.role == "lost"]) == (1, [each.at for each in lost])
