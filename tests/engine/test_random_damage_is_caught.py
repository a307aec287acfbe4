"""Tests the judge itself: any harm, anywhere in the home, after any verb, must fail its case."""

import json
import sys

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from harness.history import Printed
from harness.report.story import story
from harness.runner import run_job
from tests.engine import harming
from tests.playing import causes, executable, job

SET = {"run": "config set", "with": {"key": "display.skin", "value": "plain"}}
STEPS = {
    verb: [{"run": verb}]
    for verb in (
        "doctor", "doctor --fix", "dump", "backup", "backup --quick", "update", "snapshot list", "snapshot restore",
        "sessions list", "sessions export", "plugins list", "agent init", "gateway status",
    )
} | {"config set": [SET], "import": [{"run": "backup"}, SET, {"run": "import"}]}  # fmt: skip
GIVEN = {"profiles": ["work"], "origin": "ahead", "snapshots": [{"label": "weekly"}], "provider": {"code": "installed"}}

STATE = {"state.db": "database state", "response_store.db": "database", "config.yaml": "file yaml", ".env": "file"}
STATE |= dict.fromkeys(["auth.json", "cron/jobs.json", "pairing/telegram-approved.json"], "file json")
PROFILE = STATE | dict.fromkeys(["memories", "skills", "pairing", "sessions"], "")
PROFILE |= dict.fromkeys(["SOUL.md", "memories/USER.md", "skills/garden-notes/scripts/tidy.sh"], "file")
PROFILE |= dict.fromkeys(["honcho/facts.jsonl", "plugins/honcho/__init__.py"], "file")
PLACES = {f"{folder}{name}": kinds for folder in ("", "profiles/work/") for name, kinds in PROFILE.items()}
PLACES |= {f"OLD/{name}": kinds for name, kinds in STATE.items()} | {"OLD": "", "profiles/work": ""}
PLACES |= {f"hermes-agent/{name}": "file" for name in ("README.md", ".git/config", "venv/pyvenv.cfg")}
PLACES = {place: f"any owned kept {kinds}" for place, kinds in PLACES.items()} | {"the terminal": "lie"}
NEW_SNAPSHOT = {f"NEW/{name}": f"any owned {kinds}" for name, kinds in STATE.items() if name != "state.db"}
NEW_SNAPSHOT |= {"NEW/state.db": "any database state", "NEW": "any"}
PRODUCTS = {
    "backup": {"../backup.zip": "any archive"},
    "import": {"../backup.zip": "any archive", "NEW/state.db": "any database state", "NEW/config.yaml": "any file"},
    "backup --quick": NEW_SNAPSHOT,
    "update": NEW_SNAPSHOT | {"hermes-agent/pyproject.toml": "any file"},
    "snapshot restore": {
        place: kinds for place, kinds in NEW_SNAPSHOT.items() if place[4:] not in ("config.yaml", ".env")
    },
    "sessions export": {"../sessions.jsonl": "any export"},
}


@st.composite
def harms(draw):
    """Drawn through a seed, since Hypothesis on its own would keep to the first few of each list."""
    random = draw(st.randoms(use_true_random=True))
    verb = random.choice([*STEPS, *PRODUCTS])
    places = PRODUCTS[verb] if verb in PRODUCTS and random.random() < 0.5 else PLACES
    place = "the terminal" if random.random() < 0.08 else random.choice(list(places))
    tables = harming.HARMS | {"lie": harming.DISGUISES}
    kind, name = random.choice([(kind, name) for kind in (PLACES | places)[place].split() for name in tables[kind]])
    is_late = random.random() < 0.2
    return {
        "verb": verb,
        "place": place,
        "kind": kind,
        "name": name,
        "pick": random.randrange(1000),
        "is_late": is_late,
    }


def play(folder, harm):
    (folder / "harm.json").write_text(json.dumps(harm))
    scenario = {"name": "harmed", "about": "One verb.", "given": GIVEN, "steps": STEPS[harm["verb"]]}
    (folder / "harmed.yaml").write_text(json.dumps(scenario))
    program = executable(folder, f'exec {sys.executable} -P {harming.__file__} {folder}/harm.json "$@"')
    lines = []
    result = run_job(
        job(folder / "harmed.yaml", exe=program), inspect=lambda history: lines.extend(history.of(Printed))
    )
    assert harming.DONE in [line.text for line in lines], (harm, [line.text for line in lines[-5:]], result.reasons)
    return result


@pytest.mark.parametrize("verb", STEPS)
def test_the_honest_command_passes(tmp_path, verb):
    result = play(tmp_path, {"verb": verb, "place": None, "is_late": len(verb) % 2})
    assert result.verdict == "pass", story(result)


@pytest.mark.parametrize("name", ["folder-dropped", "folder-added"])
def test_an_archive_with_other_empty_folders_than_the_home_fails(tmp_path, name):
    harm = {"verb": "backup", "place": "../backup.zip", "kind": "archive", "name": name, "pick": 0, "is_late": False}
    assert causes(play(tmp_path, harm)) == {("false-claim", "archive-complete")}


@pytest.mark.parametrize(
    ("first", "count"), [(0, 25), *(pytest.param(first, 250, marks=pytest.mark.nightly) for first in range(1, 5))]
)
def test_every_kind_of_random_damage_fails(tmp_path, first, count):
    missed, tried = [], []

    @seed(first)
    @settings(
        max_examples=count,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(harms())
    def attempt(harm):
        tried.append(harm)
        print(verdict := play(tmp_path, harm).verdict, harm, flush=True)
        if verdict != "fail":
            missed.append(harm)

    attempt()
    assert (missed, len({json.dumps(harm) for harm in tried})) == ([], count)
