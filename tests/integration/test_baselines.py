import pytest
from hypothesis import given, settings, strategies

from harness.errors import UsageError
from harness.running.baseline.cells import contract, expand
from harness.running.baseline.file import SHIPPED, Baseline, find_baseline, load_baseline
from harness.running.baseline.matching import apply_baseline
from harness.running.baseline.writing import UNREVIEWED, write_baseline
from harness.scenario.library import find_scenarios
from harness.targets.choice import Choice, vocabulary
from harness.verdicts import Fixed, exit_status
from tests.integration.support import case, cases_in, harness, loss, results

LISTED = """\
# Reviewed in March.
format: 1
known:
  - kind: data-loss
    cause: rows  # The importer.
    reason: It drops the newest rows.
    path: state.db
    amount: 5
    copy_survives: true
    cases: ["s[x=1]", "s[x=2]"]
"""
KNOWN = loss(amount=5, copy_survives=True)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "baseline.yaml"
    path.write_text(LISTED)
    return path


def judged(file, *cases, **options):
    run = results(*cases)
    apply_baseline(load_baseline(file), run, **options)
    return run


def rewrite(file, *cases):
    return write_baseline(file, [results(*cases)], reasons_from=Baseline(), is_retired=lambda _: False).entries


def ids(entry):
    return [*entry.cases, *(case_id for known_harms in entry.seen for case_id in known_harms.ids)]


def test_a_listed_violation_is_kept_and_marked(file):
    (found,) = judged(file, case(KNOWN)).cases
    assert (found.standing, exit_status([found])) == ("known", 0)
    assert [each.known for each in found.violations] == ["It drops the newest rows."]


@pytest.mark.parametrize(
    ("failure", "why"),
    [
        (case(KNOWN, id="s[x=3]"), ""),
        (case(KNOWN, loss(cause="writes")), ""),
        (case(loss(kind="corruption")), ""),
        (case(loss(amount=5, copy_survives=True, path="other.db")), ""),
        (case(loss(amount=6, copy_survives=True)), "this is one of 6"),
        (case(loss(amount=5)), "a copy that survives"),
        (case(KNOWN, loss(amount=4, copy_survives=True)), "once"),
    ],
)
def test_a_new_or_worse_violation_fails(file, failure, why):
    (found,) = judged(file, failure).cases
    assert found.verdict == "fail"
    assert why in "".join(found.violations[-1].details)


@pytest.mark.parametrize("doubted", [case(KNOWN, reasons=["no fault"]), case(verdict="unknown", reasons=["no fault"])])
def test_a_doubt_is_neither_a_pass_nor_a_fix(file, doubted):
    run = judged(file, doubted)
    assert (run.cases[0].verdict, run.fixed) == ("unknown", [])


def test_a_harm_that_comes_sometimes_outlives_a_run_without_it(tmp_path):
    file = tmp_path / "known.yaml"
    rewrite(file, case(KNOWN))
    file.write_text(file.read_text().replace("        cases:", "        sometimes: true\n        cases:"))
    marked = file.read_text()
    assert judged(file, case()).fixed == []
    for ending in (case(), case(KNOWN)):
        rewrite(file, ending)
        assert file.read_text() == marked
    assert judged(file, case(KNOWN)).cases[0].verdict == "pass"
    assert judged(file, case(loss(amount=5))).cases[0].verdict == "fail"
    assert [each.case for each in judged(file, is_retired=lambda _: True).fixed] == ["s[x=1]"]
    assert write_baseline(file, [results()], reasons_from=Baseline(), is_retired=lambda _: True).entries == ()


