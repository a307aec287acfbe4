"""Templates such as `exists ({count} sessions)`, which match a line by its fixed words."""

import glob
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import cache

PLACEHOLDER = re.compile(r"\{(\w+)\}")


@cache
def compile_template(template: str, *, free: frozenset[str] | None = None) -> re.Pattern[str]:
    """A placeholder takes any text, so that a senseless value is a false claim and not a line that nobody checks.

    `{_}` is text of no interest. The template may match anywhere in the line, unless it has `^` or `$` at an end.
    With `free`, only those placeholders take any text, and the others one word.
    """
    body = template.removeprefix("^").removesuffix("$")
    parts = PLACEHOLDER.split(body)
    pattern = r"^\s*" if template.startswith("^") or not parts[0] else ""
    for index, part in enumerate(parts):
        if index % 2 == 0:
            pattern += r"\s+".join(map(re.escape, re.split(r"\s+", part)))
        else:
            group = f"(?P<{part}>.*?)" if free is None or part in free else rf"(?P<{part}>\S+?)"
            pattern += ".*?" if part == "_" else f"(?P={part})" if part in parts[1:index:2] else group
    return re.compile(pattern + (r"\s*$" if template.endswith("$") or not parts[-1] else ""))


def match_line(template: str, line: str) -> dict[str, str] | None:
    # The fixed words are looked for first, since a regular expression can take polynomial time on a long line.
    if not all(word in line for word in _fixed_words(template)):
        return None
    match = compile_template(template).search(line)
    return match.groupdict() if match else None


@cache
def _fixed_words(template: str) -> list[str]:
    return PLACEHOLDER.sub(" ", template.removeprefix("^").removesuffix("$")).split()


def fill(words: Sequence[str], values: Mapping[str, str]) -> list[str]:
    """Fills the placeholders, keeping each value inside its one word.

    Raises KeyError for a placeholder with no value.
    """
    return [PLACEHOLDER.sub(lambda use: values[use[1]], word) for word in words]


def fill_globs(patterns: Sequence[str], values: Mapping[str, str]) -> list[str]:
    """Fills the placeholders with escaped values. A pattern is dropped if one of its values is missing."""
    plain = {name: glob.escape(text.replace(os.sep, "/")).replace(":", "?") for name, text in values.items() if text}
    filled = fill([each for each in patterns if set(PLACEHOLDER.findall(each)) <= plain.keys()], plain)
    return [each.replace("~/~/", "~/").replace("~/./", "~/") for each in filled]


def match_words(template: Sequence[str], words: Sequence[str]) -> dict[str, str] | None:
    """Returns the values with which `fill` would give these words, or None. A value may not look like an option."""
    values: dict[str, str] = {}
    if len(template) != len(words):
        return None
    for expected, word in zip(template, words, strict=True):
        found = match_line(f"^{expected}$", word)
        if found is None or any(value.startswith("-") for value in found.values()):
            return None
        values |= found
    return values


def split_command(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value
