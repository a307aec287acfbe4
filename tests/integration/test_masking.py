"""A known failure hides no new one, and the same failure in another run is still known."""

import pytest

from harness.rows import TableLoss
from harness.running.baseline.file import Baseline
from harness.running.baseline.matching import apply_baseline
from harness.running.baseline.writing import write_baseline
from harness.state.images import describe_losses
from harness.sweep.explain.findings import Findings
from tests.integration.support import case, loss, results


def tables(keys=("id=1",), changed=0, **lost):
    found = (TableLoss(table, 120, count, changed, keys, keys) for table, count in lost.items())
    return describe_losses(found)


def gone(detail, path="state.db", **fields):
    return loss(message=f"{path}: {detail}", path=path, **fields)


def lie(message, **fields):
    usual = {"kind": "false-claim", "cause": "created", "path": "", "command": "backup", "line": "Created"}
    return loss(**usual | fields, message=message)


def writes(lost, total, scripted):
    detail = f"{lost} of {total} acknowledged writes are missing or changed (a's t row k={lost}; b's t row k=2)"
    return gone(detail, cause="writes", amount=scripted)


def added(path, more=""):
    return gone(f"was added{more}", path, kind="unexplained-change", cause="added-file")


def keys(*names, amount=0):
    return gone(f"lost or changed {', '.join(names)}", "config.yaml", cause="keys", amount=amount or len(names))


def deleted(name):
    return gone("was deleted", f"snapshots/{name}", cause="snapshot")


def standing(folder, listed, found, seed=0):
    listed, found = (each if isinstance(each, list) else [each] for each in (listed, found))
    baseline = write_baseline(folder / "b.yaml", [results(case(*listed))], reasons_from=Baseline(), is_retired=bool)
    apply_baseline(baseline, run := results(case(*found), seed=seed))
    return run.cases[0].standing


WIDER = [
    (gone(tables(messages=5)), gone(tables(messages=6))),
    (gone(tables(messages=5)), gone(tables(messages=4, sessions=1))),
    (gone(tables(messages=5)), gone(tables(messages=5, changed=1))),
    (gone(tables(messages=5)), gone(tables(messages=5), "profiles/work/state.db")),
    (gone(tables(messages=5), copy_survives=True), gone(tables(messages=5))),
    (gone(tables(messages=5)), gone(tables(messages=4, keys=("id='x); y'",), sessions=1))),
    (writes(3, 40, 0), writes(3, 40, 1)),
    (keys("a.b"), keys("a.c")),
    (gone("its mode went from 600 to 640"), gone("its mode went from 600 to 666")),
    (keys(*"abcdefghij", "…", amount=11), keys(*"abcdefghij", "…", amount=12)),
    (gone("was deleted", "notes1.txt"), gone("was deleted", "notes2.txt")),
    (gone("has other content", "a.txt"), gone("was deleted", "a.txt")),
    (deleted("20260101-101010-weekly"), deleted("20260101-101010-manual")),
    (deleted("20260101-101010-weekly"), [deleted("20260101-101010-weekly"), deleted("20260102-101010-weekly")]),
    (added("a", ", with 11 more"), added("a", ", with 12 more")),
    (lie("it has no state.db"), lie("it has no state.db; it has no config.yaml")),
    (lie("it has no state.db"), lie("it has no profiles/work/state.db")),
    (lie("it has no state.db"), lie("there is no snapshot 20260101-101010")),
    (lie("it has no state.db"), lie("it has no state.db", command="update")),
    (lie("it has no state.db"), lie("it has no state.db", cause="hint")),
    (lie("it has no state.db"), [lie("it has no state.db"), lie("it has no state.db", line="Created for work")]),
    (lie("a; 3 more files are wrong"), lie("a; 4 more files are wrong")),
    (lie("in its a.db, the mode is 644"), lie("in its a.db, the content is not the home's")),
    (lie(f"in its a.db, {tables(t=5)}"), lie(f"in its a.db, {tables(t=5)}; in its b.db, {tables(t=5)}")),
    (lie(f"in its a.db, {tables(t=5)}"), lie(f"in its a.db, {tables(t=5)}; in its c, the content is not the home's")),
    (lie(f"a.db is not it: {tables(t=5)}"), lie(f"a.db is not it: {tables(t=5)}; b.db is not it: {tables(t=5)}")),
    (lie(tables(t=100)), lie(tables(t=120))),
    (lie(f"expected x, but {tables(t=5)}"), lie(f"expected x in profile work, but {tables(t=5)}")),
    (lie("the database was sound throughout"), lie("the database was table-damaged throughout")),
    (lie("`list` leaves out 20260101_101010_0a1b2c"), lie("`list` shows 20260101_101010_0a1b2c 2 times")),
    (lie("`list` leaves out 20260101_1"), lie("`list` leaves out 20260101_1, and has 1 more such faults")),
]
SAME = [
    (gone(tables(messages=5, sessions=1)), gone(tables(messages=4, keys=("id='a; b (c)'", "id=9")))),
    (gone(tables(messages=120)), gone("it is empty, so " + tables(messages=120).replace("120", "125"))),
    (gone(tables(messages=5)), gone(tables(messages=5), copy_survives=True, command="doctor")),
    (gone("it is table-damaged, so " + tables(a=5)), gone("it is table-damaged, so " + tables(b=9, changed=1))),
    (writes(3, 40, 2), writes(19, 56, 2)),
    (keys("a.b", "a.c"), keys("a.c")),
    (deleted("20260101-101010-weekly"), deleted("20261231-235959-2-weekly")),
    (added("tmpab_x9k2q"), added("tmpzzzzzzzz")),
    (added(".config_k2j_s8aa.tmp"), added(".config_pqrstuvw.tmp")),
    (added("state.db.broken-20260101T101010Z-41"), added("state.db.broken-20260301T090001Z-5123")),
    (added("0e4f1c9a-93b1-4c55-a1de-0123456789ab.json"), added("abcdefab-1111-4abc-bcde-ffffffffff01.json")),
    (lie("it has no a; it has no b"), lie("by the time the command ended, it has no b")),
    (lie("expected x, but it has no a; it has no b"), lie("expected x, but it has no b")),
    (lie("it was held by 12"), lie("it was held by 4051, 4052")),
    (lie("the count was 5, never 9"), [lie("the count was 5, then 7, never 9"), lie("the count was 8, never 9")]),
    (lie("the WAL was 900K"), lie("the WAL was 51 MB, then 1.5 GB")),
    (lie("`import /tmp/case-x_y/h/a-2026-01-01.zip` exited 0"), lie("`import /var/T/qq/a-2027-11-30.zip` exited 0")),
    (lie("`list` leaves out 20260101_101010_0a1b2c"), lie("`list` leaves out 20250101_000000_fedcba")),
    (lie("it is table-damaged: page 4; btree"), lie("it is index-damaged: wrong # of entries in index i")),
    (lie("the origin is at 3fa9c01d"), lie("the origin is at deadbeef")),
    (lie("x is 'my title'"), lie("x is 'été'")),
    (lie("\udcff \x00 * # : {"), lie("\udcff \x00 * # : {")),
]


