import codecs
import re
from datetime import date
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import UsageError
from harness.packs.hermes.commands.new import new as command
from harness.packs.hermes.drafting.draft import TEMPLATES, Draft, draft
from harness.packs.hermes.drafting.paste import read_report
from harness.packs.hermes.drafting.reading import Reading, ReportedLine, read
from harness.packs.hermes.drafting.trial import Attempt, shortfalls
from harness.scenario.library import find_scenarios
from harness.targets.choice import Choice, target_file, vocabulary
from tests.playing import cli, executable, given_of

WANTED = [claim for claims in TEMPLATES.values() for claim in claims]
TODAY = date(2026, 12, 1)
LARGE_WAL = """\
WAL file is large (51 MB) (may indicate missed checkpoints)
Large WAL file — stop the profile's gateway, then run 'hermes doctor --fix' to checkpoint
WAL checkpoint performed (51200K → 176K)
"""
STALE_RESTORE = """\
22094  build ends — code no-op: apply/snapshot SKIPPED (so NO fresh snapshot was taken)
22098  ⚠ state.db is corrupted after update (default home): cannot read header
22100  ✗ Auto-restore did not complete
"""
DUMP = "--- hermes dump ---\nversion: 0.19.0\nos:   Darwin 24.1 arm64\nhermes_home: /Users/private/.hermes\n"
ONE_LINE_FOR_EACH_TEMPLATE = [
    "⚠ private plugin not found",
    "⚠ state.db fails a write-health probe (FTS index may be corrupt) (database is locked) (profile private)",
    "Import complete: 9 files restored in 0.1s",
    "✓ Restored state from: 20260718-132211-private (profile private)",
    "✓ Update complete!",
    "Backup complete: /home/private/backup.zip\nExported 3 sessions to private.jsonl",
    "✓ Gateway is running (PID: 7)",
    DUMP,
]


def reading_of(tmp_path, data):
    (tmp_path / "report").write_bytes(data if isinstance(data, bytes) else data.encode())
    return read(read_report(str(tmp_path / "report")), target_file("reference"), WANTED)


def drafted(tmp_path, report):
    path = tmp_path / "drafted.yaml"
    path.write_text(draft(reading_of(tmp_path, report), TODAY, target_file("reference")).text)
    return path


def each_line(text, template):
    return "".join(template.format(line) for line in text.splitlines())


@pytest.mark.parametrize(
    "paste",
    [
        lambda text: each_line(text, "> > {}\r\n"),
        lambda text: f"Ça a planté :\n```text\n{text}```\n请帮忙",
        lambda text: each_line(text, "\x1b[1;33m{}\x1b[0m\n").replace("WAL ", "\x1b[36mWAL\x1b[39m "),
        lambda text: each_line(text, "Nov 01 09:30:01 host hermes[42]: {}\n\n"),
        lambda text: text.replace("—", "-").replace("→", "->").replace("'", "’"),
        lambda text: text.replace("→", "-&gt;").replace("(", "\\(").replace(" ", "\u00a0"),
        lambda text: text.replace("then run", "then\n   run").replace("after update", "after\nupdate"),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252", "replace"),
    ],
)
@pytest.mark.parametrize("log", [LARGE_WAL, STALE_RESTORE], ids=["wal", "restore"])
def test_however_a_log_is_pasted_it_gives_the_same_scenario(tmp_path, log, paste):
    assert drafted(tmp_path, paste(log)).read_text() == drafted(tmp_path, log).read_text()


@pytest.mark.parametrize(
    "prose",
    [
        "Windows 11, state.db is 1.19 GB (32 GB RAM), 531 sessions and 81,500 messages",
        "Sous Windows 11, state.db d’environ 1,19 Go : 531 sessions et environ 81\u202f500 messages",
        "Unter Win11 hat die 1,19GB state.db 531 Sitzungen mit 81.500 Nachrichten",
        "C:\\Users\\x 的 state.db 有 1.19GB，531 个会话，81500 条消息",
    ],
)
def test_figures_are_read_in_any_language_and_kept_for_the_nightly_tier(tmp_path, prose):
    report = f"{prose}\n2026-11-01 state-snapshots/20260718-132211-pre-update\n{STALE_RESTORE}"
    assert reading_of(tmp_path, report).platform == "Windows"
    cases = find_scenarios([str(drafted(tmp_path, report))], vocabulary(Choice()))[0].cases
    databases = {
        (case.tier, *given_of(case).database.model_dump(include={"sessions", "messages", "size"}).values())
        for case in cases
    }
    assert databases == {("gate", 24, 480, None), ("nightly", 531, 81_500, int(1.19 * 2**30))}
    assert {given_of(case).snapshots[0].age for case in cases} == {106 * 86400}


def test_another_platform_leaves_the_scanner_out(tmp_path):
    assert "scanner" in drafted(tmp_path, STALE_RESTORE).read_text()
    assert "scanner" not in drafted(tmp_path, DUMP + STALE_RESTORE).read_text()


