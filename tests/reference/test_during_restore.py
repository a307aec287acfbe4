"""What a restore says when it cannot start, and what becomes of other commands while it runs."""

import signal
from pathlib import Path

import pytest

from tests.reference.driving import finish, require_namespaces, wait_until


def waits_for_its_turn(process):
    """It tries the lock at intervals, and sleeps for nothing else."""
    return process.poll() is not None or "nanosleep" in Path(f"/proc/{process.pid}/wchan").read_text()


@pytest.mark.parametrize("verb", [pytest.param("import", marks=pytest.mark.nightly), "snapshot"])
def test_a_change_made_during_a_restore_is_kept(make, verb):
    hermes = make(profiles=["work"])
    if verb == "import":
        hermes("backup", "-o", "home.zip").says()
        restore = ["import", "--force", "home.zip"]
    else:
        snapshot = hermes("-p", "work", "backup", "--quick").says().find(r"created: (\S+)")
        restore = ["-p", "work", "snapshot", "restore", snapshot]
    home = hermes.world.homes["work"]
    (home / "config.yaml").write_text("later: 1\n")
    (home / ".env").write_text("LATER=1\n")
    restoring = hermes.stopped_at_rename(".env", *restore)
    edits = [hermes.start("-p", "work", "config", "set", key, "kept") for key in ("mine", "MINE")]
    wait_until(lambda: all(map(waits_for_its_turn, edits)))
    restoring.send_signal(signal.SIGCONT)
    for process in (restoring, *edits):
        finish(process).says()
    config, variables = ((home / name).read_text() for name in ("config.yaml", ".env"))
    assert "mine: kept" in config and "MINE=kept" in variables and "later" not in (config + variables).lower()


@pytest.mark.nightly
def test_every_command_that_edits_refuses_during_a_long_restore(make):
    hermes = make(profiles=["work"], origin="unchanged", provider={"code": "installed"})
    hermes("backup", "-o", "home.zip").says()
    hermes("config", "set", "later", "1").says()
    restoring = hermes.stopped_at_rename("config.yaml", "import", "--force", "home.zip")
    commands = ["config unset later", "plugins enable honcho", "plugins remove honcho", "profile create new"]
    commands += ["profile rename work office", "profile delete work --yes"]
    for process in [hermes.start(*command.split()) for command in commands]:
        finish(process).says("another command is restoring", status=1)
    restoring.send_signal(signal.SIGCONT)
    finish(restoring).says()


def test_a_restore_over_a_database_that_cannot_be_opened_blames_no_gateway(make):
    hermes = make(snapshots=[{}])
    hermes.database.unlink()
    hermes.database.mkdir()
    result = hermes("snapshot", "restore", hermes.snapshots()[0])
    assert "gateway" not in result.says("Check the disk, the permissions", status=1).output


def test_a_restore_on_a_full_disk_names_the_disk(make):
    require_namespaces()
    hermes = make(snapshots=[{}])
    script = """
        cp -a "$HERMES_HOME" copy && mount -t tmpfs -o size=8m none "$HERMES_HOME" && cp -a copy/. "$HERMES_HOME"
        cat /dev/zero > "$HERMES_HOME/filler" 2> /dev/null || exec "$@"
    """
    on_a_full_disk = ["unshare", "-Urm", "sh", "-ec", script, "-"]
    result = hermes("snapshot", "restore", hermes.snapshots()[0], prefix=on_a_full_disk)
    assert "gateway" not in result.says("the disk is full", "Nothing was changed", status=1).output
