"""An update never costs the user a line of their own, and leaves no gateway on the old code."""

import json
import threading

import pytest

from tests.reference.driving import finish

pytestmark = pytest.mark.nightly

MINE = "My own words.\n"


@pytest.fixture
def failing(make):
    """An update that pulls, and then cannot install."""
    hermes = make(origin="ahead", provider={"code": "removed-by-update"})
    (hermes.world.folder / "wheels").rename(hermes.scratch / "wheels")
    return hermes


def push(hermes, script):
    clone = hermes.scratch / "clone"
    hermes.git("clone", "-q", hermes.world.origin, clone)
    script(clone)
    for command in ("add -Af", "commit -qm more", "push -q"):
        hermes.git(*command.split(), folder=clone)


def test_edits_made_meanwhile_and_hidden_ones_survive(failing):
    checkout, head = failing.world.checkout, failing.git("rev-parse", "HEAD")
    failing.git("update-index", "--assume-unchanged", ".gitignore")
    (checkout / ".gitignore").write_text(f"/venv/\n{MINE}")
    edits = "echo 'My own words.' | tee -a README.md pyproject.toml"
    failing.at_git("merge", f'"$git" "$@"; {edits}', then="exit 0")
    result = failing("update").says("Your own pyproject.toml is kept as", "local changes", status=1)
    assert "unchanged" not in result.output and failing.git("rev-parse", "HEAD") == head
    assert all(
        (checkout / name).read_text().endswith(MINE) for name in ("README.md", ".gitignore", "pyproject.toml.kept")
    )
    assert failing.git("status", "--porcelain").split() == ["M", "README.md", "??", "pyproject.toml.kept"]


@pytest.mark.parametrize("name", ["pyproject.toml", "notes.txt", "docs"])
def test_what_git_status_does_not_show_is_not_overwritten(failing, name):
    def add(clone):
        (clone / "notes.txt").write_text("Theirs.")
        (clone / "docs").mkdir()
        (clone / "docs/page").write_text("Theirs.")

    push(failing, add)
    failing.git("update-index", "--assume-unchanged", "pyproject.toml")
    with (failing.world.checkout / ".git/info/exclude").open("a") as file:
        file.write("notes.txt\ndocs\n")
    with (failing.world.checkout / name).open("a") as file:
        file.write(f"# {MINE}")
    failing("update").says(name, "overwrit", status=1)
    assert (failing.world.checkout / name).read_text().endswith(MINE)


def test_a_rollback_undoes_every_kind_of_change(failing):
    def rearrange(clone):
        (clone / "README.md").unlink()
        (clone / "README.md").mkdir()
        (clone / "README.md/[a] *\udce9").write_text("A file became a folder.")
        failing.git("rm", "-rq", "plugins", folder=clone)
        (clone / "plugins").symlink_to("plugin-catalog")
        (clone / ".gitignore").chmod(0o755)

    push(failing, rearrange)
    failing("update").says("your install is unchanged", status=1)
    assert (
        not failing.git("status", "--porcelain") and "0.22.5" in (failing.world.checkout / "pyproject.toml").read_text()
    )


def test_a_commit_made_meanwhile_is_not_undone(failing):
    failing.at_git("merge", '"$git" "$@"; "$git" commit -q --allow-empty -m mine', then="exit 0")
    failing("update").says("not rolled back", status=1)
    assert failing.git("log", "-1", "--format=%s") == "mine"


def test_finishing_a_killed_update_stashes_a_hidden_edit(make):
    hermes = make(origin="ahead")
    hermes.git("update-index", "--assume-unchanged", "README.md")
    (hermes.world.checkout / "README.md").write_text(MINE)
    hermes.at_git("merge", ": > pyproject.toml", then="kill -9 $PPID; exit 1")
    hermes("update")
    hermes("update").says("git's stash", "Update complete!")
    assert hermes.git("show", "stash:README.md") == MINE.strip()


def test_a_gateway_that_its_supervisor_brings_back_too_early_is_restarted(make):
    hermes = make(origin="ahead")
    first, versions = hermes.gateway(), []

    def supervise(gateway):
        gateway.wait()
        versions.append("0.22.6" in (hermes.world.checkout / "pyproject.toml").read_text())
        hermes.start("gateway", "run")

    with hermes.paused_at_git("merge", "update") as update:
        first.wait()
        threading.Thread(target=supervise, args=[hermes.gateway()], daemon=True).start()
    pid = int(finish(update).says("Update complete!").find(r"Restarted gateway \(PID: (\d+)"))
    assert (versions, pid) == ([True], hermes.processes[-1].pid)
    assert json.loads((hermes.root / "gateway.pid").read_text())["pid"] == pid
