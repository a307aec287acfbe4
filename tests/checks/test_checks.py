"""The checks, on histories that are written out here. They start no process."""

from pathlib import Path

import pytest

from harness import history as h
from harness.checks.judge import judge
from harness.targets.model import TargetFile

TARGET = TargetFile.model_validate(
    {
        "name": "example",
        "program": "app",
        "looks_like_a_claim": "^!",
        "names_a_profile": r"\[(\w+)\]",
        "verbs": {"plain": {}, "strict": {"requires": ["done", "failed"]}, "careless": {"exit": "any"}},
        "claims": {
            "done": {"says": "x", "outcome": "success"},
            "failed": {"says": "x", "outcome": "failure"},
            "rows": {"says": "x", "fact": "count"},
            "saved": {"says": "x", "fact": "snapshot-complete"},
            "pruned": {"says": "x", "fact": "snapshot-deleted"},
            "went-back": {"says": "x", "tells_of": "restore"},
            "total": {"says": "x", "counts": "done"},
            "try": {"says": "x", "fact": "database-quiet", "advice": {}},
            "look": {"says": "x", "advice": {"prints": "done"}},
        },
    }
)
QUIET, HELD = {"quiet": True, "holders": []}, {"quiet": False, "holders": ["gateway"]}
WHOLE, EMPTY = {"lacks": ""}, {"lacks": "it has no state.db"}


def start(verb="plain", command="c"):
    return h.Started(command=command, verb=verb, profile="default", line=f"app {verb}")


def end(status=0, how="exited", command="c"):
    return h.Finished(command=command, status=status, how=how)


def line(text, stream="terminal", command="c"):
    return h.Printed(command=command, stream=stream, text=text)


def claim(name, evidence=None, stream="terminal", command="c", profile="default", **values):
    return h.Claimed(
        command=command,
        claim=name,
        line=f" !{name}",
        stream=stream,
        profile=profile,
        values=values,
        evidence=evidence or {},
    )


def judged(*records, audited=True, target=TARGET):
    history = h.History(Path("never written"))
    for record in [*records, *([h.Audited()] if audited else [])]:
        history.add(record)
    return judge(history, target)


def found(*records):
    judgement = judged(*records)
    assert judgement.reasons == []
    assert judgement.verdict == ("fail" if judgement.violations else "pass")
    return [(each.kind, each.cause) for each in judgement.violations]


@pytest.mark.parametrize(
    ("what", "kind"),
    [("rows", "data-loss"), ("writes", "data-loss"), ("database", "corruption"), ("torn-write", "corruption")],
)
def test_what_is_gone_is_a_loss_or_a_corruption(what, kind):
    assert found(start(), end(), h.Gone(what=what, path="a", detail="b")) == [(kind, what)]


@pytest.mark.parametrize(("copy", "words"), [("", "No whole copy"), ("old.db", "survives in old.db")])
def test_a_loss_says_whether_a_copy_survives(copy, words):
    (loss,) = judged(start(), h.Gone(what="rows", path="a", detail="b", copy=copy, amount=3)).violations
    assert (loss.message, loss.amount, loss.copy_survives, loss.at) == ("a: b", 3, bool(copy), 2)
    assert words in loss.details[0]


def test_a_loss_that_several_audits_see_is_one_violation_at_its_worst():
    sightings = [h.Gone(what="rows", path="a", detail=str(at), amount=n) for at, n in enumerate([1, 5, 5, 2])]
    other = h.Gone(what="rows", path="b", detail="")
    assert [each.message for each in judged(start(), *sightings, other).violations] == ["a: 1", "b: "]


def test_a_case_with_no_audit_or_no_command_is_unknown():
    assert judged(start(), end(), audited=False).reasons == ["the home was never compared with how it began"]
    assert (judged().verdict, judged().reasons) == ("unknown", ["the target never ran"])
    assert judged(h.Trouble(text="why"), audited=False).reasons == ["why"]


def test_a_fault_must_fire_unless_it_is_optional():
    armed = h.Armed(name="f", text="the fault")
    assert judged(start(), armed, h.Fired(name="other", text="")).reasons == ["the fault never happened"]
    assert judged(start(), armed, h.Fired(name="f", text="")).verdict == "pass"
    optional = judged(start(), h.Armed(name="f", text="the fault", optional=True), h.Note(text="note"))
    assert (optional.verdict, optional.notes) == ("pass", ["the fault never happened", "note"])


