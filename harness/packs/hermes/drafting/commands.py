"""Finds the commands that a report runs, and the target's verb for each."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harness.packs.hermes.drafting.paste import PastedLine
from harness.targets.model import TargetFile
from harness.targets.patterns import PLACEHOLDER

STAND_INS = {"key": "model.default", "value": "another-model", "label": "mine"}
"""A report's own values may be secrets."""

_CALL = re.compile(r"(?<![^\s'])hermes(?:-core|\.exe)? (?P<words>[a-z-][^'|&;#]*)")
_BEFORE_A_COMMAND = re.compile(r"(?:.*\$ |\d+\. )?(?:sudo |\w+=\S+ )*|.*'")
_QUOTED = re.compile(r"(?<!\w)'([a-z][a-z -]{2,40})'(?!\w)")
_PROFILE = re.compile(r"(?:^|\s)(?:-p|--profile)[ =](\S+)")
_NO_ACTION = {"dump", "version", "help", "logs", "debug", "status"}


@dataclass(frozen=True)
class ReportedCommand:
    words: str
    verb: str | None
    """None if the target cannot run it."""
    other_options: tuple[str, ...] = ()
    in_a_profile: bool = False


def find_commands(lines: Iterable[PastedLine], target: TargetFile) -> Iterator[ReportedCommand]:
    for line in lines:
        for verb in _QUOTED.findall(line):
            if verb in target.verbs and verb not in _NO_ACTION and _runs(verb, verb.split(), target):
                yield ReportedCommand(verb, verb)
        for call in _CALL.finditer(line):
            profile = _PROFILE.search(call["words"])
            words = [word.rstrip(".,:)") for word in _PROFILE.sub("", call["words"]).split()]
            if not words or not re.fullmatch("[a-z][a-z-]*", words[0]) or words[0] in _NO_ACTION:
                continue
            verb = max((each for each in target.verbs if _runs(each, words, target)), key=len, default=None)
            # In prose, "hermes is slow" is no command.
            is_a_sentence = not line.is_code and not call.start() and len(line.split()) > 8
            if verb or (_BEFORE_A_COMMAND.fullmatch(line[: call.start()]) and not is_a_sentence):
                known = target.arguments_of(verb) if verb else words
                others = tuple(word for word in words if re.fullmatch("--?[a-z][a-z-]*", word) and word not in known)
                name = verb or " ".join(word for word in words[:2] if re.fullmatch("[a-z][a-z-]*", word))
                yield ReportedCommand(name, verb, others, bool(profile and profile[1] != "default"))


def values_for(verb: str, target: TargetFile) -> dict[str, str | None]:
    """Those that have no default. None where nothing can stand in."""
    names = PLACEHOLDER.findall(" ".join(target.arguments_of(verb)))
    return {name: STAND_INS.get(name) for name in names if name not in target.verbs[verb].defaults}


def _runs(verb: str, words: list[str], target: TargetFile) -> bool:
    names = [word for word in verb.split() if not word.startswith("-")]
    is_it = words[: len(names)] == names and set(verb.split()) <= set(words)
    return is_it and all(values_for(verb, target).values())
