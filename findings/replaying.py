"""Three ways to replay one command of a recipe. Each yields how the outcome differs from what the recipe expects."""

import json
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from findings.recipe import Work
from findings.sandbox import Sandbox
from harness.errors import CannotJudge

Say = Callable[[str], None]


def swept(sandbox: Sandbox, work: Work, out: Path, say: Say) -> Iterator[str]:
    ran = sandbox.sweep(work, out)
    say(ran.stdout)
    if not (results := out / "results.json").exists():
        raise CannotJudge(f"the sweep exited {ran.returncode}: {ran.stdout.strip()}")
    cases = json.loads(results.read_text())["cases"]
    causes = {violation["cause"] for case in cases for violation in case["violations"]}
    for alarm in work.alarms:
        if not alarm.sometimes and not any(map(alarm.explains, causes)):
            yield f"no longer shows: {alarm.what}"
    for cause in sorted(causes):
        if not any(alarm.explains(cause) for alarm in work.alarms):
            yield f"new alarm: {cause}"
    for case in cases:
        if case["verdict"] == "unknown" and case["cell"]["fault"] not in work.unknown:
            yield f"{case['id']} is unknown: {case['reasons'][0]}"


def reproduced(sandbox: Sandbox, work: Work, out: Path, say: Say) -> Iterator[str]:
    command = shlex.split(work.command)
    for alarm in (alarm for alarm in work.alarms if alarm.fault):
        harmed, printed = sandbox.trial(alarm, command, fault=True)
        say(f"{alarm.what}\n  fault: {alarm.fault} {alarm.path}\n  harm:  {alarm.harm.strip()}\n{printed}")
        if not harmed:
            yield f"not reproduced: {alarm.what}"
        elif sandbox.trial(alarm, command)[0]:
            yield f"the test of harm holds after a clean run too: {alarm.what}"
        elif sandbox.trial(alarm, ["false"])[0]:
            yield f"the test of harm holds before the command too: {alarm.what}"


def confirmed(sandbox: Sandbox, work: Work, out: Path, say: Say) -> Iterator[str]:
    """For the alarms that only a power cut explains."""
    if not any(alarm.standing in ("counted", "unconfirmed") and not alarm.fault for alarm in work.alarms):
        return
    sandbox.sweep(work, out, "--faults", "power")
    if not (plans := sorted(out.glob("plans/*.json"))):
        yield "the power sweep finds nothing to confirm"
        return
    ran = sandbox.harness("confirm", str(plans[0]))
    say(ran.stdout)
    if ran.returncode != 1:
        yield f"not confirmed: {ran.stdout.strip()}"