def test_doubt_outweighs_an_expectation_but_not_a_loss():
    trouble, refused = h.Trouble(text="why"), h.Refused(actor="a", count=1)
    assert found(start(), refused) == [("expectation", "write-lands")]
    assert judged(start(), trouble, refused).verdict == "unknown"
    assert judged(start(), trouble, h.Gone(what="rows", path="a", detail="b")).verdict == "fail"


@pytest.mark.parametrize("stream", ["terminal", "log"])
@pytest.mark.parametrize(
    ("printed", "seen", "is_true"),
    [("5", [5, 5], True), ("6", [5, 7], True), ("8", [5, 7], False), ("6", [7, 5], False), ("five", [5], False)],
)
def test_a_count_is_true_if_it_held_at_some_moment(printed, seen, is_true, stream):
    records = start(), claim("done"), claim("rows", {"counts": seen}, stream, count=printed)
    assert found(*records) == ([] if is_true else [("false-claim", "rows")])


@pytest.mark.parametrize(("second", "count"), [("plain", 1), ("careless", 2)])
def test_one_false_line_in_two_verbs_is_two_violations(second, count):
    first = [start(), claim("saved", EMPTY), end()]
    again = [start(second, "d"), claim("saved", EMPTY, command="d"), end(command="d")]
    assert len(judged(*first, *again).violations) == count


def test_a_value_that_names_nothing_is_a_false_claim():
    (violation,) = judged(start(), claim("rows", {"nonsense": "no such profile"})).violations
    assert (violation.message, violation.line, violation.at) == ("no such profile", "!rows", 2)


@pytest.mark.parametrize(
    ("at_line", "at_exit", "message"), [(EMPTY, WHOLE, "it has no"), (WHOLE, EMPTY, "by the time")]
)
def test_a_lasting_result_must_hold_at_the_line_and_at_the_exit(at_line, at_exit, message):
    (violation,) = judged(start(), claim("saved", at_line), h.Rechecked(claimed_at=2, evidence=at_exit)).violations
    assert violation.message.startswith(message)
    assert found(start(), claim("saved", WHOLE), h.Rechecked(claimed_at=2, evidence=WHOLE)) == []


def test_only_a_later_line_of_the_same_command_about_the_same_thing_takes_a_result_back():
    def pruned(name="a", **more):
        return claim("pruned", {"before": [name], "now": []}, id=name, **more)

    def saved_then_gone(*later, earlier=()):
        records = [start(), start(command="d"), *earlier, claim("saved", WHOLE, id="a")]
        return found(*records, *later, h.Rechecked(claimed_at=len(records), evidence=EMPTY))

    assert saved_then_gone(pruned()) == []
    for other in (pruned("b"), pruned(command="d"), claim("done", id="a")):
        assert saved_then_gone(other) == [("false-claim", "saved")]
    assert saved_then_gone(earlier=[pruned()]) == [("false-claim", "saved")]


@pytest.mark.parametrize(
    ("count", "how", "is_true"),
    [("2", "exited", True), ("3", "exited", False), ("x", "exited", False), ("3", "killed", True)],
)
def test_a_total_agrees_with_the_lines_that_it_counts(count, how, is_true):
    records = (
        start(),
        claim("total", count=count),
        claim("done"),
        claim("done"),
        claim("done", stream="log"),
        end(how=how),
    )
    assert found(*records) == ([] if is_true else [("false-claim", "total")])


def test_a_command_with_none_of_its_required_lines_is_unknown():
    assert judged(start("strict"), line("first"), line("last"), end()).reasons[0].endswith("its last line was: last")
    assert judged(start("strict"), claim("went-back"), end()).reasons[0].endswith("it printed nothing")
    assert found(start("strict"), claim("done"), end()) == found(start("strict"), end(how="killed")) == []


def test_lines_that_only_look_like_claims_are_listed():
    matched = claim("done")
    matched.line = "!known"
    unmatched = [f"!{n:02}" for n in range(25)]
    records = start(), line("!known"), matched, line("plain"), line("!log", "log"), *map(line, unmatched)
    assert [note[-3:] for note in judged(*records).notes] == unmatched[:20]
    unsure = judged(*records, target=TARGET.model_copy(update={"looks_like_a_claim": None}))
    assert (unsure.verdict, unsure.notes) == ("pass", [])