def test_a_huge_wal_is_scaled_down(tmp_path):
    cases = find_scenarios([str(drafted(tmp_path, "WAL file is large (3200 MB)"))], vocabulary(Choice()))[0].cases
    assert {(case.tier, case.cell["wal"]) for case in cases} == {("gate", "51MB"), ("nightly", "3200MB")}


@pytest.mark.parametrize("report", ONE_LINE_FOR_EACH_TEMPLATE)
def test_nothing_personal_is_copied(tmp_path, report):
    assert "private" not in drafted(tmp_path, f"From private@example.org\n{report}").read_text()


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.builds(
        Reading,
        claims=st.sampled_from(WANTED).map(lambda claim: {claim: {}}),
        platform=st.sampled_from([None, "Linux"]),
        size=st.none() | st.integers(1, 10**12),
        wal_sizes=st.sets(st.integers(0, 10**11), max_size=2),
        sessions=st.none() | st.integers(1, 10**9),
        messages=st.none() | st.integers(1, 10**9),
        snapshot_date=st.none() | st.dates(),
        has_named_profile=st.booleans(),
    )
)
def test_whatever_is_read_the_draft_is_valid(tmp_path_factory, reading):
    path = tmp_path_factory.getbasetemp() / "drafted.yaml"
    path.write_text(draft(reading, TODAY, target_file("reference")).text)
    assert any(case.tier == "gate" for case in find_scenarios([str(path)], vocabulary(Choice()))[0].cases)


def test_a_report_with_nothing_to_recognise_exits_2():
    done = cli("new", "--from-report", "-", input="It broke, please help. My database is 3 GB.")
    assert (done.returncode, done.stdout) == (2, "")
    assert "nothing was recognised" in done.stderr


def new(tmp_path, report, *options):
    """The draft, and what its author is told."""
    (tmp_path / "report").write_text(report)
    done = CliRunner().invoke(command, ["--from-report", str(tmp_path / "report"), *options], catch_exceptions=False)
    return done.stdout, done.stderr


def test_a_draft_matches_only_where_every_line_appears_and_one_is_untrue(tmp_path):
    mutants = ["unreadable-means-corrupt", "noop-skips-snapshot", "restores-any-snapshot", "recheck-misreports"]
    text, told = new(tmp_path, STALE_RESTORE, *(f"--mutant={name}" for name in mutants))
    assert text.startswith("# MATCHES THE REPORT'S LINES on reference with unreadable-means-corrupt")
    assert (told.count("appeared, and untrue"), told.count("\nRan ")) == (2, 1)


def test_a_red_case_with_the_reports_everyday_line_is_no_reproduction(tmp_path):
    report = "$ hermes backup --quick\nState snapshot created: 20260101-000000\n$ hermes sessions list"
    text, told = new(tmp_path, report, "--mutant", "loses-one-row")
    assert text.startswith("# NOT SHOWN TO REPRODUCE THE REPORT")
    assert "1 of 1 case(s) fail, which may be for another reason" in told


def test_what_is_left_out_is_named_to_the_author(tmp_path):
    report = """See #58672. My config is a symlink, and `hermes cron list` works.
    ```
    $ HERMES_HOME=/home/private hermes dashboard
    $ hermes -p private config set model.default other
    ✗ The private thing broke
    Tip: run 'hermes cron list'
    ```
    hermes is a fine program, and I have used it for a long time now."""
    text, told = new(tmp_path, report)
    assert "private" not in text
    for words in (
        "Left out  the command `hermes dashboard`",
        "Left out  `hermes cron list`, which only its prose names",
        "a symbolic link",
        "never appeared        The private thing broke",
        "1 of the report's 1 line(s) did not appear; the draft leaves out 1 of the report's commands",
        "scenario update-prunes-user-snapshots",
    ):
        assert words in told
    assert "hermes is" not in told


def test_a_dump_beside_a_server_gives_no_draft(tmp_path):
    with pytest.raises(UsageError, match="`hermes dashboard` would never end"):
        new(tmp_path, f"$ hermes dashboard\n✓ Update complete!\n{DUMP}")


def steps_of(tmp_path, report):
    return find_scenarios([str(drafted(tmp_path, report))], vocabulary(Choice()))[0].cases[0].script.steps


@pytest.mark.parametrize(
    ("typed", "run"),
    [
        ('cron add "0 9 * * *" "water: the #beans" 2>&1 | tail  # daily', "cron add '0 9 * * *' 'water: the #beans'"),
        ("cron add \\\n  --name=x; echo $?", "cron add --name=x"),
        ("cron remove <job id>", "cron remove example"),
        ("auth add openai --api-key private", "auth add openai --api-key example"),
        ("auth add sk-private0123456789abcdef", "auth add example"),
        ("skills install /home/private/skill", "skills install '~/skill'"),
        ("mcp add x --url https://private.example/a", "mcp add x --url https://example.invalid"),
        ("mcp add x --command 'a; $(b)'", "mcp add x --command example"),
    ],
)
def test_any_command_is_drafted_without_secrets_or_code(tmp_path, typed, run):
    assert [step.run for step in steps_of(tmp_path, f"```\n$ hermes {typed}\n```")] == [f"hermes-core {run}"]


