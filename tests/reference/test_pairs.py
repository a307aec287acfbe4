"""Each pair of the commands that write is raced, and each beside the gateway."""

import json
import shlex
import sys
from itertools import combinations_with_replacement

import pytest

from harness.sweep import sweep

pytestmark = pytest.mark.nightly

CORE = shlex.join([sys.executable, "-P", "-m", "hermes_core"])
COMMANDS = {
    "set": "config set display.skin plain",
    "set a variable": "config set OPENAI_API_KEY synthetic",
    "unset": "config unset display.font",
    "snapshot": "backup --quick",
    "archive": "backup -o ../new.zip",
    "import": "import --force ../old.zip",
    "restore": "snapshot restore {snapshot}",
    "export": "sessions export ../export.jsonl",
    "recover": "sessions recover",
    "fix": "doctor --fix",
    "clone": "profile create copy --clone",
    "rename": "profile rename work office",
    "delete": "profile delete work --yes",
    "enable": "plugins enable honcho",
    "remove": "plugins remove honcho",
}
MESSAGE = json.dumps({"format": 1, "id": "m", "session_id": "chat", "role": "user", "content": "Hello"})
SEND = f"""cd .hermes/gateway; echo {shlex.quote(MESSAGE)} > inbox/.m; mv inbox/.m inbox/m.json
until test -e acks/m.json; do sleep 0.05; done"""
IGNORED = ["logs", "gateway_state.json", "gateway.pid", "gateway.lock"]


@pytest.fixture
def race(make):
    hermes = make(
        database={"sessions": 2, "messages": 4},
        profiles=["work"],
        origin="unchanged",
        provider={"code": "installed"},
        config={"display.font": "mono", "plugins.enabled": []},
    )
    snapshot = hermes("backup", "--quick").find(r"snapshot created: (\S+)")
    hermes("backup", "-o", hermes.root.parent / "old.zip").says()
    hermes("config", "set", "display.later", "true").says()
    (hermes.root / "gateway/inbox").mkdir(parents=True)

    def line(name):
        return f"cd .hermes; HERMES_HOME=$PWD exec {CORE} {COMMANDS[name].format(snapshot=snapshot)}"

    def run(first, second, **options):
        command = ["sh", "-c", line(first) if first in COMMANDS else first]
        options = {"switches": 1, "limit": 16, "ignore": IGNORED, **options}
        (case,) = sweep(hermes.root.parent, command, faults=["race"], beside=[line(second)], **options).cases
        assert case.verdict == "pass", "\n".join(
            [*case.reasons, *(f"{v.message}\n" + "\n".join(v.details) for v in case.violations)]
        )

    return run


@pytest.mark.parametrize(("first", "second"), [*combinations_with_replacement(COMMANDS, 2)])
def test_a_pair(race, first, second):
    race(first, second)


@pytest.mark.parametrize("name", [name for name in COMMANDS if name not in ("import", "restore")])
def test_beside_the_gateway(race, name):
    """A restore and an import refuse while it runs, in any order."""
    serve = f"cd .hermes; HERMES_HOME=$PWD exec {CORE} gateway run"
    race(SEND, name, serve=serve, ready="test -e .hermes/gateway_state.json")
