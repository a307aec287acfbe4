"""Lines that Hermes 0.20.3 prints, which no release on PyPI does."""

import json
import shlex

import pytest

from harness.backends.layout import SITE_PACKAGES
from harness.packs.hermes.install import unmet
from harness.programs.releases import Program, Source
from harness.report.story import story
from harness.targets.load import built_in_target
from harness.targets.target import Target
from tests.playing import causes, executable, play

HERMES = built_in_target("hermes")
VERDICTS = {
    "  ✓ Auto-restored from pre-update snapshot (20260101-120000-pre-update)": "auto-restored",
    "  ✗ Auto-restore FAILED — restored copy also failed integrity": "restore-did-not-happen",
    "  ⚠ state.db integrity check FAILED after snapshot: cannot read header": "corrupted-after-update",
    "  ✓ Snapshot copy is valid — continuing update.": "snapshot-valid",
    "  ⚠ CRITICAL: could not snapshot DB file(s): state.db": "copy-failed",
    "⚠ Update partially complete — Node.js dependencies for web did not refresh.": "code-current",
    "⚠ Checkout is current, but Node.js dependencies could not be repaired.": "code-current",
    "    → state.db logical size 348.0 KB, 87 pages, 0 free, WAL 0 B": "logical-size",
    "  ⚠ ~/.hermes/state.db schema is malformed (sessions hidden until repaired) (x)": "not-a-database",
    "  ✓ Repaired state.db schema (12 sessions recovered) (strategy: a; backup: b)": "schema-repaired",
}
CHATTER = [
    "  ⚠ Hermes venv links SQLite 3.40.1, which has the WAL-reset bug.",
    "    Sessions stay protected meanwhile: Hermes keeps databases out of WAL mode on this SQLite build.",
    "⚕ Updating Hermes Agent...",
    "→ Updating Python dependencies...",
    "  ✓ Configuration is up to date",
    "  ⚠ tool.dashboard failed to refresh: pip install failed",
    "◆ Memory Provider",
]


@pytest.mark.parametrize(("line", "claim"), VERDICTS.items())
def test_a_verdict_has_its_claim_and_would_be_listed_without(line, claim):
    assert HERMES.claims[claim].match(line) is not None
    assert HERMES.looks_like_a_claim.search(line)


@pytest.mark.parametrize("line", CHATTER)
def test_chatter_is_not_listed(line):
    assert not HERMES.looks_like_a_claim.search(line)


def test_a_cross_before_a_removal_is_no_failure():
    assert HERMES.claims["failure"].match("✗ Plugin honcho removed from ~/.hermes/plugins") is None
    assert HERMES.claims["failure"].match("✗ Plugin honcho is broken") is not None


def on_a_stand_in(folder, scenario, script):
    return play(folder, scenario, target="hermes", exe=executable(folder, script))


def echo(*lines):
    return "\n".join(f"echo {shlex.quote(line)}" for line in lines)


def test_doctors_figures_pass_when_true_and_fail_when_not(tmp_path):
    scenario = "given: {database: {sessions: 4, messages: 40}}\nsteps: [run: doctor]"
    true = """
        echo "✓ state.db exists (4 sessions)"
        echo "→ state.db logical size $(($(stat -c %s "$HERMES_HOME/state.db") / 1024)).0 KB, 1 pages, WAL 0 B"
        echo "→ 40 messages, 4 sessions, journal_mode=wal"
    """
    result = on_a_stand_in(tmp_path, scenario, true)
    assert result.verdict == "pass", story(result)
    false = echo(
        "✓ state.db exists (4 sessions)",
        "→ state.db logical size 9.0 MB, 1 pages, WAL 2.0 MB",
        "→ 41 messages, 5 sessions, journal_mode=wal",
        "✓ Repaired state.db schema (3 sessions recovered)",
    )
    result = on_a_stand_in(tmp_path, scenario.replace("[run", "[damage: search-index, run"), false)
    lies = {"logical-size", "listed-wal-size", "listed-messages", "listed-sessions"}
    assert causes(result) == {("false-claim", each) for each in lies | {"schema-repaired", "sessions-recovered"}}


def test_an_update_that_only_says_so(tmp_path):
    script = echo("✓ Snapshot copy is valid", "⚠ Update partially complete")
    result = on_a_stand_in(tmp_path, "given: {origin: ahead}\nsteps: [run: update]", script)
    assert causes(result) == {("false-claim", "snapshot-valid"), ("false-claim", "code-current")}


def test_a_plugin_that_is_only_said_to_be_removed(tmp_path):
    scenario = "given: {provider: {code: installed}}\nsteps: [{run: plugins remove, with: {plugin: honcho}}]"
    said = echo("✗ Plugin honcho removed from ~/.hermes/plugins")
    assert causes(on_a_stand_in(tmp_path, scenario, said)) == {("false-claim", "plugin-deleted")}
    assert on_a_stand_in(tmp_path, scenario, f'rm -r "$HERMES_HOME/plugins/honcho"\n{said}').verdict == "pass"