@pytest.mark.parametrize(
    ("typed", "run", "values", "options"),
    [
        ("config set display.compact true", "config set", {"key": "display.compact", "value": "true"}, ()),
        ("config set fallback_providers[1].a b", "config set", {"key": "fallback_providers[1].a", "value": "b"}, ()),
        ("config set MY_TOKEN private", "config set VARIABLE", {"key": "MY_TOKEN", "value": "example"}, ()),
        ("profile delete private --yes", "profile delete --yes", {"name": "work"}, ()),
        ("update --backup", "update", {}, ("--backup",)),
    ],
)
def test_a_command_that_is_a_verb_keeps_its_checks(tmp_path, typed, run, values, options):
    (step,) = steps_of(tmp_path, f"$ hermes {typed}")
    assert (step.run, step.values, step.options) == (run, values, options)


@pytest.mark.parametrize(
    ("status", "start", "verdict"),
    [(0, "# MATCHES", "fail"), pytest.param(1, "# NOT", "pass", marks=pytest.mark.nightly)],
)
def test_a_failure_with_status_0_is_red_until_it_is_fixed(tmp_path, status, start, verdict):
    report = "```\n$ hermes cron pause 12ab\nJob 'private' not found: 12ab\n$ echo $?\n0\n```"
    exe = executable(tmp_path, f"echo \"Job 'other' not found: $3\"; exit {status}")
    text, told = new(tmp_path, report, "--exe", exe)
    assert text.startswith(start) and "private" not in text, told
    assert f"draft-commands: {verdict}" in told
    assert f"cron pause 12ab` exited {status}: Job 'other' not found" in told


@pytest.mark.parametrize(
    ("lines", "failure"),
    [(f"{LARGE_WAL}Found 2 issue(s) to address", "Found 1 issue(s) to address:"), ("", "No such job")],
)
def test_a_title_about_the_status_decides_what_is_drafted(tmp_path, lines, failure):
    steps = steps_of(tmp_path, f"They always exit 0\n$ hermes cron run a\n$ hermes doctor\n{lines}")
    assert [step.run for step in steps] == ["hermes-core cron run a", "doctor"]
    (regex,) = steps[1].expect.fails_if_says
    assert re.search(regex, failure) and not re.search(regex, "All checks passed")


def test_a_draft_that_was_not_run_says_so(tmp_path):
    assert "has not been run" in new(tmp_path, LARGE_WAL, "--no-run")[0].partition("\n")[0]


@pytest.mark.parametrize(
    ("appeared", "at_fault", "verdict", "left_out", "reason"),
    [
        ("ab", "a", "fail", [], None),
        ("a", "a", "fail", [], "did not appear"),
        ("ab", "", "fail", [], "no check found one untrue"),
        ("ab", "b", "fail", [], "one that any run prints"),
        ("ab", "a", "unknown", [], "the case is unknown"),
        ("ab", "a", "fail", ["profile delete"], "leaves out 1"),
    ],
)
def test_each_condition_of_a_match_is_needed(appeared, at_fault, verdict, left_out, reason):
    lines = {"a": ReportedLine("a", "a", is_telling=True), "b": ReportedLine("b", "b")}
    attempt = Attempt(SimpleNamespace(verdict=verdict), [*map(lines.get, appeared)], [*map(lines.get, at_fault)])
    found = list(shortfalls(attempt, Draft("", [], list(lines.values()), left_out)))
    assert [reason in each for each in found] == ([True] if reason else [])


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("report", "start"),
    [
        ("$ hermes doctor --fix\n  ✓ WAL checkpoint performed (233472K → 233472K)", "# MATCHES"),
        ("$ hermes import backup.zip --force\nImport complete: 9 files restored", "# NOT SHOWN"),
    ],
)
def test_on_a_real_release(tmp_path, report, start):
    assert new(tmp_path, f"Linux\n{report}", "--target", "hermes==0.19.0")[0].startswith(start)


def passes_and_catches(path):
    for name in ("run", "mutants"):
        done = cli(name, path, "-n0")
        assert done.returncode == 0, done.stdout


def test_the_starter_passes_and_can_fail(tmp_path):
    (tmp_path / "new.yaml").write_text(cli("new").stdout)
    passes_and_catches(tmp_path / "new.yaml")


@pytest.mark.nightly
def test_the_first_articles_lines_pass_on_the_reference_and_catch_its_mutants(tmp_path):
    passes_and_catches(drafted(tmp_path, LARGE_WAL))


@pytest.mark.nightly
@pytest.mark.parametrize("report", [STALE_RESTORE, *ONE_LINE_FOR_EACH_TEMPLATE])
def test_every_draft_passes_on_the_reference_and_catches_its_mutants(tmp_path, report):
    passes_and_catches(drafted(tmp_path, report))
