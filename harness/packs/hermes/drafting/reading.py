"""What a report says: its commands, the program's lines, and numbers, dates and names from fixed lists."""

import itertools
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from difflib import SequenceMatcher

from harness.model import parse_size
from harness.packs.hermes.drafting.commands import ReportedCommand, find_commands
from harness.packs.hermes.drafting.paste import PastedLine, plain
from harness.targets.load import built_in_target
from harness.targets.model import TargetFile
from harness.targets.patterns import match_line

PROVIDERS = ("honcho", "supermemory", "mem0", "hindsight", "holographic", "byterover", "openviking", "retaindb")
DUMP = "a hermes dump"
EVERYDAY = {
    *("session-count", "already-current", "update-complete", "code-updated", "new-commits", "pre-update-snapshot"),
    *("snapshot-created", "snapshot-count", "archive-complete", "exported", "imported", "snapshot-restored"),
    *("gateway-running", "gateway-not-running", "gateway-stopped", DUMP),
}
"""Lines of a healthy run. They tell which command was run, and nothing of what went wrong."""
_LINES_MAX = 200
_NEAR = 45  # Characters between a size and the name of what it measures.

_COUNT = r"(?<!\d)(?<!\d[.,:-])(\d{1,3}(?:[ ,.']\d{3}){1,2}|\d{1,9})\+? ?[个条件개의の ]{0,2}"
_SESSIONS = re.compile(
    _COUNT + r"(?:sess[iõo]|sesi[oó]|sitzung|convers|会话|會話|セッション|세션|сесси)", re.IGNORECASE
)
_MESSAGES = re.compile(
    _COUNT + r"(?:messag|mensa[jg]|nachricht|bericht|消息|訊息|メッセージ|메시지|сообщени)", re.IGNORECASE
)
_SIZE = re.compile(
    r"(?<!\d)(?<!\d[.,])(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})(?:[.,](\d{1,3}))? ?(?:([KMG])i?[Bo]|bytes)(?![a-z])",
    re.IGNORECASE,
)
_ABOUT = re.compile(
    r"(?P<wal>wal\b)|(?P<other>\bram\b|memory|disk|free|\bcap\b)|state\.db(?!-)|\bdb\b|database|store|base",
    re.IGNORECASE,
)
_SNAPSHOT = re.compile(r"(?<!\d)(20\d\d)(\d\d)(\d\d)-\d{6}(-pre-update)?")
_DATE = re.compile(r"(?<!\d)(20\d\d)[-/](\d\d)[-/](\d\d)(?!\d)")
_PLATFORMS = {
    "Windows": r"windows|\bwin(?:32|1[01])|winerror|\b[a-z]:\\?users",
    "macOS": r"mac ?os|darwin",
    "Linux": r"linux|ubuntu|debian|fedora|\bwsl",
}
# These topics often matter in a report, and no draft covers them.
_TOPICS = {
    "a symbolic link, which a `link` step makes": r"sym(?:bolic )?link|\bln -s",
    "local commits, which a `commit` step makes": r"local(?:-only)? commit|diverged",
    "local edits of the checkout, which a `put` step makes": r"stash|uncommitted",
    "a file's mode or owner, which a `shell` step sets": r"chmod|chown|\bumask|executable bit|\b0[67][0-7][0-7]\b",
    "a file that does not parse, which a `put` step writes": r"syntax error|unparseable|(?:invalid|broken) yaml",
    "what `config.yaml` holds, which a `put` step writes": r"config\.yaml.*\n'+ya?ml",
    "a full disk, which `inject: quota` gives": r"enospc|no space left|disk (?:is )?full",
    "a killed command, which `at` with `kill` gives": r"\bkilled\b|sigkill|ctrl.c\b",
}
FAILURE = re.compile(
    r"(?i)\b(error|fail(ed|ure)|not found|no such|cannot|(could|can|does) ?n[o']t|invalid|unknown|unable|refus\w+)\b"
)
_EXITS_0 = re.compile(
    r"(?i)\b(exit\w*|return ?code|status|rc)[\s'=:_-]*((with|code|status|is|was|of)[\s'=:]+)*(0|zero)\b|\$\?\W*0\b"
)
_QUOTED = re.compile(r"""(?<!\w)(['"]).*?\1(?!\w)""")
_THREAD = re.compile(r"(?:#|hermes-agent/(?:issues|pull)/)(\d{3,7})\b")


