"""Each program reads what the other wrote. Real Hermes runs with no network and a process table of its own."""

import json
import shlex
import subprocess
import sys

import pytest

from harness.packs.hermes.world.build import build_world
from harness.packs.hermes.world.given import HermesGiven
from harness.programs.releases import install_release
from tests.reference import driving
from tests.reference.driving import Hermes, contents, execute, insert, query, rows, smash

pytestmark = pytest.mark.nightly

WRITE = """
import os, pathlib, hermes_state
db = hermes_state.SessionDB(db_path=pathlib.Path(os.environ["HERMES_HOME"], "state.db"))
for session in ("one", "two"):
    db.create_session(session, "cli")
    db.append_message(session, "user", content=f"needle in {session}, café")
    db.append_message(session, "assistant", content=[{"type": "text", "text": "parts"}], tool_calls=[{"id": "1"}])
db.close()
"""
SEARCH = "import hermes_state; print(len(hermes_state.SessionDB().search_messages('needle')))"


@pytest.fixture(params=["0.13.0", "0.19.0"])
def release(request):
    driving.require_namespaces()
    return install_release(f"hermes-agent=={request.param}")


def confined(core, *command):
    environment = {key: value for key, value in core.environment.items() if key != "PYTHONPATH"}
    done = subprocess.run(
        [*driving.OWN_PROCESS_TABLE, *command],
        cwd=core.scratch,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=240,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def script(core, hermes, text):
    """Runs both programs in one process table, where they can see each other."""
    names = f'hermes={shlex.quote(str(hermes))}; core() {{ {shlex.quote(sys.executable)} -m hermes_core "$@"; }}'
    await_gateway = """up() { until grep -qs '"running"' "$HERMES_HOME/gateway_state.json"; do sleep 0.1; done; }"""
    return confined(core, "bash", "-ec", f"{names}; {await_gateway}; {text}")


@pytest.fixture
def core(hermes, release):
    """A home whose database and config real Hermes wrote."""
    hermes.database.unlink()
    hermes.config.unlink()
    confined(hermes, release.python, "-c", WRITE)
    confined(hermes, release.bin / "hermes", "config", "set", "display.compact", "true")
    return hermes


@pytest.fixture
def real(core, release):
    return lambda *arguments: confined(core, release.bin / "hermes", *arguments)


def test_both_export_the_same_and_the_reference_reads_the_home(core, real):
    core("doctor").says("exists (2 sessions)")
    core("sessions", "list").says("needle in two")
    core("dump").says("2 sessions, 4 messages")
    core("update").says("not a git checkout", status=1)
    core("sessions", "export", "ours.jsonl").says()
    real("sessions", "export", "theirs.jsonl")
    ours, theirs = ((core.scratch / f"{name}.jsonl").read_text().splitlines() for name in ("ours", "theirs"))
    assert list(map(json.loads, ours)) == list(map(json.loads, theirs))


def test_snapshots_go_both_ways(core, real, release):
    before = rows(core.database)
    real("backup", "--quick", "--label", "theirs")
    [theirs], ours = core.snapshots(), core("backup", "--quick").find(r"created: (\S+)")
    execute(core.database, insert("later"))
    core("snapshot", "restore", theirs).says("1 message(s)")
    assert rows(core.database) == before
    execute(core.database, insert("later"))
    restore = f"from hermes_cli import backup; assert backup.restore_quick_snapshot({ours!r})"
    confined(core, release.python, "-c", restore)
    assert rows(core.database) == before


def test_archives_go_both_ways(core, real):
    real("profile", "create", "work")
    before = rows(core.database), core.config.read_text()
    real("backup", "-o", "theirs.zip")
    core("-p", "work", "backup", "-o", "ours.zip").says()
    for name, run_import in (("theirs", lambda *words: core(*words).says()), ("ours", real)):
        fresh = core.scratch / name
        core.environment["HERMES_HOME"] = str(fresh)
        run_import("import", "--force", f"{name}.zip")
        assert (rows(fresh / "state.db"), (fresh / "config.yaml").read_text()) == before
        assert (fresh / "profiles/work/SOUL.md").exists()


def test_hermes_reads_our_config(core, release):
    for key, value in (("memory.provider", "mnemo"), ("security.allow_lazy_installs", "off"), ("x.time", "1:30")):
        core("config", "set", key, value).says()
    load = "import json; from hermes_cli.config import load_config; print(json.dumps(load_config()))"
    loaded = json.loads(confined(core, release.python, "-c", load))
    found = loaded["memory"]["provider"], loaded["security"]["allow_lazy_installs"], loaded["x"]["time"]
    assert (*found, loaded["display"]["compact"]) == ("mnemo", False, "1:30", True)


def test_hermes_searches_a_rebuilt_index_and_a_recovered_file(core, release):
    before, schema = rows(core.database), "SELECT name FROM sqlite_master ORDER BY name"
    objects = query(core.database, schema)
    smash(core.database, "messages_fts_data")
    core("doctor", "--fix").says("Rebuilt the indexes")
    core(*core("sessions", "recover").says().advice).says()
    assert (rows(core.database), query(core.database, schema)) == (before, objects)
    assert confined(core, release.python, "-c", SEARCH) == "2\n"


@pytest.mark.parametrize("made_by_us", [False, True])
def test_hermes_reads_and_extends_what_our_gateway_wrote(core, real, release, made_by_us):
    if made_by_us:
        core.database.unlink()
    core.gateway()
    core.deliver("ours", content="a needle of ours")
    core("gateway", "stop").says()
    if made_by_us:
        confined(core, release.python, "-c", WRITE)
    assert "Exported 3 sessions" in real("sessions", "export", "all.jsonl")
    assert "a needle of ours" in (core.scratch / "all.jsonl").read_text()
    assert confined(core, release.python, "-c", SEARCH) == "3\n"


def test_we_see_and_stop_hermes_gateway(core, release):
    steps = '"$hermes" gateway run >/dev/null 2>&1 & up; echo "pid $!"; core gateway status; core gateway stop; wait $!'
    output = script(core, release.bin / "hermes", steps)
    assert f"Gateway is running (PID: {output.split()[1]})" in output and "Stopped gateway" in output


def test_our_gateway_is_still_found_after_hermes_has_looked_for_its_own(core, release):
    steps = 'core gateway run >/dev/null & up; "$hermes" gateway status >/dev/null; core gateway stop; wait $!'
    assert "Stopped gateway" in script(core, release.bin / "hermes", steps)


def test_update_of_a_real_git_install_with_its_gateway_running(tmp_path, release):
    (tmp_path / "world").mkdir()
    given = HermesGiven.model_validate({"origin": "ahead", "provider": {"code": "removed-by-update"}})
    core = Hermes(build_world(given, tmp_path / "world", seed=1, program=release))
    before = contents(core.database)
    steps = '"$hermes" gateway run >/dev/null 2>&1 & up; core update; "$hermes" gateway status; "$hermes" memory status'
    output = script(core, core.world.executable, steps)
    for line in ("installed its plugin", "Restarted gateway", "Update complete!", "Gateway is running", "available ✓"):
        assert line in output, output
    assert contents(core.database) == before
