"""Recognises a claim's line after a commit has reworded it."""

import re
from collections.abc import Iterable, Mapping
from functools import cache

from harness.targets.patterns import PLACEHOLDER, compile_template

_LINE_MAX, _WORDS_MAX = 500, 6
_WORD = re.compile(r"(?<!\S)[A-Za-z]+(?=[\s!:,]|\.?$)")
# This matches a warning, a heading, or a step that has only begun.
_NO_RESULT = re.compile(r"^\s*[⚠✗→]|(:|\.\.\.|…)\s*$")
_FIGURE = re.compile(r"(?<![\w-])v?\d+(?![\d-])")
_DENIAL = re.compile(
    r"(?i)n't\b|\b(no|not|never|nothing|cannot|without|would|will|if|almost|only|pending|un(?!set)\w+|incomplete"
    r"|(fail|error|skip|cancel|abort|refus|part|interrupt|stop|postpon|defer|dry)\w*)\b"
)


def match_reworded(templates: Iterable[str], line: str) -> dict[str, str] | None:
    """Returns the values of a line that differs by a few words in a row, with its punctuation and values in place."""
    if len(line) > _LINE_MAX or _NO_RESULT.search(line):
        return None
    for variant in (each for template in templates for each in _variants(template)):
        if not (found := variant.search(line)):
            continue
        values = found.groupdict()
        words, rest = values.pop("reworded"), line
        for value in values.values():
            rest = rest.replace(value, " ") if value else rest
        if 0 < len(words.split()) <= _WORDS_MAX and not re.search(r"\d", words) and not _DENIAL.search(rest):
            return values
    return None


def is_paraphrase(templates: Iterable[str], line: str, values: Mapping[str, str]) -> bool:
    """Whether the line keeps a word of the template, names the command's values, and has no figure to check."""
    rest = " ".join(word for word in line.split() if word.strip("'\".,:") not in values.values() and "/" not in word)
    if _DENIAL.search(rest) or _FIGURE.search(rest) or _NO_RESULT.search(line):
        return False
    return any(
        _long_words(rest) & _long_words(PLACEHOLDER.sub("", template))
        and all(values.get(name, "") in line for name in PLACEHOLDER.findall(template))
        for template in templates
    )


def _long_words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", text.lower()))


@cache
def _variants(template: str) -> list[re.Pattern[str]]:
    """Returns the template with each run of words replaced by a placeholder, shortest first.

    Half of the words must stay.
    """
    words = list(_WORD.finditer(template))
    most = max(1, len(words) // 2)
    runs = [(first.start(), last.end()) for index, first in enumerate(words) for last in words[index : index + most]]
    return [
        compile_template(f"{template[:start]}{{reworded}}{template[end:]}", free=frozenset({"reworded"}))
        for start, end in sorted(runs, key=lambda run: run[1] - run[0])
        if re.fullmatch(r"[A-Za-z ]+", template[start:end])
        and re.search(r"[A-Za-z]{2}", re.sub(r"\{\w+\}", "", template[:start] + template[end:]))
    ]