@dataclass(frozen=True)
class ReportedLine:
    """A line of the report that the program printed."""

    text: str = field(compare=False)
    wording: str
    """A claim's template or, for a line that no claim knows, its words without figures and paths."""
    claim: str | None = None
    is_telling: bool = False
    """Whether a scenario is about it, and no healthy run prints it."""
    is_a_failure: bool = False

    @property
    def regex(self) -> str:
        """Returns a pattern of its first plain words.

        What is quoted, or follows a colon, is a value and may be personal.
        """
        text = self.wording if self.claim else _QUOTED.sub(" ", self.text)
        words = re.findall(r"(?<!\S)[A-Za-z]{2,15}(?::|(?=[.,!]?(?:\s|$|\(s\))))", text)
        end = next((index for index, word in enumerate(words) if index and word.endswith(":")), len(words))
        return ".*".join(word.rstrip(":") for word in words[: end + 1][:6])

    def is_like(self, printed: str) -> bool:
        if self.claim:
            return match_line(self.wording, plain(printed)) is not None
        return SequenceMatcher(None, self.wording.split(), _wording(plain(printed)).split()).ratio() >= 0.85


def _wording(line: str) -> str:
    return " ".join([word for word in _QUOTED.sub(" ", line).split() if not re.search(r"[\d/\\]", word)][:40])


@dataclass
class Reading:
    claims: dict[str, dict[str, str]] = field(default_factory=dict)
    platform: str | None = None
    size: int | None = None
    wal_sizes: set[int] = field(default_factory=set)
    sessions: int | None = None
    messages: int | None = None
    snapshot_date: date | None = None
    snapshot_is_pre_update: bool = False
    report_date: date | None = None
    provider: str | None = None
    has_named_profile: bool = False
    exits_0: bool = False
    """Whether it speaks of exit status 0."""
    is_about_the_status: bool = False
    """Whether its title speaks of the exit status."""
    lines: list[ReportedLine] = field(default_factory=list)
    commands: list[ReportedCommand] = field(default_factory=list)
    mentioned: list[str] = field(default_factory=list)
    """Commands that only its prose names, where others are typed out."""
    topics: list[str] = field(default_factory=list)
    threads: set[str] = field(default_factory=set)


def read(lines: list[PastedLine], target: TargetFile, wanted: Collection[str]) -> Reading:
    """Reads a report. `wanted` names the claims for which there is a scenario."""
    reading, text = Reading(), "\n".join(lines)
    # Reports quote real Hermes, whose wording a target may have replaced.
    hermes, known = built_in_target("hermes"), set[str]()
    for name, template, parts, values in (*_claims(lines, target), *_claims(lines, hermes)):
        line, is_telling = " ".join(parts), name in wanted and name not in EVERYDAY
        is_a_failure = (hermes.claims | target.claims)[name].outcome == "failure"
        if is_telling or known.isdisjoint(parts):  # Several claims can match one line.
            reading.lines = [each for each in reading.lines if each.text != line or each.is_telling]
            reading.lines.append(ReportedLine(line, template, name, is_telling or is_a_failure, is_a_failure))
        known.update(parts)
        if name not in wanted:
            continue
        reading.claims.setdefault(name, values)
        reading.has_named_profile |= target.profile_named_in(line) not in (None, "default")
        for key, unit in (("megabytes", 2**20), ("before", 2**10)):
            if re.fullmatch(r"[0-9]{1,9}", values.get(key, "")):
                reading.wal_sizes.add(int(values[key]) * unit)
    rest = [line for line in lines if line not in known]
    reading.lines += _unknown_lines(lines, known, target)
    reading.exits_0 = bool(_EXITS_0.search(text))
    reading.is_about_the_status = bool(_EXITS_0.search(text.partition("\n")[0]))
    first_of_each = {line.text: line for line in reversed(dict.fromkeys(reading.lines))}
    reading.lines = sorted(first_of_each.values(), key=lambda line: text.find(line.text[:20]))[:_LINES_MAX]
    # A command in a printed line is advice, which the harness follows by itself.
    commands = list(find_commands((line for line in rest if not line.is_marked), target.verbs))
    reading.commands = list(dict.fromkeys([each for each in commands if each.is_typed] or commands))
    taken = {name for each in reading.commands for name in (each.name, each.words[0])}
    reading.mentioned = sorted({each.name for each in commands} - taken)
    reading.has_named_profile |= any(command.profile for command in reading.commands)
    reading.topics = [topic for topic, words in _TOPICS.items() if re.search(words, text, re.IGNORECASE)]
    reading.threads = set(_THREAD.findall(text))
    if "hermes dump" in text and re.search(r"\b(hermes_home|memory_provider):", text):
        reading.claims[DUMP] = {}
    # A dump's own line is more reliable than a mention in prose.
    said = re.search(r"\bos: (.*)", text, re.IGNORECASE)
    places = [said[1], text] if said else [text]
    found = (name for place in places for name, words in _PLATFORMS.items() if re.search(words, place, re.IGNORECASE))
    reading.platform = next(found, None)
    reading.sessions, reading.messages = _largest(_SESSIONS, text), _largest(_MESSAGES, text)
    reading.provider = next((name for name in PROVIDERS if re.search(rf"\b{name}\b", text, re.IGNORECASE)), None)
    reading.size = max((size for line in lines for size in _database_sizes(line)), default=None)
    _read_dates(reading, text)
    return reading


