"""Each fault in docs/hermes.md, seen with no tracer and none of the harness's checks.

The harness only builds the home. A shell then runs Hermes in namespaces of its own, beside real processes and disks.
"""

import os
import re
import subprocess

import pytest

from harness.packs.hermes.world.build import build_world
from harness.packs.hermes.world.given import HermesGiven
from harness.programs.releases import install_release

pytestmark = pytest.mark.nightly

CONFINED = ["unshare", "-Urnpf", "--mount-proc"]
TOOLS = r"""
cd "$HERMES_HOME"
sql() {
    python -c "import sqlite3, sys; print('sql:', *sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone())" "$@"
}
# Runs Python with `db` open, and returns once that has finished. The process stays.
hold() {
    read < <(python -c "
import sqlite3, time
db = sqlite3.connect('state.db', isolation_level=None)
$1
print(flush=True)
time.sleep(600)")
}
save() { echo "
import hermes_state, os
store = hermes_state.SessionDB()
store.create_session('$1', 'cli')
for number in range($2): store.append_message('$1', 'user', content='word%d ' % number * 200)"; }
small_disk() {
    cp -a "$1" "$TMPDIR/moved"; mount -t tmpfs -o size=$2 none "$1"; cp -a "$TMPDIR/moved/." "$1"; cd "$PWD"
}
overwrite() { dd if=/dev/zero of=state.db bs=$1 seek=$2 count=1 conv=notrunc status=none; }
# Makes the first `git fetch` run a command before it.
at_fetch() {
    mkdir "$TMPDIR/bin"
    printf '#!/bin/sh\ncase "$*" in *fetch*) mkdir "$TMPDIR/once" 2>&- && { %s; };; esac\nexec %s "$@"\n' \
        "$1" "$(command -v git)" > "$TMPDIR/bin/git"
    chmod +x "$TMPDIR/bin/git"
    PATH="$TMPDIR/bin:$PATH"
}
"""


