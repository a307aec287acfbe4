"""The workflows under actionlint, and the action's own scripts under bash, given what a runner would give them."""

import os
import re
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from harness.programs.files import write_files
from tests.compare.conftest import Project
from tests.integration.support import ROOT, call, tool, verdicts_in

ACTION = YAML(typ="safe").load(ROOT / "action.yml")
INSTALL, RUN, COMPARE = (step for step in ACTION["runs"]["steps"] if "run" in step)


def play(step, context, folder, **options):
    context = {f"inputs.{name}": each.get("default", "") for name, each in ACTION["inputs"].items()} | context
    env = {name: str(context.get(value.strip("${ }"), "")) for name, value in step["env"].items()}
    runner = {"GITHUB_OUTPUT": folder / "output", "GITHUB_STEP_SUMMARY": folder / "summary", "RUNNER_TEMP": folder}
    env |= {name: str(path) for name, path in (runner | {"GITHUB_ACTION_PATH": ROOT}).items()}
    return call("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"], env=env, **options)


def installed(python, folder):
    play(INSTALL, {"steps.python.outputs.python-path": python}, folder)
    return dict(f"steps.install.outputs.{line}".split("=", 1) for line in (folder / "output").read_text().splitlines())


def test_the_workflows_and_the_manual_pass_actionlint(tmp_path):
    workflows = sorted((ROOT / ".github/workflows").glob("*.yml"))
    examples = re.findall(r"```yaml\n(on: .*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
    assert workflows and examples
    # A workflow for this project, so that actionlint also checks the examples' inputs against action.yml.
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    (tmp_path / "action.yml").write_text((ROOT / "action.yml").read_text())
    for number, text in enumerate([*examples, *(path.read_text() for path in workflows)]):
        (tmp_path / f".github/workflows/{number}.yml").write_text(re.sub(r"OWNER/hermes-harness@\w+", "./", text))
    call(tool("actionlint"), "-shellcheck", tool("shellcheck"), cwd=tmp_path)


def test_the_scripts_pass_shellcheck():
    call(tool("shellcheck"), ROOT / "ci/nightly", ROOT / "ci/tools")
    for step in (INSTALL, RUN, COMPARE):
        assert "${{" not in step["run"]
        call(tool("shellcheck"), "--shell=bash", "--exclude=SC2153", "-", input=step["run"])


def test_a_loss_fails_the_step_with_an_annotation_and_a_summary(notes, tmp_path):
    context = {
        "steps.install.outputs.command": Path(sys.executable).with_name("hermes-harness"),
        "steps.install.outputs.results": tmp_path / "results",
        "steps.install.outputs.libraries": os.environ.get("LD_LIBRARY_PATH", ""),
        "inputs.target": notes.target,
        "inputs.checkout": "",
        "inputs.tier": "gate",
        "inputs.scenarios": f"\n  {notes.scenario}[file=b.txt]\r\n",
    }
    printed = play(RUN, context, tmp_path, status=1)
    assert re.search(
        r"^::error title=1. Data is lost in `tidy`.*::FAIL +tidy\[file=b.txt\].*b.txt: was deleted",
        printed,
        re.MULTILINE,
    )
    assert (tmp_path / "summary").read_text().startswith("## hermes-harness failed")
    assert (tmp_path / "results/report.html").exists()


def test_a_python_that_was_moved_finds_its_library_and_none_of_the_jobs_modules(tmp_path, monkeypatch):
    # One script is the interpreter, pip and the command.
    script = f"""#!/bin/sh
        [ "$LD_LIBRARY_PATH" = "{tmp_path}/x64/lib:/theirs" ] && [ -z "$PYTHONPATH" ] || exit 127
        [ "$1 $2 $3" != "-I -m venv" ] || for name in pip hermes-harness; do install -D "$0" "$4/bin/$name"; done
        echo "ran $1"
    """
    write_files(tmp_path, {"x64/bin/python": script}, mode=0o755)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/theirs")
    monkeypatch.setenv("PYTHONPATH", ".")
    assert "ran run" in play(RUN, installed(tmp_path / "x64/bin/python", tmp_path), tmp_path)


@pytest.mark.parametrize("files", [[], ["pyproject.toml"], [".python-version", "pyproject.toml"]])
def test_the_tree_is_asked_for_its_python(tmp_path, files):
    script = '#!/bin/sh\n[ "$1" != -I ] || install -D "$0" "$4/bin/pip"'
    write_files(tmp_path, {"bin/python": script}, mode=0o755)
    texts = {".python-version": "3.14\r\n", "pyproject.toml": '[project]\nrequires-python = ">=3.14"\n'}
    write_files(tmp_path, {name: texts[name] for name in files})
    play(INSTALL, {"steps.python.outputs.python-path": tmp_path / "bin/python"}, tmp_path, cwd=tmp_path)
    assert (tmp_path / "output").read_text().endswith(f"asks-for-python={f'./{files[0]}' if files else ''}\n")


@pytest.mark.nightly
def test_a_pull_request_is_compared_with_what_it_was_merged_into(tmp_path):
    project = Project(tmp_path, None)

    def git(*words):
        return call("git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words, cwd=project.tree).strip()

    first = git("rev-parse", "HEAD")
    project.change("name = ?", "name LIKE ? || '%'")
    project.commit()
    head = git("rev-parse", "HEAD")
    git("checkout", "-qb", "later", first)
    project.change("Added.", "Saved.")
    project.commit()
    later = git("rev-parse", "HEAD")
    git("merge", "-q", "--no-edit", head)
    git("clone", "-q", "--depth=1", project.tree.as_uri(), tmp_path / "workspace")
    (tmp_path / "notes.target.yaml").write_text("name: notes\nprogram: notes\nworld: empty\n")
    context = {
        "steps.install.outputs.command": Path(sys.executable).with_name("hermes-harness"),
        "steps.install.outputs.results": tmp_path / "results",
        "inputs.target": tmp_path / "notes.target.yaml",
        "inputs.base": first,
        "github.event.pull_request.base.sha": first,
        "github.event.pull_request.head.sha": head,
    }
    printed = play(COMPARE, context, tmp_path, status=1, cwd=tmp_path / "workspace")
    assert f"the commit {later[:10]}" in printed
    assert re.search(r"^::error .*`notes remove", printed, re.MULTILINE)
    assert list(tmp_path.glob("hermes-harness-cache/entries/corpus-*"))


@pytest.mark.nightly
def test_the_action_installs_itself_and_runs(tmp_path):
    context = installed(sys.executable, tmp_path)
    inputs = {"inputs.target": "reference", "inputs.checkout": "", "inputs.scenarios": "healthy-home"}
    play(RUN, context | inputs, tmp_path, cwd=tmp_path)
    assert set(verdicts_in(Path(context["steps.install.outputs.results"])).values()) == {"pass"}
