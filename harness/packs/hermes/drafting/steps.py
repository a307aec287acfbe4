"""Turns a report's commands into a scenario's steps."""

import re
import shlex
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from harness.packs.hermes.drafting.commands import ReportedCommand
from harness.targets.model import TargetFile
from harness.targets.patterns import PLACEHOLDER

Step = dict[str, Any]

PROFILE = "work"
_STAND_INS = {"key": "model.default", "value": "another-model", "label": "mine", "name": PROFILE, "to": "office"}
_NEVER_ENDS = re.compile(r"gateway|(dashboard|serve|desktop|gui|acp|proxy|mcp serve)( -.*)?")


def steps_for(commands: Iterable[ReportedCommand], target: TargetFile) -> dict[ReportedCommand, Step]:
    """Returns a step for each command. A profile that the commands do not create is put in the world."""
    steps: dict[ReportedCommand, Step] = {}
    created: set[str] = set()
    for command in (each for each in commands if not _NEVER_ENDS.fullmatch(" ".join(each.words))):
        is_in_a_new_profile = command.profile in created
        step = None if is_in_a_new_profile else _as_a_verb(command.words, target)
        if step is None:
            chooser = ("-p", command.profile) if command.profile and is_in_a_new_profile else ()
            step = {"run": shlex.join([target.program, *chooser, *command.words])}
        values = step.get("with", {})
        if command.name == "profile create":
            created.update([values["name"]] if values else command.words[2:3])
        elif values.get("name", "default") not in (*created, "default"):
            values["name"] = PROFILE
        created.update([values["to"]] if "to" in values else [])
        steps[command] = step | ({"profile": PROFILE} if command.profile and not is_in_a_new_profile else {})
    return steps


def verb_of(command: ReportedCommand, target: TargetFile) -> str | None:
    step = _as_a_verb(command.words, target)
    return step["run"] if step else None


def _as_a_verb(words: tuple[str, ...], target: TargetFile) -> Step | None:
    """Returns a step for the longest verb that fits, since the target's file knows what a verb may change and claim."""
    for verb in sorted(target.verbs, key=len, reverse=True):
        own, template = verb.removesuffix(" VARIABLE").split(), target.arguments_of(verb)
        names = tuple(takewhile(lambda word: not word.startswith("-"), own))
        if words[: len(names)] != names or not set(own) <= set(words):
            continue
        rest = [word for word in words[len(names) :] if word not in template]
        given, slots = list(takewhile(lambda word: word[:1] != "-", rest)), PLACEHOLDER.findall(" ".join(template))
        values = {**_STAND_INS, **dict(zip(slots, given, strict=False))}
        needed = [slot for slot in slots if slot not in target.verbs[verb].defaults]
        is_other_key = verb.endswith(" VARIABLE") and not values["key"].isupper()
        if len(given) <= len(slots) and set(needed) <= values.keys() and not is_other_key:
            step = {"run": verb, "with": {slot: values[slot] for slot in needed}, "options": rest[len(given) :]}
            return {key: value for key, value in step.items() if value}
    return None
