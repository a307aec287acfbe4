"""Packs from other packages, and what keeps the engine apart from any one program or system."""

import ast
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from uv import find_uv_bin

from harness.backends import backend
from tests.playing import cli, play

ROOT = Path(__file__).parents[2]
SOURCES = sorted((ROOT / "harness").rglob("*.py"))


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)


def test_the_example_pack_installs_and_finds_its_fault(tmp_path):
    install = [find_uv_bin(), "pip", "install", "-q", "--no-deps", "--python", sys.executable, "--target", tmp_path]
    subprocess.run([*install, ROOT / "examples/buku-pack"], check=True)
    beside = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = cli("run", "--target", "buku", "--out", tmp_path / "out", env=beside)
    cases = json.loads((tmp_path / "out/results.json").read_text())["cases"]
    assert [(case["verdict"], [each["cause"] for each in case["violations"]]) for case in cases] == [
        ("pass", []),
        ("fail", ["bookmarked"]),
    ], done.stdout
    assert "add-a-bookmark" not in cli("list", env=beside).stdout


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("from harness.packs import Pack\nPACK = Pack(faults={'quota': object})", "the name 'quota' is taken"),
        ("import nothing_of_the_kind", "the pack odd (odd:PACK) does not load"),
    ],
)
def test_a_bad_pack_is_named(tmp_path, code, cause):
    (tmp_path / "odd.py").write_text(code)
    (tmp_path / "odd-1.dist-info").mkdir()
    (tmp_path / "odd-1.dist-info/METADATA").write_text("Name: odd\nVersion: 1\n")
    (tmp_path / "odd-1.dist-info/entry_points.txt").write_text("[hermes_harness.packs]\nodd = odd:PACK\n")
    done = cli("list", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (3, True, False), done.stderr


def test_only_packs_name_a_file_table_or_key_of_hermes():
    names = (
        r"state\.db|config\.yaml|state-snapshots|manifest\.json|SOUL\.md|gateway\.(lock|pid)|\.hermes(?![\w-])(?<!packs\.hermes)"
        r"|hermes_(cli|state)|plugin-catalog|memory\.provider"
        r"|['\"](messages|sessions)['\"]|(FROM|INTO) (messages|sessions)"
    )
    outside = [path for path in SOURCES if "packs" not in path.relative_to(ROOT).parts]
    assert [f"{path.name}: {found[0]}" for path in outside if (found := re.search(names, path.read_text()))] == []


def test_no_public_class_shares_its_name():
    classes = (node for path in SOURCES for node in ast.parse(path.read_text()).body if isinstance(node, ast.ClassDef))
    names = Counter(node.name for node in classes if not node.name.startswith("_"))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_command_loads_without_the_modules_of_unix():
    done = python("""
import sys
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "pwd", "grp"]))
import click, hermes_core.cli
from harness.cli import cli, main
assert all(cli.get_command(click.Context(cli), name) for name in cli.list_commands(click.Context(cli)))
main(["list"])
""")
    assert (done.returncode, "healthy-home" in done.stdout) == (0, True), done.stderr


def test_a_projects_own_scenarios_package_does_not_hide_ours(tmp_path):
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios/__init__.py").write_text("MINE = True")
    code = """
import scenarios, harness
results = harness.run_scenario("large-wal-live-writer[wal=51MB,holder=reading]", mutants=["advises-fix-blindly"])
print(scenarios.MINE, [case.verdict for case in results.cases])
"""
    done = python(code, cwd=tmp_path)
    assert done.stdout == "True ['fail']\n", done.stderr


@pytest.mark.parametrize(
    ("step", "ability"),
    [
        ("start: scanner", "emulate sharing"),
        ("{inject: errno, code: EIO, call: open}", "fail calls"),
        ("{at: {call: open}, do: [kill: target]}", "see calls"),
        ("sweep: backup", "record writes"),
    ],
)
def test_a_case_that_needs_what_the_back_end_lacks_is_not_applicable(tmp_path, monkeypatch, step, ability):
    monkeypatch.setattr(backend(), "abilities", frozenset())
    result = play(tmp_path, f"steps: [{step}, run: doctor]")
    assert (result.verdict, ability in result.reasons[0]) == ("not-applicable", True)