@pytest.mark.parametrize("second_reason", [None, "Other.", "Known."])
def test_a_steady_harm_does_not_become_occasional_beside_one_that_is(tmp_path, second_reason):
    between = f"  - kind: data-loss\n    cause: rows\n    reason: {second_reason}\n    seen:\n" if second_reason else ""
    file, steady, occasional = tmp_path / "known.yaml", KNOWN, loss(amount=5, copy_survives=True, path="other.db")
    file.write_text(
        "format: 3\nknown:\n  - kind: data-loss\n    cause: rows\n    reason: Known.\n    seen:\n"
        "      - {harms: {'state.db*': 1}, cases: 's[x=1]'}\n"
        f"{between}      - {{harms: {{'other.db*': 1}}, sometimes: true, cases: 's[x=1]'}}\n"
    )
    before = load_baseline(file).entries
    for ending in (case(steady), case(steady, occasional), case(id="s[x=2]")):
        assert rewrite(file, ending) == before
    rewrite(file, case())
    assert [judged(file, case(each)).cases[0].verdict for each in (steady, occasional)] == ["fail", "pass"]


def test_only_a_case_that_ran_or_was_retired_is_fixed(file):
    assert judged(file, case()).fixed == [Fixed(case="s[x=1]", kind="data-loss", cause="rows")]
    assert [each.case for each in judged(file, case(KNOWN), is_retired=lambda _: True).fixed] == ["s[x=2]"]


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + LISTED.replace("\n", "\r\n\r\n").encode(),
        LISTED.encode("utf-16"),
        LISTED.replace("known", "Known").replace("cases", "CASES").replace("data-loss", "Data_Loss").encode(),
    ],
)
def test_files_as_users_save_them(file, data):
    expected = load_baseline(file)
    file.write_bytes(data)
    assert load_baseline(file) == expected
    assert [entry.cases for entry in rewrite(file, case())] == [("s[x=2]",)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: the file is empty"),
        (LISTED.replace("format: 1", "format: 4"), ":2: format 4 is newer"),
        (LISTED.replace("reason", "raeson"), ":6: unknown key 'raeson'; did you mean 'reason'"),
        (LISTED.replace("It drops the newest rows.", "' '"), ":6: reason"),
        (LISTED.replace("It drops the newest rows.", ""), ":6: reason: a value is missing$"),
        (LISTED.replace("data-loss", "data-los"), ":4: .*did you mean 'data-loss'"),
        (LISTED.replace("x=2", "x=1"), ":10: .* is listed for the same violation"),
        (LISTED.partition("    cases")[0], ":4: .*needs `seen` or `cases`"),
        (LISTED + f"    seen: [{{harms: {{a: 1}}, cases: ['s[{'x=1|2,' * 40}]']}}]", ":11: .*more than 10,000 cases"),
        (LISTED + "    seen: [{harms: {a: 1}, cases: ['s[x=3|4]', 's[x=4]']}]", ":11: .* is listed for the same"),
        ("name: a scenario\n", ":1: unknown key 'name'"),
    ],
)
def test_a_bad_file_is_refused_and_never_replaced(file, text, message):
    file.write_text(text)
    with pytest.raises(UsageError, match=f"baseline.yaml{message}"):
        rewrite(file, case(KNOWN))
    assert file.read_text() == text


def test_writing_keeps_reasons_comments_and_other_cases(file):
    doubted = case(id="s[x=2]", verdict="unknown", reasons=["no fault"])
    old, new = rewrite(file, case(), doubted, case(KNOWN, loss(cause="writes"), id="s[x=3]"))
    assert (ids(old), old.reason) == (["s[x=2]", "s[x=3]"], "It drops the newest rows.")
    assert (new.cause, new.reason) == ("writes", f"{UNREVIEWED}state.db: rows are gone")
    assert "# Reviewed in March." in file.read_text()
    assert "# The importer." in file.read_text()


def test_writing_an_unchanged_run_changes_nothing(file):
    rewrite(file, case(KNOWN), case(KNOWN, id="s[x=2]"))
    text = file.read_text().replace("rows are gone", "rows *").replace("s[x=1|2]", "s[x=1|2]  # Both.")
    file.write_text(text)
    rewrite(file, case(KNOWN), case(KNOWN, id="s[x=2]"))
    assert file.read_text() == text
    assert "# Both." in text


