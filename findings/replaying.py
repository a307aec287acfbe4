"""Three ways to replay one command of a recipe. Each yields how the outcome differs from what the recipe expects."""

import json
import shlex
from collections.abc import Callable, Iterator
from itertools import permutations
from pathlib import Path
from typing import Any

from findings.recipe import FREE_BYTES, Alarm, Work
from findings.sandbox import Sandbox
from harness.errors import CannotJudge

Say = Callable[[str], None]


def swept(sandbox: Sandbox, work: Work, out: Path, say: Say) -> Iterator[str]:
    ran = sandbox.sweep(work, out)
    say(ran.stdout)
    if not (out / "results.json").exists():
        raise CannotJudge(f"the sweep exited {ran.returncode}: {ran.stdout.strip()}")
    cases = _cases(out)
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
    command = shlex.join(shlex.split(work.command))
    for alarm in (alarm for alarm in work.alarms if alarm.harm):
        script = _with_fault(alarm, command)
        harmed, printed = sandbox.trial(script, alarm.harm, FREE_BYTES.get(alarm.fault))
        disk = f", on a disk that is {alarm.fault}" if alarm.fault in FREE_BYTES else ""
        say(f"{alarm.what}\n-- script{disk}\n{script.strip()}\n-- harm\n{alarm.harm.strip()}\n-- output\n{printed}")
        if not harmed:
            yield f"not reproduced: {alarm.what}"
            continue
        for when, control in _controls(alarm, command, work.beside):
            if sandbox.trial(control, alarm.harm)[0]:
                yield f"the test of harm holds {when} too: {alarm.what}"
                break


def _with_fault(alarm: Alarm, command: str) -> str:
    if alarm.script:
        return alarm.script
    if alarm.damage:
        return f"{alarm.damage.strip()}\n{command}"
    if alarm.fault in ("none", *FREE_BYTES):
        return command
    # strace matches a name as it is spelt, and a descriptor by its full path.
    paths = "".join(f" -P {start}{shlex.quote(alarm.path)}" for start in ("", "./", '"$PWD"/') if alarm.path)
    return f"strace -f -o /dev/null -e quiet=all -e {shlex.quote(f'inject={alarm.fault}')}{paths} {command}"


def _controls(alarm: Alarm, command: str, beside: list[str]) -> Iterator[tuple[str, str]]:
    """The scripts after which the harm must be absent, or else the fault is not its cause."""
    if "race" in alarm.involves:
        for order in dict.fromkeys(permutations([command, *(shlex.join(["sh", "-c", each]) for each in beside)])):
            yield "after a serial order", "\n".join(order)
    elif alarm.fault != "none":
        yield "after a clean run", command
    if alarm.damage:
        yield "after the damage alone", f"{alarm.damage.strip()}\nfalse"
    yield "before the command", "false"


def confirmed(sandbox: Sandbox, work: Work, out: Path, say: Say) -> Iterator[str]:
    """For the alarms that only a power cut explains."""
    if not (alarms := [each for each in work.alarms if each.needs_a_power_cut]):
        return
    sandbox.sweep(work, out, "--faults", "power")
    if not (plans := sorted(out.glob("plans/*power*.json"))):
        yield "the power sweep finds nothing to confirm"
        return
    ran = sandbox.harness("confirm", str(plans[0]))
    say(ran.stdout)
    violations = [each for case in _cases(out) for each in case["violations"]]
    for alarm in alarms:
        # `confirm` stops at any damaged state, which may be another alarm's.
        kinds = {each["kind"] for each in violations if alarm.explains(each["cause"])}
        if ran.returncode != 1 or not any(f"  {kind}: " in ran.stdout for kind in kinds):
            yield f"not confirmed: {alarm.what}\n{ran.stdout.strip()}"


def _cases(out: Path) -> list[dict[str, Any]]:
    return list(json.loads((out / "results.json").read_text())["cases"])
