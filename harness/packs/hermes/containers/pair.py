"""One case with the target in one container and a writer in another, on a volume that they share."""

import json
from dataclasses import replace
from pathlib import Path

from docker.types import Mount

from harness.errors import CannotJudge
from harness.packs.hermes.containers import relay
from harness.plans import Job
from harness.running.containers.engine import PYTHON, engine_for
from harness.running.suite.items import Task
from harness.scenario.load import load_scenario
from harness.targets.choice import Choice, vocabulary
from harness.verdicts import CaseResult

_SCENARIO = Path(__file__).parent / "two-containers.yaml"
_TARGET_FILE = "/harness/two-containers.target.yaml"


def run_pair(choice: Choice, seed: int) -> CaseResult:
    (case,) = load_scenario(_SCENARIO, vocabulary(choice)).cases
    name, equals, version = choice.target.partition("==")
    target = {"format": 2, "extends": name, "writer": [PYTHON, "-m", relay.__name__, "stand-in", "{database}"]}
    job = Job(case=case, choice=replace(choice, target=_TARGET_FILE + equals + version), seed=seed)
    with engine_for(choice) as engine:
        volume = engine.client.volumes.create()
        shared = [Mount(str(relay.VOLUME), volume.name)]
        try:
            with engine.container("-m", relay.__name__, "writer", mounts=shared) as writer:
                output = writer.attach(stream=True)
                writer.start()
                if (said := next(iter(output), b"")).strip() != b"ready":
                    raise CannotJudge(f"the writer's container did not start: {said!r}")
                files = {_TARGET_FILE: json.dumps(target, ensure_ascii=False).encode()}
                tasks = [Task(case.id, [job])]
                (result,) = engine.run_tasks(tasks, workers=1, on_result=lambda *_: None, mounts=shared, files=files)
        finally:
            volume.remove()
    return result
