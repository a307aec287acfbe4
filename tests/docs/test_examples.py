"""Runs what the manual shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from harness.cli import cli as commands
from harness.facts.base import FACTS
from harness.scenario.steps import ACTORS, FAULTS
from harness.targets.load import load_target_file
from harness.targets.model import Advice, Claim, TargetFile, Verb
from tests.docs.reading import GUIDE, PAGES, ROOT, blocks, is_shown, run_block, run_session
from tests.integration.support import tool
from tests.playing import cli


@pytest.mark.parametrize(
    ("shown", "printed", "wanted"),
    [
        ("a\n...\nb", "a\nb", True),
        ("a: ...\nb", "a: 1\n2\nb", True),
        ("a\n...\nb", "b\na", False),
        ("...\nPASS", "NO PASS", False),
        ("a", "a\nb", False),
        ("", "a", False),
    ],
)
def test_shown_output_is_held_to_what_is_printed(shown, printed, wanted):
    assert is_shown(shown, printed) == wanted


def test_the_readme(tmp_path):
    run_session("".join(blocks("README.md", "console")), tmp_path, TMPDIR=tmp_path)


@pytest.mark.nightly
def test_the_readmes_install_leads_to_its_first_finding(tmp_path):
    subprocess.run(["git", "clone", "-q", ROOT, tmp_path / "clone"], check=True)
    python = Path(sys.executable).resolve().parent  # Outside this environment, which has the harness already.
    install, first_finding = blocks("README.md", "sh")[0], blocks("README.md", "console")[0]
    path = f"{python}{os.pathsep}{os.defpath}"
    run_session(first_finding, tmp_path / "clone", setup=install, PATH=path, TMPDIR=tmp_path)


def test_the_readme_names_the_checks_that_ci_runs():
    assert re.findall(r"`(ci/\w+)`", (ROOT / "README.md").read_text()) == ["ci/gate", "ci/test"]
    assert re.search(r"^ci/gate\n.*ci/test$", (ROOT / ".ci/run").read_text(), re.MULTILINE)


@pytest.mark.nightly  # The default tier plants the same regression in tests/compare.
def test_the_first_comparison(tmp_path):
    run_session(blocks("docs/compare.md", "console")[0], ROOT, TMPDIR=tmp_path, HERMES_HARNESS_CACHE=tmp_path / "cache")


@pytest.mark.parametrize("page", GUIDE, ids=lambda page: page.stem)
def test_a_task_of_the_guide(tmp_path, page):
    tool("sqlite3")
    run_session("".join(blocks(page, "console")), ROOT, TMPDIR=tmp_path)


@pytest.mark.parametrize(
    "page", ["sweep", "reference", *(pytest.param(page, marks=pytest.mark.nightly) for page in ("worlds", "hermes"))]
)
def test_a_pages_first_commands(tmp_path, page):
    run_session(blocks(f"docs/{page}.md", "console")[0], tmp_path, TMPDIR=tmp_path)


@pytest.mark.nightly  # The default tier sweeps servers in tests/sweep.
def test_the_server(tmp_path):
    tool("sqlite3")
    tool("curl")
    run_session(blocks("docs/sweep.md", "console")[1], ROOT, TMPDIR=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_that_is_shown_has_its_options(page):
    """Some need another machine, a kernel or hours, and only the nightly tier runs their like."""
    context = click.Context(commands)
    code = "".join(blocks(page, "(?:sh|console|text)")).replace("\\\n", " ")
    for name, rest in re.findall(r"(?:^|\$ |bin/|>  +)hermes-harness ([a-z]+)(.*)", code, re.MULTILINE):
        command = commands.get_command(context, name)
        assert command, name
        known = {word for option in command.get_params(context) for word in option.opts + option.secondary_opts}
        own = re.split(r" -- | # ", re.sub(r"'[^']*'|\"[^\"]*\"", "", rest))[0]
        assert set(re.findall(r" (--[a-z-]+)", own)) <= known, name


@pytest.mark.nightly  # The default tier drafts this incident in tests/drafting.
def test_a_report_about_hermes_is_reproduced(tmp_path):
    assert "data-loss" in run_block(blocks("docs/guide/reproduce.md", "sh")[0], tmp_path)


@pytest.mark.nightly
def test_the_stress_run(tmp_path):
    assert "1 pass" in run_block(blocks("docs/guide/large-database.md", "sh")[0], tmp_path)


@pytest.mark.nightly  # The gate has scenarios like it.
def test_the_first_scenario_and_its_commands(tmp_path):
    (tmp_path / "busy.yaml").write_text(blocks("docs/scenarios.md", "yaml")[0])
    assert "1 caught" in run_block(blocks("docs/scenarios.md", "sh")[0], tmp_path)


@pytest.mark.nightly  # The gate has scenarios like these too.
@pytest.mark.parametrize("number", [2, 3], ids=["sweep", "schedule"])
def test_a_further_scenario(tmp_path, number):
    (tmp_path / "example.yaml").write_text(blocks("docs/scenarios.md", "yaml")[number])
    assert cli("run", tmp_path / "example.yaml").returncode == 0


def test_the_first_target(tmp_path):
    (tmp_path / "buku.yaml").write_text(blocks("docs/targets.md", "yaml")[0])
    whole = load_target_file(ROOT / "examples/buku/buku.target.yaml")
    assert load_target_file(tmp_path / "buku.yaml").claims["exported"] == whole.claims["exported"]


def test_the_extended_target(tmp_path):
    (tmp_path / "mine.yaml").write_text(blocks("docs/targets.md", "yaml")[1])
    claim = load_target_file(tmp_path / "mine.yaml").claims["session-count"]
    assert (claim.match("state.db holds 3 sessions"), claim.fact) == ({"count": "3"}, "count")


@pytest.mark.nightly  # The default tier runs buku in test_extending.py.
def test_the_worked_target_passes_in_everyday_use_and_fails_on_a_full_disk():
    output = run_block(blocks("docs/targets.md", "sh")[0] + "# exits 1", ROOT)
    assert re.search(r"everyday-use +\.\.\.  3 pass", output)
    assert "exit-status (add)" in output


def test_the_worked_target_is_valid():
    done = cli("validate", ROOT / "examples/buku", "--target", ROOT / "examples/buku/buku.target.yaml")
    assert done.returncode == 0, done.stderr


def test_judging_a_saved_history():
    code = blocks("docs/reports.md", "python")[0]
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT / "tests/formats/version-1", capture_output=True, text=True
    )
    assert done.stdout == "fail\n", done.stderr


def test_every_name_that_a_user_can_write_is_in_the_manual():
    targets, faults = (ROOT / "docs/targets.md").read_text(), (ROOT / "docs/faults.md").read_text()
    keys = {
        field.alias or name for model in (TargetFile, Verb, Claim, Advice) for name, field in model.model_fields.items()
    }
    assert [
        name for name in [*FACTS, *keys - {"format", "name", "extends", "claims"}] if f"`{name}`" not in targets
    ] == []
    assert [name for name in [*FAULTS, *ACTORS] if f"`{name}`" not in faults] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_architecture_names_only_paths_that_exist():
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text())
    assert paths
    assert [path for path in paths if not (ROOT / "harness" / path).exists() and not (ROOT / path).exists()] == []


def test_every_command_has_help_with_an_example():
    context = click.Context(commands)
    for name in commands.list_commands(context):
        assert re.search(
            rf"Examples?:.*hermes-harness\s+{name}", commands.get_command(context, name).get_help(context), re.DOTALL
        )