def _unknown_lines(lines: list[PastedLine], known: set[str], target: TargetFile) -> Iterator[ReportedLine]:
    """Yields the lines that have a mark, and those that report a failure below a command in a block of code."""
    is_output = False
    for line in lines:
        is_a_command = not line.is_marked and any(find_commands([line], target.verbs))
        is_output = line.is_code and (is_output or is_a_command)
        is_a_failure = bool(FAILURE.search(line)) or line.source.lstrip().startswith(("✗", "✘"))
        is_printed = is_output and not is_a_command and not line.startswith(("#", "$"))
        if line not in known and _wording(line) and (line.is_marked or (is_printed and is_a_failure)):
            yield ReportedLine(line, _wording(line), is_telling=is_a_failure, is_a_failure=is_a_failure)


def _claims(lines: list[PastedLine], target: TargetFile) -> Iterator[tuple[str, str, tuple[str, ...], dict[str, str]]]:
    """Yields each claim that is made, with its template, the lines that make it, and its values."""
    text = " ".join(lines)
    for name, claim in target.claims.items():
        for says in claim.says:
            # Whatever stands before a pasted line, such as a timestamp, is not the program's.
            template = plain(says.removeprefix("^").removesuffix("$"))
            fixed = re.sub(r"\{\w+\}", " ", template).split()
            if not fixed or not all(word in text for word in fixed) or (says.startswith("^") and len(fixed) < 3):
                continue
            alone = {line: values for line in lines if (values := match_line(template, line)) is not None}
            yield from ((name, template, (line,), values) for line, values in itertools.islice(alone.items(), 20))
            # A line may have been wrapped, so each is also tried with the next.
            pairs = (pair for pair in itertools.pairwise(lines) if alone.keys().isdisjoint(pair))
            wrapped = ((name, template, pair, match_line(template, " ".join(pair))) for pair in pairs)
            yield from itertools.islice(((*each[:3], each[3]) for each in wrapped if each[3] is not None), 20)


def _largest(pattern: re.Pattern[str], text: str) -> int | None:
    return max((int(re.sub(r"\D", "", match[1])) for match in pattern.finditer(text)), default=0) or None


def _database_sizes(line: str) -> Iterator[int]:
    """Yields the sizes whose nearest name is the database's.

    A name before a size counts as nearer than one after it.
    """
    names = list(_ABOUT.finditer(line))
    for size in itertools.islice(_SIZE.finditer(line), 20) if names else ():
        before = [(size.start() - name.end(), name.lastgroup) for name in names if name.start() < size.start()]
        after = [(2 * (name.start() - size.end()), name.lastgroup) for name in names if name.start() >= size.start()]
        distance, subject = min(before + after, key=lambda candidate: candidate[0])
        if subject is None and distance <= _NEAR:
            yield parse_size(f"{size[1].replace(',', '')}.{size[2] or 0}{size[3] or ''}B")


def _read_dates(reading: Reading, text: str) -> None:
    snapshots, dates = [], []
    for match in _SNAPSHOT.finditer(text):
        with suppress(ValueError):
            snapshots.append((date(*map(int, match.groups()[:3])), bool(match[4])))
    for match in _DATE.finditer(text):
        with suppress(ValueError):
            dates.append(date(*map(int, match.groups())))
    if snapshots:
        reading.snapshot_date, reading.snapshot_is_pre_update = min(snapshots)
        later = [day for day in [*dates, *(day for day, _ in snapshots)] if day > reading.snapshot_date]
        reading.report_date = max(later, default=None)