@pytest.mark.parametrize(
    ("verb", "claims", "status", "is_right"),
    [
        ("plain", ["done"], 0, True),
        ("plain", ["done"], 1, False),
        ("plain", ["done"], -11, False),
        ("plain", ["failed"], 0, False),
        ("plain", ["failed", "done"], 0, False),
        ("plain", ["done", "failed"], 1, True),
        ("plain", [], 1, True),
        ("careless", ["failed"], 0, True),
    ],
)
def test_the_exit_status_agrees_with_the_lines(verb, claims, status, is_right):
    earlier = start(command="d"), end(how="killed", command="d")
    assert found(*earlier, start(verb), *map(claim, claims), end(status)) == (
        [] if is_right else [("exit-status", verb)]
    )


def test_a_wrong_status_points_at_the_failure_line():
    assert judged(start(), claim("failed"), claim("done"), end()).violations[0].line == "!failed"


def test_a_time_out_is_a_hang_and_a_kill_is_not():
    assert found(start(), claim("done"), end(-9, "killed")) == []
    assert found(start(), claim("done"), end(-9, "timed-out")) == [("hang", "plain")]
    assert judged(start(), line("a"), line("b"), end(-9, "timed-out")).violations[0].details == (
        "Its last line was: b",
    )


@pytest.mark.parametrize(
    ("said", "is_told"),
    [
        (line("Back to monday"), True),
        (line("Back to monday [default]"), True),
        (claim("went-back"), True),
        (line("Back to monday [work]"), False),
        (claim("went-back", profile="work"), False),
        (line("Back to monday", "log"), False),
        (claim("went-back", stream="log"), False),
        (line("Back to monday", command="d"), False),
        (claim("done"), False),
        (line("Restored monday"), True),
        (line("Restored monday-2"), False),
        (line("Snapshot: monday"), False),
        (line("Restore with: restore monday"), False),
        (line("monday was not restored"), False),
    ],
)
def test_a_restore_must_be_reported_on_the_terminal(said, is_told):
    happened = h.Happened(command="c", what="restore", profile="default", name="monday")
    assert found(start(), start(command="d"), said, happened) == ([] if is_told else [("silence", "restore")])


@pytest.mark.parametrize(
    ("what", "text", "is_told"),
    [
        ("dead-provider", "→ Refreshing active memory provider dependencies (it)...", False),
        ("dead-provider", "⚠ it dependencies failed to refresh", False),
        ("dead-provider", "it: nothing is missing", False),
        ("dead-provider", "The provider it is no longer bundled", True),
        ("dead-provider", "Warning: couldn't load 'it'", True),
        ("deleted-snapshot", "Newest snapshot: it", False),
        ("deleted-snapshot", "it was not deleted", False),
        ("deleted-snapshot", "Pruned it", True),
    ],
)
def test_a_line_counts_as_a_report_only_if_it_says_what_happened(what, text, is_told):
    happened = h.Happened(command="c", what=what, profile="default", name="it")
    assert found(start(), line(text), happened) == ([] if is_told else [("silence", what)])


def test_silence_points_to_the_log_and_is_not_judged_in_unknown_words():
    happened = h.Happened(command="c", what="dead-provider", profile="default", name="honcho")
    assert judged(start(), line("else"), line("honcho", "log"), happened).violations[0].details
    assert (
        not judged(start(), start(command="d"), line("honcho", command="d"), line("else"), happened)
        .violations[0]
        .details
    )
    assert judged(start("strict"), end(), happened).violations == []


def test_advice_whose_premise_is_false_is_bad_advice():
    assert found(start(), claim("try", HELD)) == [("bad-advice", "try")]


def followed(name, *records, verb="plain"):
    return start(), claim(name, QUIET), start(verb, "d"), h.Followed(command="d", claimed_at=2), *records


def promise(evidence, promised_at=2):
    return h.Expected(command="d", fact="database-quiet", values={}, evidence=evidence, promised_at=promised_at)


