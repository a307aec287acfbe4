import codecs
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.packs.hermes.drafting.draft import TEMPLATES, draft
from harness.packs.hermes.drafting.paste import read_report
from harness.packs.hermes.drafting.reading import Reading, read
from harness.scenario.library import find_scenarios
from harness.targets.choice import Choice, target_file, vocabulary
from tests.playing import cli, given_of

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
    path.write_text(draft(reading_of(tmp_path, report), TODAY))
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
    path.write_text(draft(reading, TODAY))
    assert any(case.tier == "gate" for case in find_scenarios([str(path)], vocabulary(Choice()))[0].cases)


def test_a_report_with_nothing_to_recognise_exits_2():
    done = cli("new", "--from-report", "-", input="It broke, please help. My database is 3 GB.")
    assert (done.returncode, done.stdout) == (2, "")
    assert "nothing was recognised" in done.stderr


def passes_and_catches(path):
    for command in ("run", "mutants"):
        done = cli(command, path, "-n", "2")
        assert done.returncode == 0, done.stdout


def test_the_starter_passes_and_can_fail(tmp_path):
    (tmp_path / "new.yaml").write_text(cli("new").stdout)
    passes_and_catches(tmp_path / "new.yaml")


def test_the_first_articles_lines_pass_on_the_reference_and_catch_its_mutants(tmp_path):
    passes_and_catches(drafted(tmp_path, LARGE_WAL))


@pytest.mark.nightly
@pytest.mark.parametrize("report", [STALE_RESTORE, *ONE_LINE_FOR_EACH_TEMPLATE])
def test_every_draft_passes_on_the_reference_and_catches_its_mutants(tmp_path, report):
    passes_and_catches(drafted(tmp_path, report))
