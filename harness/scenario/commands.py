"""Tells a command that no verb lists from a slip in a verb's name."""

import shlex
from collections.abc import Collection
from difflib import SequenceMatcher

_LETTERS_MIN = 4  # Short words, such as `get` and `set`, differ by one letter on purpose.


def why_not_a_command(text: str, verbs: Collection[str], program: str) -> str | None:
    try:
        words = shlex.split(text)
    except ValueError as error:
        return f"the command {text!r} cannot be split into words: {str(error).lower()}"
    if not words or "\0" in text:
        return "the command is empty, or holds a NUL character"
    if text in verbs or words[0] == program:
        return None
    if operator := next((word for word in text.split() if word in ("|", "&&", "||", ">", "<") and word in words), None):
        return f"no shell reads the command, so {operator!r} would be an argument; use several steps, or `input`"
    names = {tuple(verb.split()) for verb in verbs}
    for verb in sorted(verbs):
        typed = words[: len(name := verb.split())]
        slips = [(one, other) for one, other in zip(typed, name, strict=False) if one != other]
        if len(typed) == len(name) and tuple(typed) not in names and len(slips) == 1 and _is_a_slip(*slips[0]):
            return f"unknown verb {text!r}; did you mean {verb!r}? To run it as it is, write `{program} {text}`"
    return None


def _is_a_slip(typed: str, word: str) -> bool:
    """Whether the two differ only in letter case, by one letter, or by two that have changed places."""
    typed, word = typed.lower(), word.lower()
    same = sum(block.size for block in SequenceMatcher(None, typed, word).get_matching_blocks())
    longest = max(len(typed), len(word))
    return typed == word or (longest >= _LETTERS_MIN and longest - same == 1)