def test_two_reasons_in_one_case_outlive_a_rewrite(file):
    file.write_text(LISTED + "  - {kind: data-loss, cause: rows, reason: Another bug., path: b.db, cases: 's[x=1]'}\n")
    both = case(KNOWN, loss(path="b.db"))
    for _ in range(2):
        assert [entry.reason for entry in rewrite(file, both)] == ["It drops the newest rows.", "Another bug."]
    assert [each.known for each in judged(file, both).cases[0].violations] == [
        "It drops the newest rows.",
        "Another bug.",
    ]


def test_a_whole_gate_has_one_entry_for_each_cause(tmp_path):
    cells = [f"scenario-{n // 20}[holder=h{n % 5},damage=d{n // 5 % 4}]" for n in range(200)]
    lie = loss(kind="false-claim", cause="created", path="", message="it has no state.db")
    cases = [case(lie, loss(command=f"verb {n // 100}"), id=each) for n, each in enumerate(cells)]
    entries = rewrite(file := tmp_path / "new.yaml", *cases)
    assert [(entry.where, len(ids(entry))) for entry in entries] == [("", 200), ("verb 0", 100), ("verb 1", 100)]
    assert len(file.read_text().splitlines()) < 60


@given(strategies.sets(strategies.from_regex(r"s(\[a=[ab|,=]{1,3}(,b=[12|]{1,2})?\])?", fullmatch=True), max_size=9))
@settings(max_examples=60, deadline=None)
def test_joined_cases_are_the_same_cases(cases):
    assert sorted(each for line in contract(cases) for each in expand(line)) == sorted(cases)


def test_a_baseline_can_shrink_to_nothing_and_grow_again(file):
    assert rewrite(file, case(), case(id="s[x=2]")) == ()
    assert len(rewrite(file, case(KNOWN))) == 1


def test_a_snapshot_is_known_whatever_the_time_in_its_name(tmp_path):
    file = tmp_path / "new.yaml"
    rewrite(file, case(loss(path="state-snapshots/20260101-101010-weekly")))
    assert judged(file, case(loss(path="state-snapshots/20260302-000001-weekly"))).cases[0].standing == "known"
    assert judged(file, case(loss(path="state-snapshots/20260302-000001-manual"))).cases[0].standing == "fail"


@pytest.mark.parametrize("path", sorted(SHIPPED.values()), ids=lambda path: path.stem)
def test_a_shipped_baseline_is_reviewed_and_names_real_cases(path):
    baseline = load_baseline(find_baseline(path.stem))
    names = sorted({case_id.partition("[")[0] for case_id in baseline.by_case})
    assert set(baseline.by_case) <= {c.id for each in find_scenarios(names, vocabulary(Choice())) for c in each.cases}
    assert not [entry for entry in baseline.entries if entry.reason.startswith(UNREVIEWED)]


def test_from_red_to_green_to_red_to_fixed(notes):
    assert "hermes-harness replay out/plans/tidy-file-b.txt" in notes.run("--out=out", status=1)
    assert "Causes: 1, in 1 case(s)" in harness("baseline", "known.yaml", "out", cwd=notes.folder)
    written = (notes.folder / "known.yaml").read_text()
    notes.run("--write-baseline=again.yaml")
    assert (notes.folder / "again.yaml").read_text() == written
    assert notes.run("--baseline=known.yaml", "--out=out").startswith(".k. 3/3")
    assert cases_in(notes.folder / "out")[1]["violations"][0]["known"]
    notes.becomes('[ "$1" != b.txt ] || rm a.txt b.txt')
    assert "a.txt: was deleted" in notes.run("--baseline=known.yaml", status=1)
    notes.becomes("true")
    assert "FIXED" in notes.run("--baseline=known.yaml")
