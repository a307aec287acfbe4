"""What a script asks of the back end and of the target. Where either lacks it, the case is not applicable."""

from collections.abc import Iterator
from dataclasses import replace

from harness.backends.base import Ability, Backend
from harness.backends.events import Op
from harness.engine.actors.base import Actor
from harness.engine.faults.base import Fault
from harness.model import Model
from harness.scenario import steps
from harness.scenario.model import Script
from harness.scenario.references import foreign_keys
from harness.targets.load import built_in_target
from harness.targets.target import Target
from harness.targets.unlisted import with_commands
from harness.world.model import WORLDS


def with_unlisted_commands(script: Script, target: Target) -> Target:
    """Adds a verb for each command that the script types out. The library's own verbs are never run as typed words."""
    library = built_in_target(target.file.library).verbs
    commands = [verb for verb in map(steps.verb_of, script.walk()) if verb and verb not in library]
    return replace(target, file=with_commands(target.file, commands))


def why_not_applicable(script: Script, target: Target, backend: Backend) -> str | None:
    name, given = target.file.name, {key.lower(): value for key, value in script.given.items()}
    for feature in sorted(
        {*script.needs, *(["profiles"] if given.get("profiles") else [])} - set(target.file.features)
    ):
        return f"{name} lacks the feature {feature}"
    for verb in _verbs_needed(script, target):
        if target.lacks(verb):
            return f"{name} has no verb `{verb}`"
    if script.has_only_writers and not target.file.writer:
        return f"{name} has no `writer`, so writers alone would run none of its code"
    for key in foreign_keys(script, target.file.world):
        return f"{name} has `world: {target.file.world}`, which cannot be given `{key}`"
    for ability in _abilities_needed(script, WORLDS[target.file.world].tool_folders):
        if ability not in backend.abilities:
            return f"the {backend.name} back end cannot {ability}"
    for op in sorted(set(ops_needed(script)) - backend.sees):
        return f"the {backend.name} back end cannot see `{op}` calls"
    return None


def _verbs_needed(script: Script, target: Target) -> Iterator[str]:
    """Yields the verbs that the script runs, including those in `beside`, lest they be run as shell commands."""
    verbs = {*target.file.verbs, *built_in_target(target.file.library).verbs}
    for step in script.walk():
        if verb := steps.verb_of(step):
            yield verb
        if isinstance(step, steps.Sweep):
            yield from (each for each in step.shared_options()["beside"] if each in verbs)


def _fault_of(step: Model) -> Fault | None:
    return step if isinstance(step, Fault) else step.brings() if isinstance(step, Actor) else None


def _abilities_needed(script: Script, tool_folders: tuple[str, ...]) -> Iterator[Ability]:
    if script.schedule:
        yield "set clocks"
    if any(each.shell for each in script.expectations):
        yield "confine a shell"
    for step in script.walk():
        if (fault := _fault_of(step)) and fault.ability:
            yield fault.ability
        elif isinstance(step, steps.At) and step.at.watched():
            yield "see calls"
        elif isinstance(step, steps.Campaign):
            yield "record writes"
        elif isinstance(step, steps.Shell):
            yield "confine a shell"
        elif isinstance(step, steps.Link):
            yield "make links"
        place = fault.place() if fault else step.at.path if isinstance(step, steps.At) else None
        if place and place.partition("/")[0] in ("", *tool_folders):
            yield "see the calls of git and uv"


def ops_needed(script: Script) -> Iterator[Op]:
    for step in script.walk():
        if fault := _fault_of(step):
            yield from fault.needs()
        elif isinstance(step, steps.At):
            yield from step.at.watched()
