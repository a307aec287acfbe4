"""Reads a program's commands and their parameters out of its `--help`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_ENTRY = re.compile(r"(\s{1,8})(\S.*?)(?:(?:\s{2,}|\t)(.*))?")
_FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")
_OPTIONAL_OPTION = re.compile(r"\[-(?:[^][]|\[(?:[^][]|\[[^][]*\])*\])*\]")
_ALTERNATIVES = re.compile(r"\(([^|()]*)\|[^()]*\)")
_SUBCOMMANDS = re.compile(r"\{([^{}]*)\} \.\.\.")
_CHOICES = re.compile(r"\{([^{}]*)\}|[\[<]([\w.-]+(?:\|[\w.-]+)+)[\]>]")
_USAGE_WORD = re.compile(r"\[(?:[^][]|\[[^][]*\])*\](?:\.\.\.)?|\{[^{}]*\}|<[^<>]*>(?:\.\.\.)?|\S+")
_PLACEHOLDERS = ("options", "option", "flags", "")
_NO_WORK = ("-h", "--help", "--version")


class Parameter(NamedTuple):
    name: str
    """The longest flag of an option."""
    metavar: str
    """Empty for an option that takes no value."""
    help: str = ""
    choices: tuple[str, ...] = ()
    is_required: bool = False
    takes_many: bool = False

    @property
    def is_option(self) -> bool:
        return self.name.startswith("-")


class Subcommand(NamedTuple):
    name: str
    """As a trial has it."""
    parameters: tuple[Parameter, ...]
    description: str = ""


def read_help(name: str, text: str) -> Subcommand:
    entries, usage = list(_entries(text)), _usage(name, text)
    helps = {term.strip("<>").lower(): help for _, term, help in entries}
    required = _ALTERNATIVES.sub(r"\1", _OPTIONAL_OPTION.sub("", usage))
    options = [_option(term, help, required) for _, term, help in entries if term.startswith("-")]
    options = [each for each in options if each.name]
    positionals = [each for each in _positionals(required, options, helps) if not _is_a_subcommand(each, text)]
    parameters = [*positionals, *(each for each in options if each.name not in _NO_WORK)]
    description = " ".join(
        part for part in text.split("\n\n")[1:] if not part.rstrip().partition("\n")[0].endswith(":")
    )
    return Subcommand(name, tuple(dict.fromkeys(parameters)), " ".join(description.split()))


def subcommands_in(text: str) -> list[str]:
    if found := _SUBCOMMANDS.search(text.partition("\n\n")[0]):
        return found[1].split(",")
    listed = (term.split()[0].rstrip(",:") for heading, term, _ in _entries(text) if "command" in heading.lower())
    return [name for name in listed if re.fullmatch(r"[a-z][\w:-]*", name) and name != "help"]


def _is_a_subcommand(positional: Parameter, text: str) -> bool:
    return positional.name.lower() in ("command", "subcommand") and bool(subcommands_in(text))


def _usage(name: str, text: str) -> str:
    """What follows the command's own words, in its first form."""
    found = re.search(r"(?is)usage:\s*(.*?)(\n\s*\n|\n\S|\n\s*or:|\Z)", text)
    words = (found[1] if found else "").split()
    own = name.rpartition(": ")[2].split()
    start = words.index(own[-1]) + 1 if own and own[-1] in words else 1
    start += len(own) > 1 and own[-1] == own[-2]
    return _SUBCOMMANDS.sub("", " ".join(words[start:]))


def _entries(text: str) -> Iterator[tuple[str, str, str]]:
    """Each indented term, with the heading above it and its help."""
    heading, entries = "", list[list[str]]()
    for line in text.splitlines():
        found = _ENTRY.fullmatch(line.rstrip())
        if line[:1].strip():
            heading = line
        elif found and not (heading.lower().startswith("usage") and not found[3]):
            entries.append([heading, found[2], found[3] or ""])
        elif entries and line.strip():
            entries[-1][2] += f" {line.strip()}"
        elif not line.strip() and heading.lower().startswith("usage"):
            heading = ""
    return ((heading, term, help.strip()) for heading, term, help in entries)


def _option(term: str, help: str, required: str) -> Parameter:
    flags = _FLAG.findall(_CHOICES.sub("", term))
    if not flags:
        return Parameter("", "")
    metavar = term.rpartition(flags[-1])[2].strip(" =")
    is_required = bool(set(flags) & set(_FLAG.findall(required))) or "[required]" in help
    return Parameter(max(flags, key=len), metavar, help, _choices(metavar), is_required, "..." in metavar)


def _positionals(usage: str, options: list[Parameter], helps: dict[str, str]) -> Iterator[Parameter]:
    words, seen = _USAGE_WORD.findall(usage), set[str]()
    flags = {each.name: each for each in options}
    for index, word in enumerate(words):
        previous, following = words[index - 1] if index else "", "".join(words[index + 1 : index + 2])
        is_a_value = previous.startswith("-") and (previous not in flags or flags[previous].metavar)
        name = word.strip("[]<>. ").split(" ")[0].strip("<>")
        is_a_list_of_commands = following == "..." and not word.startswith("[")
        if not (word.startswith("-") or is_a_value or is_a_list_of_commands or name.lower() in (*_PLACEHOLDERS, *seen)):
            is_many = "..." in word or following.startswith(f"[{name} ...")
            yield Parameter(name, name, helps.get(name.lower(), ""), _choices(word), not word.startswith("["), is_many)
        seen.add(name.lower() if not is_a_value else "")


def _choices(metavar: str) -> tuple[str, ...]:
    found = _CHOICES.search(metavar)
    return tuple(filter(None, re.split(r"[,|]", found[1] or found[2] or ""))) if found else ()