@pytest.fixture
def shell(tmp_path):
    if subprocess.run([*CONFINED, "true"]).returncode:
        pytest.skip("this machine refuses namespaces")

    def run(script, **given):
        program = install_release("hermes-agent==0.19.0")
        (tmp_path / "case").mkdir()
        world = build_world(HermesGiven.model_validate(given), tmp_path / "case", seed=0, program=program)
        launchers = world.executable.parent if world.executable else program.bin
        environment = {"PATH": f"{launchers}:{os.environ['PATH']}", "PYTHONUNBUFFERED": "1", "LANG": "C.UTF-8"}
        return subprocess.run(
            [*CONFINED, "bash", "-c", TOOLS + script],
            env=world.environment | environment | {"PYTHONDONTWRITEBYTECODE": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=600,
        ).stdout

    return run


def assert_in_order(output, *patterns):
    assert re.search(".*".join(patterns), output, re.DOTALL), output


def test_update_deletes_the_users_snapshots(shell):
    output = shell(
        "hermes backup --quick --label weekly >/dev/null; ls state-snapshots; sleep 1; echo updating;"
        "hermes update --yes; ls state-snapshots",
        origin="unchanged",
    )
    before, after = output.split("updating\n")
    assert "weekly" in before
    assert "weekly" not in after
    assert "Already up to date" in after


def test_a_full_disk_costs_the_last_good_snapshot(shell):
    output = shell(
        """small_disk state-snapshots 500K
        hermes backup --quick; echo "status $?"; sleep 1
        hermes update --yes; echo "status $?"
        echo "copies $(find state-snapshots -name state.db | wc -l)"
        """,
        origin="unchanged",
        snapshots=[{"label": "weekly", "age": "100 days"}],
    )
    assert_in_order(output, "State snapshot created", "status 0", "Pre-update snapshot", "status 0", "copies 0")


def test_an_incomplete_backup_exits_0(shell):
    output = shell('mkdir ~/out; small_disk ~/out 100K; hermes backup -o ~/out/home.zip; echo "status $?"')
    assert_in_order(output, "Backup incomplete", "state.db: SQLite safe copy failed", "status 0")


def test_a_backup_overwrites_an_archive_of_the_same_second(shell):
    # Every second until the fixture's time limit has an archive already, so it does not matter when Hermes starts.
    output = shell(
        """mkdir ~/out; now=$(date +%s)
        for second in $(seq $now $((now + 600))); do
            echo earlier > ~/out/hermes-backup-$(date -d @$second +%F-%H%M%S).zip
        done
        hermes backup -o ~/out; echo "status $?"
        echo "archives $(ls ~/out | wc -l), earlier $(grep -lx earlier ~/out/* | wc -l)"
        """
    )
    assert_in_order(output, "Backup complete", "status 0", "archives 601, earlier 600")


def test_a_quick_backup_overwrites_a_snapshot_of_the_same_second(shell):
    # As above. Pruning then removes most of them, so a second link to each file shows which was written over.
    output = shell(
        """mkdir ~/links; now=$(date +%s)
        for second in $(seq $now $((now + 600))); do
            folder=state-snapshots/$(date -ud @$second +%Y%m%d-%H%M%S)
            mkdir -p $folder; echo earlier > $folder/config.yaml; ln $folder/config.yaml ~/links/$second
        done
        hermes backup --quick; echo "status $?"
        echo "earlier $(grep -lx earlier ~/links/* | wc -l)"
        """
    )
    assert_in_order(output, "snapshot created", "status 0", "earlier 600")


@pytest.mark.parametrize(
    "writer", ['hold "$(save later 10)"', 'python -c "$(save later 10; echo "os.kill(os.getpid(), 9)")"']
)
def test_import_corrupts_a_database_that_has_a_wal(shell, writer):
    output = shell(
        f"""hermes backup -o ~/home.zip
        python -c "$(save earlier 30; echo 'store.close()')"
        {writer}
        hermes import --force ~/home.zip; echo "status $?"
        sql state.db "PRAGMA integrity_check"
        """
    )
    assert_in_order(output, "has been restored", "status 0", r"(malformed|sql: \*\*\* in database)")


def test_import_destroys_the_database_on_a_full_disk(shell):
    output = shell(
        """python -c "$(save big 300; echo 'store.close()')"; hermes backup -o ~/home.zip
        sql state.db "DROP TABLE messages_fts_trigram" 2>&-; sql state.db VACUUM 2>&-
        small_disk "$HERMES_HOME" $(( $(du -sk . | cut -f1) + 200 ))K
        sql state.db "PRAGMA integrity_check"
        hermes import --force ~/home.zip; echo "status $?"
        umount -l "$HERMES_HOME"; cp state.db ~/after.db; sql ~/after.db "PRAGMA integrity_check"
        """
    )
    assert_in_order(output, "sql: ok", "No space left", "has been restored", "status 0", "malformed")


def test_doctor_calls_a_locked_database_corrupt(shell):
    output = shell("""hold "db.execute('BEGIN IMMEDIATE')"; hermes doctor; sql state.db "PRAGMA integrity_check" """)
    assert_in_order(output, "FTS index may be corrupt", "FTS write corruption", "sql: ok")


def test_doctor_blames_the_index_for_a_table_and_offers_a_damaged_copy(shell):
    output = shell(
        """page=$(sql state.db "SELECT rootpage - 1 FROM sqlite_master WHERE name = 'messages'")
        overwrite 4096 ${page#sql: }
        hermes doctor --fix
        sql state.db.malformed-backup-*[0-9] "SELECT max(content) FROM messages"
        """
    )
    assert_in_order(output, "FTS index may be corrupt", "restore from the backup copy", "disk image is malformed")


def test_doctor_repairs_beneath_another_process(shell):
    output = shell(
        """hold "db.execute('UPDATE messages_fts_data SET block = x\\'deadbeefdeadbeef\\' WHERE id = 10')"
        hermes doctor --fix
        """
    )
    assert_in_order(output, "Repaired state.db FTS write health")


def test_doctor_advises_and_announces_a_checkpoint_that_does_nothing(shell):
    output = shell(
        """hold "db.execute('BEGIN'); db.execute('SELECT count(*) FROM sessions').fetchone()"
        hold "db.execute('CREATE TABLE padding AS SELECT zeroblob(60000000)')"
        md5sum state.db; hermes doctor; hermes doctor --fix; md5sum state.db
        """
    )
    assert_in_order(output, r"(\w{32})  state.db", "run 'hermes doctor --fix' to checkpoint", "performed", r"\1")


def test_update_removes_a_provider_and_skips_a_profile_without_a_word(shell):
    output = shell(
        "hermes update --yes; echo updated; hermes memory status; ls -d state-snapshots profiles/work/state-snapshots",
        origin="ahead",
        profiles=["work"],
        provider={"code": "removed-by-update"},
    )
    update, after = output.split("\nupdated\n")
    assert "Update complete" in update
    assert "honcho" not in update
    assert_in_order(after, "NOT installed", "profiles/work/state-snapshots': No such file")


def test_a_killed_update_is_called_current(shell):
    output = shell(
        """mkfifo ~/lines; setsid hermes update --yes > ~/lines &
        grep -qm1 "Updating Python dependencies" ~/lines; kill -9 -- -$!; wait
        hermes update --yes; echo "status $?"
        grep -o 'hermes-wire==[0-9.]*' hermes-agent/pyproject.toml; ls hermes-agent/venv/lib/*/site-packages
        """,
        origin="ahead",
    )
    assert_in_order(output, "Already up to date", "status 0", "hermes-wire==1.1.0", "hermes_wire-1.0.0")


def test_a_second_update_runs_inside_the_first(shell):
    output = shell(
        """at_fetch 'hermes update --yes > ~/second; echo "second $?" >> ~/second'
        hermes update --yes; echo "first $?"; cat ~/second
        """,
        origin="unchanged",
    )
    assert_in_order(output, "first 0", "Already up to date", "second 0")


def test_a_gateway_in_another_process_table_is_called_stopped(shell):
    output = shell(
        """hermes gateway run >/dev/null 2>&1 &
        until grep -qs '"running"' gateway_state.json; do sleep 0.2; done
        hermes gateway status; unshare -pf --mount-proc hermes gateway status; kill -0 $! && echo alive
        """
    )
    assert_in_order(output, "Gateway is running", "Gateway is not running", "alive")


def test_a_destroyed_database_ends_in_success(shell):
    output = shell(
        """overwrite 100 0; hermes sessions export ~/all.jsonl; echo "status $?"
        hermes update --yes; echo "status $?"; echo "copies $(find state-snapshots -name state.db | wc -l)"
        : > state.db; hermes sessions list; echo "status $?"
        """,
        origin="unchanged",
        snapshots=[{"label": "pre-update"}],
    )
    patterns = ["Error: Could not open", "status 0", "Already up to date", "status 0", "copies 0"]
    assert_in_order(output, *patterns, "No sessions found", "status 0")


def test_update_waits_without_end_for_an_exclusive_lock(shell):
    output = shell(
        """hold "db.executescript('PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE')"
        timeout 90 hermes update --yes; echo "status $?"
        echo "copied $(stat -c %s state-snapshots/*/state.db) bytes"
        """,
        origin="unchanged",
    )
    assert_in_order(output, r"Updating Hermes Agent\.\.\.\s+status 124", "copied 0 bytes")