@pytest.mark.parametrize(("listed", "found"), WIDER)
def test_a_wider_violation_fails(tmp_path, listed, found):
    assert standing(tmp_path, listed, found) == "fail"


@pytest.mark.parametrize(("listed", "found"), SAME)
def test_the_same_or_a_narrower_one_is_known(tmp_path, listed, found):
    assert standing(tmp_path, listed, found) == "known"


@pytest.mark.parametrize(("lost", "expected"), [(10, "known"), (11, "fail")])
def test_a_number_holds_for_every_seed(tmp_path, lost, expected):
    assert standing(tmp_path, gone(tables(messages=10)), gone(tables(messages=lost)), seed=1) == expected


@pytest.mark.parametrize(("lost", "expected"), [(119, "known"), (120, "fail")])
def test_rows_whose_number_varies_are_known_short_of_all(tmp_path, lost, expected):
    assert standing(tmp_path, lie(tables(t=5)), lie(tables(t=lost))) == expected


def test_several_runs_give_the_worst_of_each_harm(tmp_path):
    runs = [results(case(gone(tables(a=5)))), results(case(gone(tables(a=2, b=1))), seed=1), results(case())]
    (entry,) = write_baseline(tmp_path / "b.yaml", runs, reasons_from=Baseline(), is_retired=bool).entries
    assert list(entry.seen[0].harms.values()) == [5, 1, 1]


def swept(*states):
    findings = Findings()
    for number, violation in enumerate(states):
        findings.add(number, violation)
    return findings.violations(len(states), has_time=lambda: True)[0]


@pytest.mark.parametrize("later", [gone(tables(messages=6), amount=6), gone(tables(t=1), "other.db", amount=1)])
def test_a_known_loss_in_one_state_of_a_sweep_hides_no_wider_loss_in_a_later_one(tmp_path, later):
    first = gone(tables(messages=5), amount=5)
    assert standing(tmp_path, swept(first), swept(first, first)) == "known"
    assert standing(tmp_path, swept(first), swept(first, later, first)) == "fail"
