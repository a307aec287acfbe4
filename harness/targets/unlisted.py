"""Commands that a scenario types out, and that the target's file does not list."""

import re
import shlex
from collections.abc import Iterable

from harness.targets.model import Claim, TargetFile, Verb
from harness.targets.patterns import match_words

ERROR_LINE = "line-that-reports-an-error"
# A mark such as ✗ will not do, since a listing may put one before each thing that is switched off.
_ERROR = re.compile(r"^\W*(?:(?:\w*Error|ERROR|error|fatal):|Failed to |Traceback \(most recent call last\))")


def with_commands(target: TargetFile, commands: Iterable[str]) -> TargetFile:
    """Adds each command as a verb that may add anything, and change or remove only what its step's `changes` lists."""
    verbs = {}
    for command in (each for each in commands if each not in target.verbs):
        words = shlex.split(command)
        verbs[command] = Verb(arguments=tuple(words[words[0] == target.program :]), adds=("*", "*:*"))
    if not verbs:
        return target
    error = Claim(regex=_ERROR, verbs=tuple(verbs), outcome="failure")
    return target.model_copy(update={"verbs": target.verbs | verbs, "claims": target.claims | {ERROR_LINE: error}})


def is_unlisted(verb: str, target: TargetFile) -> bool:
    return ERROR_LINE in target.claims and verb in target.claims[ERROR_LINE].verbs


def verbs_spelt_out(target: TargetFile, command: str) -> list[tuple[str, dict[str, str]]]:
    """Returns the verbs, with their values, whose arguments are exactly these words."""
    try:
        words = shlex.split(command)
    except ValueError:
        return []
    found = {
        name: values
        for name, verb in target.verbs.items()
        for template in (target.arguments_of(name), *verb.also_written)
        if not verb.command and (values := match_words(template, words)) is not None
    }
    return list(found.items())
