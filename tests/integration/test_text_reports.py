"""A target's output stays text in the terminal, JUnit XML, annotations and Markdown."""

import re
from pathlib import Path
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from harness.report.github import annotations, job_summary
from harness.report.html import html_report
from harness.report.junit import junit_xml
from harness.report.terminal import console, print_results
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
    assert "21 more cases" in lines[-1]


def test_the_job_summary_keeps_foreign_text_in_code():
    html = MarkdownIt("commonmark").enable("table").render(job_summary(hostile_results(), Path("out")))
    outside_code = re.sub(r"<code.*?</code>", "", html, flags=re.DOTALL)
    assert "&lt;script&gt;" in html
    assert not re.search("script|img|@me|stop-commands", outside_code)
    assert html.count("<td>") == 4


def test_the_job_summary_stays_within_its_limit():
    many = results(*(case(loss(cause=str(n), message="é" * 3000), id=str(n)) for n in range(400)))
    summary = job_summary(many, None)
    assert len(summary.encode()) < 2**20
    assert summary.endswith("The rest is in `report.html`.\n")