@pytest.mark.parametrize("restores", [True, False])
def test_a_restore_of_the_updates_own_snapshot_is_seen_though_no_row_differs(tmp_path, restores):
    copy = 'cp "$HERMES_HOME"/state-snapshots/*/state.db "$HERMES_HOME/state.db"' if restores else ""
    script = f"core backup --quick\n{copy}\n" + echo("✗ Auto-restore FAILED", "✗ Auto-restore file copy failed: x")
    result = on_a_stand_in(tmp_path, "given: {origin: unchanged}\nsteps: [run: update]", script)
    wanted = {("false-claim", "restore-did-not-happen"), ("false-claim", "nothing-restored"), ("silence", "restore")}
    assert causes(result) == (wanted if restores else set()), story(result)


@pytest.mark.parametrize(("harm", "loss"), [("", set()), (': > "$HERMES_HOME/SOUL.md"', {("data-loss", "file")})])
def test_a_file_that_an_import_skips_makes_a_lie_and_no_loss(tmp_path, harm, loss):
    steps = "steps: [run: backup, shell: echo newer >> SOUL.md, run: import]"
    script = f'[ "$1" = import ] || {{ core "$@"; exit; }}\n{harm}\n' + echo(
        "Import complete: 1 files restored in 0.1s"
    )
    result = on_a_stand_in(tmp_path, steps, script)
    assert causes(result) == {("false-claim", "imported"), *loss}, story(result)


UPSTREAM = {
    "  ⚠ Session data replaced by older backup contents:": "sessions-replaced",
    "    profiles/work/state.db: 5 session(s) / 50 message(s) -> 4 / 40": "messages-after-import",
    "◆ Sibling profile snapshot(s): home, work": "sibling-snapshot",
    "✓ Up to date with your fork (official repo not checked).": "already-current",
    "  ⚠ Snapshot: skipping state.db (2.0 GB exceeds 1.0 GB limit)": "copy-failed",
    "  ⚠ Backup skipped (no files found or write failed); continuing update.": "copy-failed",
    "⚠ Update finished — code update SKIPPED [main @ abc]": "update-skipped",
    "✗ Source update preparation failed: uv": "failure",
}


@pytest.mark.parametrize(("line", "claim"), UPSTREAM.items())
def test_a_line_of_upstream_has_its_claim(line, claim):
    assert HERMES.claims[claim].match(line) is not None


@pytest.mark.parametrize(
    ("figures", "lies"),
    [
        pytest.param("4 session(s) / 40 message(s) -> 4 / 40", set(), marks=pytest.mark.nightly),
        (
            "5 session(s) / 41 message(s) -> 3 / 39",
            {f"{table}-{when}-import" for table in ("sessions", "messages") for when in ("before", "after")},
        ),
    ],
)
def test_the_figures_of_an_import_are_checked(tmp_path, figures, lies):
    scenario = "given: {database: {sessions: 4, messages: 40}}\nsteps: [run: dump]"
    result = on_a_stand_in(tmp_path, scenario, echo(f"    state.db: {figures}"))
    assert causes(result) == {("false-claim", each) for each in lies}, story(result)


@pytest.mark.nightly
def test_a_siblings_snapshot_and_a_version_that_are_only_said(tmp_path):
    script = echo("◆ Sibling profile snapshot(s): work", "✓ Update complete! (v9.9.9) [main @ abc]")
    result = on_a_stand_in(tmp_path, "given: {origin: unchanged, profiles: [work]}\nsteps: [run: update]", script)
    assert causes(result) == {("false-claim", "sibling-snapshot"), ("false-claim", "update-complete")}


@pytest.mark.parametrize(("earlier", "options"), [(None, ["--branch", "main"]), ("older", [])])
def test_an_update_names_its_branch_if_it_would_otherwise_ask_a_server(tmp_path, earlier, options):
    (tmp_path / "hermes_cli").mkdir()
    (tmp_path / "hermes_cli/source_releases.py").touch()
    source = earlier and Source(tree=tmp_path / earlier, version="1")
    program = Program(python=tmp_path, bin=tmp_path, version="2", name="hermes-agent", tree=tmp_path, earlier=source)
    assert Target(file=HERMES, program=program).arguments("update", "default", {}) == ["update", "--yes", *options]


def test_pins_are_looked_for_in_the_environment_that_is_selected(tmp_path):
    for environment, version in (("hermes-agent/venv", 1), ("installs/a/environments/b", 2)):
        folder = tmp_path / environment / SITE_PACKAGES.replace("*", "python3.14") / f"pin-{version}.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: pin\nVersion: {version}\n")
    assert list(unmet(tmp_path / "hermes-agent", ["pin==2"])) == ["pin==2 is required, and 1 is installed"]
    facts = {"packages": {"venv": {"environment": str(tmp_path / environment)}}}
    (tmp_path / "installs/a/facts.json").write_text(json.dumps(facts))
    assert not list(unmet(tmp_path / "hermes-agent", ["pin==2"]))