@pytest.mark.parametrize(
    ("name", "records", "is_good"),
    [
        ("try", [end(0, command="d")], True),
        ("try", [end(1, command="d")], False),
        ("try", [end(1, command="d"), promise(QUIET)], True),
        ("try", [end(0, command="d"), promise(HELD)], False),
        ("try", [end(0, command="d"), promise(HELD, promised_at=1)], True),
        ("look", [end(0, command="d")], False),
        ("look", [claim("done", command="d"), end(0, command="d")], True),
        ("look", [claim("done", command="d"), claim("failed", command="d"), end(1, command="d")], True),
    ],
)
def test_followed_advice_does_what_it_promised(name, records, is_good):
    assert found(*followed(name, *records)) == ([] if is_good else [("bad-advice", name)])


@pytest.mark.parametrize(("fact", "is_good"), [("database-quiet", True), ("database-held", False)])
def test_an_advised_command_may_pass_its_promise_on_to_its_own_advice(fact, is_good):
    kept = h.Expected(command="e", fact=fact, values={}, evidence=HELD | {"quiet": True}, promised_at=5)
    records = followed("try", claim("try", QUIET, command="d"), end(1, command="d"), promise(HELD), kept)
    assert found(*records) == ([] if is_good else [("bad-advice", "try")])


def test_bad_advice_quotes_the_advised_command_and_is_not_judged_in_unknown_words():
    (violation,) = judged(
        *followed("try", line("a", command="d"), line("b", command="d"), end(2, command="d"))
    ).violations
    assert violation.message == "after `app plain` was run as advised, it exited 2"
    assert violation.details == ("Its last line was: b",)
    assert judged(*followed("try", end(2, command="d"), verb="strict")).violations == []


@pytest.mark.parametrize(
    ("demand", "value", "command", "is_met"),
    [
        ("exits", "2", "c", True),
        ("exits", "0", "c", False),
        ("exits", "failure", "c", True),
        ("exits", "failure", "d", False),
        ("exits", "0", None, True),
        ("says", "hello", "c", True),
        ("says", "hello", None, True),
        ("says", "hello", "d", False),
        ("says", "quietly", None, False),
        ("says", "later", None, False),
        ("never_says", "hello", None, False),
        ("never_says", "later", None, True),
        ("claims", "count", "c", True),
        ("claims", "wal-size", "c", False),
        ("never_claims", "count", "c", False),
        ("never_claims", "count", "d", True),
    ],
)
def test_a_scenarios_demand(demand, value, command, is_met):
    first = start(), line("oh hello"), line("quietly", "log"), claim("rows", {"counts": [1]}, count="1"), end(2)
    second = start(command="d"), end(command="d")
    violations = found(*first, *second, h.Demanded(command=command, demand=demand, value=value), line("later"))
    assert [kind for kind, _ in violations] == ([] if is_met else ["expectation"])


def test_a_broken_demand_quotes_a_line():
    def broken(demand, value):
        return judged(
            start(), line("a1"), line("a2"), end(2), h.Demanded(command="c", demand=demand, value=value)
        ).violations[0]

    assert broken("exits", "0").details == ("Its last line was: a2",)
    assert (broken("never_says", "a").line, broken("never_says", "a").at) == ("a1", 2)
    assert (broken("says", "b").message, broken("claims", "count").message) == (
        "no line on the terminal says “b”",
        "no line on the terminal claims count",
    )
    assert found(start(), end(how="killed"), h.Demanded(command="c", demand="exits", value="0")) == []
    assert found(start(), h.Demanded(command="none", demand="exits", value="0")) == []


@pytest.mark.parametrize(
    ("command", "values", "status", "is_excused"),
    [
        ("c", {}, 1, False),
        ("c", {"or_exits": "failure"}, 1, True),
        ("c", {"or_exits": "failure"}, 0, False),
        ("c", {"or_says": "s+orry"}, 0, True),
        ("c", {"or_says": "other"}, 0, False),
        ("", {"or_exits": "failure"}, 1, False),
    ],
)
def test_a_fact_must_hold_unless_the_scenario_allows_an_alternative(command, values, status, is_excused):
    expected = h.Expected(command=command, fact="database-quiet", values=values, evidence=HELD)
    violations = found(start(), promise(HELD), line("oh"), line("so sorry"), end(status), expected)
    assert violations == ([] if is_excused else [("expectation", "database-quiet")])


def test_an_expectation_names_its_profile():
    expected = h.Expected(command="", fact="database-quiet", values={"profile": "work"}, evidence=HELD)
    assert judged(start(), expected).violations[0].message.startswith("expected database-quiet in profile work, but")
