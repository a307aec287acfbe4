"""Finds the commands that a report runs, with nothing secret or personal left in their arguments."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile

from harness.packs.hermes.drafting.paste import PastedLine
from harness.rows.wording import masked, names_a_secret

_CALL = re.compile(r"(?<![^\s`'])hermes(?:-core|\.exe)? (?=[a-z-])")
_BEFORE_A_COMMAND = re.compile(r"(?:.*(?:[$%❯>]|&&|;) +|\s*(?:\d+[.)] +)?)(?:sudo |\w+=\S+ )*")
_STEP = re.compile(r"\s*(?:\d+[.)]|\S*\$) ")
_SHELL_WORD = re.compile(r"""(?:<[\w -]+>|"[^"]*"|'[^']*'|[^\s|&;<>'"()])+""")
_END = re.compile(r"#.*|[→—]|-|=")
_NAME = re.compile(r"[a-z][a-z0-9-]*")
_PLACEHOLDER = re.compile(r"<[\w -]+>|\$\{?\w+\}?")
_HOME = re.compile(r"(?i)(?:[a-z]:)?[\\/](?:home|users)[\\/][^\\/]+|/root\b|\$\{?HOME\b\}?")
_ADDRESS = re.compile(r"\w+://\S+|[\w.+-]+@[\w-]+\.[\w.]+|\b\d+(?:\.\d+){3}\b")
# Some commands pass an argument to a shell, and a report may come from anyone.
_CODE = re.compile(r"[`$;|&<>()\\\x00-\x1f]")
# This is as long as a token, but is made of words.
_LONG_NAME = re.compile(r"(?<![\w+=-])(?:[A-Za-z]{1,15}[_/-])+[A-Za-z]{1,15}(?![\w+=-])")
_NO_ACTION = {"dump", "version", "help", "logs", "debug", "status"}
STAND_IN = "example"


@dataclass(frozen=True)
class ReportedCommand:
    words: tuple[str, ...]
    profile: str | None = None
    is_typed: bool = field(default=False, compare=False)
    """Whether it stands in a block of code or a numbered step. Prose also names cures, and commands that work."""
    has_stand_ins: bool = field(default=False, compare=False)

    @property
    def name(self) -> str:
        return " ".join(takewhile(_NAME.fullmatch, self.words[:2])) or self.words[0]


def find_commands(lines: Iterable[PastedLine], verbs: Collection[str]) -> Iterator[ReportedCommand]:
    known = {verb.split()[0] for verb in verbs}
    for line in lines:
        for call in _CALL.finditer(line.source):
            before, text = line.source[: call.start()], line.source[call.end() :]
            is_quoted = before.endswith(("`", "'"))
            command = _command(text.partition(before[-1])[0] if is_quoted else text)
            if not command:
                continue
            # In prose, "hermes is slow" is no command.
            is_a_sentence = not line.is_code and not before.strip() and len(line.split()) > 8
            if is_quoted or (_BEFORE_A_COMMAND.fullmatch(before) and not is_a_sentence):
                # In a block of code, a quoted command is a printed hint.
                is_typed = not is_quoted if line.is_code else bool(_STEP.match(line.source))
                yield replace(command, is_typed=is_typed)
            elif command.words[0] in known:
                words = tuple(word.rstrip(".,:") for word in command.words)
                options = (word for word in words if word.startswith("--"))
                is_a_pair = " ".join(words[:2]) in verbs
                yield ReportedCommand((*words[: 1 + is_a_pair], *options), command.profile)


def _command(text: str) -> ReportedCommand | None:
    words, profile = list(_shell_words(text)), None
    for index, word in enumerate(words):
        if named := re.fullmatch(r"(?:-p|--profile)[ =](\S+).*", " ".join(words[index : index + 2])):
            profile = None if named[1] == "default" else _harmless(named[1], "")
            del words[index : index + (1 if "=" in word else 2)]
            break
    if not words or words[0] in _NO_ACTION or not _NAME.fullmatch(words[0].rstrip(".,:")):
        return None
    kept = (words[0], *(_harmless(word, before) for before, word in pairwise(words)))
    return ReportedCommand(kept, profile, has_stand_ins=kept != tuple(words))


def _shell_words(text: str) -> Iterator[str]:
    """Yields the words up to a comment, a pipe or a redirection."""
    position = 0
    for found in _SHELL_WORD.finditer(text):
        is_a_descriptor = found[0].isdigit() and text[found.end() :].startswith(">")
        if text[position : found.start()].strip() or _END.fullmatch(found[0]) or is_a_descriptor:
            return
        position = found.end()
        if found[0] not in ("...", "…", "\\"):
            yield " ".join(shlex.split(found[0].replace("\\", "\\\\")))


def _harmless(word: str, before: str) -> str:
    option, equals, value = word.partition("=")
    if option.startswith("-") and _NAME.fullmatch(option.lstrip("-").lower()):
        return option + equals + (_harmless(value, option) if value else "")
    word = _PLACEHOLDER.sub(STAND_IN, _HOME.sub("~", word))
    word = _ADDRESS.sub(lambda found: "https://example.invalid" if "://" in found[0] else "me@example.invalid", word)
    is_a_token = masked(short := _LONG_NAME.sub("name", word)) != short
    follows_a_secrets_name = (names_a_secret(before) and not _NAME.fullmatch(before)) or before == "--key"
    is_secret = is_a_token or (follows_a_secrets_name and not re.fullmatch(r"\d{1,5}|true|false", word))
    return STAND_IN if is_secret or _CODE.search(word) else word
