"""Reads the command lines of a target file as trials."""

import shlex
from collections.abc import Iterator

from harness.compare.commands import Subcommand
from harness.compare.discovery import Commands
from harness.compare.trials import SHELL, Argument, Trial
from harness.errors import UsageError
from harness.targets.model import TargetFile


def read_example(line: str, file: TargetFile, commands: Commands) -> Trial | None:
    """It has no home yet. None if this version of the program lacks the command."""
    first = "".join(line.split()[:1])
    if first not in (file.program, *file.compare.drivers):
        return Trial(f"{SHELL}: ", "", (Argument("line", (line,)),), has_terminal=False)
    try:
        words = shlex.split(line)[1:]
    except ValueError as error:
        raise UsageError(f"{file.name}: compare: `{line}`: {error}") from None
    profile, count = "", len(file.profile_arguments)
    if count > 1 and tuple(words[: count - 1]) == file.profile_arguments[:-1]:
        profile, words = words[count - 1], words[count:]
    driver = "" if first == file.program else f"{first}: "
    for length in range(len(words), -1, -1):
        if command := commands.get(driver + " ".join(words[:length])):
            arguments = list(_arguments(command, words[length:]))
            if not all(each.parameter for each in arguments):
                return None
            return Trial(command.name, "", tuple(arguments), profile, has_terminal=not driver)
    return None


def _arguments(command: Subcommand, words: list[str]) -> Iterator[Argument]:
    """A word that the command does not take gives one with no parameter."""
    options = {each.name: each for each in command.parameters if each.is_option}
    positionals = (each for each in command.parameters if not each.is_option)
    while words:
        parameter = options.get(words.pop(0)) if words[0].startswith("--") else next(positionals, None)
        if not parameter:
            yield Argument("")
            return
        end = next((at for at, word in enumerate(words) if word in options), len(words))
        count = 0 if not parameter.metavar else end if parameter.takes_many else 1
        yield Argument(parameter.name, tuple(words[:count]))
        words = words[count:]
