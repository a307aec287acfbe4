"""A target's output stays text in the terminal, JUnit XML, annotations and Markdown."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from harness.programs.git import git
from harness.report.files import prepare_folder, write_results
from harness.report.github import annotations, job_summary
from harness.report.html import html_report
from harness.report.junit import junit_xml
from harness.report.terminal import console, print_results
from harness.report.wording import account
from harness.rows import TableLoss
from harness.state.images import describe_losses
from harness.verdicts import UNMATCHED, Fixed
from tests.integration.support import HOSTILE, case, loss, results


def hostile_results():
    violation = loss(cause=HOSTILE, message=HOSTILE, line=HOSTILE, details=(HOSTILE,))
    return results(
        case(violation, id=HOSTILE, scenario=HOSTILE, cell={HOSTILE: HOSTILE}, data={"summary": {HOSTILE: HOSTILE}}),
        case(loss(known=HOSTILE), id="known", verdict="pass", notes=[HOSTILE, UNMATCHED + HOSTILE]),
        case(id="unknown", verdict="unknown", reasons=[HOSTILE]),
        target=HOSTILE,
        fixed=[Fixed(case=HOSTILE, kind="hang", cause=HOSTILE)],
    )


def test_the_terminal_gets_no_escape_code_and_no_runner_command(capsys):
    print_results(console(), hostile_results())
    printed = capsys.readouterr().out
    assert "<script>" in printed
    assert not re.search(r"[\x00\x1b]|##\[|^\s*::", printed, re.MULTILINE)


def test_the_terminal_shows_a_summary_of_a_passing_case(capsys):
    print_results(console(), results(case(data={"summary": {"commits": "1,204", "slowest": "3 ms"}})))
    assert "  commits  1,204\n  slowest  3 ms\n" in capsys.readouterr().out


def test_every_report_gives_the_same_issues_gravest_first(capsys):
    lie = loss(kind="false-claim", cause="saved", line="Saved", message="it was not", command="save")
    unmet = loss(kind="expectation", cause="exits")
    run = results(
        *(case(lie, *[unmet] * (n == 0), id=f"lie {n}") for n in range(3)),
        case(loss(command="copy", copy_survives=True), id="a"),
        case(loss(kind="corruption", cause="database"), loss(kind="silence"), id="b"),
        case(lie, loss(command="move"), id="c"),
    )
    print_results(console(), run)
    titles = [
        "1. Data is lost in move (rows)",
        "2. Data is corrupted in s (database)",
        "3. Data is lost in copy (rows)",
    ]
    titles.append("4. A printed line is false in save (saved)")
    for text in (capsys.readouterr().out, job_summary(run, None), html_report(run)):
        plain = re.sub("`|</?code>", "", text)
        assert re.findall(r"\d\. [^:<]*\)", plain)[:4] == titles
        assert "4 issues in 6 cases; 6 causes" in plain
        assert "printed “Saved”, but it was not" in plain


@pytest.mark.parametrize(
    ("lost", "words"),
    [
        ({"chat_log": (2, 9, 0), "notes": (3, 9, 0)}, "3 of 9 notes and 2 of 9 rows of chat_log are missing"),
        ({"status": (1, 1, 0)}, "1 of 1 rows of status is missing"),
        (
            {"tags": (2000, 2000, 0), "urls": (0, 5000, 1)},
            "all 2,000 tags are missing, and 1 of 5,000 urls has changed",
        ),
        (dict.fromkeys("abcd", (1, 2, 0)), "1 of 2 rows of a, 1 of 2 rows of b and rows of 2 more tables are missing"),
    ],
)
def test_a_loss_is_reported_by_its_tables_and_its_keys_fold_away(lost, words):
    keys = ("title='a); b (c'", "id=2")
    tables = [TableLoss(name, total, missing, changed, keys, keys) for name, (missing, total, changed) in lost.items()]
    told = account(loss(message=f"a.db: {describe_losses(tables)}", details=("No whole copy survives in the home.",)))
    assert told.brief == f"a.db: {words}; no whole copy survives"
    assert keys[0] in told.folded[0]


def test_a_line_that_matches_no_claim_is_listed_once_for_the_run(capsys):
    lines = ["Restored 12 files to /tmp/a1/home", "Restored 1,300 files to /tmp/zz/home", "Restored nothing"]
    run = results(*(case(*[loss()] * (n % 2), id=str(n), notes=[UNMATCHED + lines[n % 3]]) for n in range(6)))
    print_results(console(), run)
    for text in (capsys.readouterr().out, job_summary(run, None), html_report(run)):
        assert text.count("Restored") == 2
        assert re.search(r"4.*Restored 12 files|Restored 12 files.* 4 ", text)


def test_junit_parses_and_its_totals_agree():
    suite = ElementTree.fromstring(junit_xml(hostile_results())).find("testsuite")
    assert [each[0].tag for each in suite] == ["failure", "skipped", "error"]
    assert [suite.get(name) for name in ("tests", "failures", "skipped", "errors")] == ["3", "1", "1", "1"]
    assert r"\x1b[2J\x00" in suite[0][0].text


def test_each_annotation_is_one_command():
    lines = list(annotations(hostile_results(), None))
    parsed = [re.fullmatch(r"::(\w+) title=([^:,\r\n]*)::([^\r\n]*)", line) for line in lines]
    assert [each[1] for each in parsed] == ["error", "error", "notice"]
    assert "100%25%0A" in parsed[0][3]


def test_annotations_stay_within_the_ten_that_github_shows():
    lines = list(annotations(results(*(case(loss(cause=str(n)), id=str(n)) for n in range(30))), None))
    assert len(lines) == 10
    assert "21 more" in lines[-1]


def test_the_job_summary_keeps_foreign_text_in_code():
    html = MarkdownIt("commonmark").enable("table").render(job_summary(hostile_results(), Path("out")))
    outside_code = re.sub(r"<code.*?</code>", "", html, flags=re.DOTALL)
    assert "&lt;script&gt;" in html
    assert not re.search("script|img|@me|stop-commands", outside_code)
    assert html.count("<td>") == 6


def test_the_job_summary_stays_within_its_limit():
    many = results(*(case(loss(cause=str(n), details=("é" * 3000,)), id=str(n)) for n in range(400)))
    summary = job_summary(many, None)
    assert len(summary.encode()) < 2**20
    assert summary.endswith("The rest is in `report.html`.\n")


def test_git_ignores_a_results_folder_that_the_harness_made_and_no_other(tmp_path):
    git(tmp_path, "init")
    (tmp_path / "mine").mkdir()
    for folder in (tmp_path / "hermes-results/a-test", tmp_path / "mine"):
        prepare_folder(folder)
        write_results(results(case()), folder, {})
    assert git(tmp_path, "status", "--porcelain").split() == ["??", "mine/"]
