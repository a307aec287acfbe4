"""A pull request to a repository that is made from the Hermes 0.19.0 wheel."""

import shutil

import pytest

from harness.programs.git import git
from harness.programs.releases import find_distribution, install_release
from tests.integration.support import WHOLE_GATE, cases_in, harness

pytestmark = pytest.mark.nightly

ONE_CASE = "healthy-home[writer=none,profile=default]"
COUNT_LINE = 'check_ok(f"{_DHH}/state.db exists ({count} sessions)")'


@pytest.fixture
def tree(tmp_path):
    release, tree = install_release("hermes-agent==0.19.0"), tmp_path / "hermes agent"
    for file in find_distribution(release.bin.parent, release.name).files:
        if file.parts[0] != ".." and "__pycache__" not in file.parts:
            (tree / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file.locate(), tree / file)
    (tree / "README.md").write_text("Hermes has one in its repository, and `rollback-loses-edits` edits it.\n")
    git(tree, "init")
    git(tree, "add", ".")
    git(tree, "commit", "-m", "The wheel")
    return tree


def gate(tree, *arguments, **options):
    common = ["--target=hermes", "--checkout=.", "--baseline=hermes-0.19.0", "--out=../out"]
    return harness("run", *arguments, *common, cwd=tree, **options)


def plant(tree, replacement):
    doctor = tree / "hermes_cli/doctor.py"
    assert COUNT_LINE in doctor.read_text()
    doctor.write_text(doctor.read_text().replace(COUNT_LINE, replacement))


def test_the_release_passes_and_its_tree_is_not_changed(tree):
    before = {path: path.lstat().st_mtime_ns for path in tree.rglob("*")}
    assert "known" not in gate(tree, "healthy-home" if WHOLE_GATE else ONE_CASE).splitlines()[-2]
    printed = gate(tree, "--tier=quick", *([] if WHOLE_GATE else ["large-wal-live-writer", "memory-provider-moved"]))
    assert "KNOWN" in printed
    assert "FIXED" not in printed
    assert {path: path.lstat().st_mtime_ns for path in tree.rglob("*")} == before


def test_a_commit_with_a_lie_turns_the_run_red(tree):
    plant(tree, COUNT_LINE.replace("{count}", "{count + 1000}"))
    git(tree, "commit", "-am", "Count generously")
    gate(tree, ONE_CASE, "--from=HEAD~", status=1)
    (violation,) = cases_in(tree.parent / "out")[0]["violations"]
    assert (violation["kind"], "state.db exists (10" in violation["line"]) == ("false-claim", True)
    assert f"<samp>{violation['line']}</samp>" in (tree.parent / "out/report.html").read_text()


def test_an_uncommitted_loss_turns_the_run_red(tree):
    delete = "c = sqlite3.connect(str(state_db_path)); c.execute('DELETE FROM messages WHERE id = 1'); c.commit()"
    plant(tree, f"{COUNT_LINE}; {delete}")
    python = install_release("hermes-agent==0.19.0").python
    assert " messages is missing" in gate(tree, ONE_CASE, f"--python={python}", status=1)
