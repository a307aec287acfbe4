"""What a report says. Only numbers, dates and names from fixed lists are kept, so nothing personal can get through."""

import itertools
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from harness.model import parse_size
from harness.packs.hermes.drafting.paste import plain
from harness.targets.load import built_in_target
from harness.targets.model import TargetFile
from harness.targets.patterns import match_line

PROVIDERS = ("honcho", "supermemory", "mem0", "hindsight", "holographic", "byterover", "openviking", "retaindb")
DUMP = "a hermes dump"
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


def read(lines: list[str], target: TargetFile, wanted: Collection[str]) -> Reading:
    """`wanted` names the claims that there is a scenario for."""
    reading, text = Reading(), "\n".join(lines)
    # Reports quote real Hermes, whose wording a target may have replaced.
    for name, line, values in (*_claims(lines, target, wanted), *_claims(lines, built_in_target("hermes"), wanted)):
        reading.claims.setdefault(name, values)
        reading.has_named_profile |= target.profile_named_in(line) not in (None, "default")
        for key, unit in (("megabytes", 2**20), ("before", 2**10)):
            if re.fullmatch(r"[0-9]{1,9}", values.get(key, "")):
                reading.wal_sizes.add(int(values[key]) * unit)
    if "hermes dump" in text and re.search(r"\b(hermes_home|memory_provider):", text):
        reading.claims[DUMP] = {}
    # A dump's own line is surer than a word in passing.
    said = re.search(r"\bos: (.*)", text, re.IGNORECASE)
    places = [said[1], text] if said else [text]
    found = (name for place in places for name, words in _PLATFORMS.items() if re.search(words, place, re.IGNORECASE))
    reading.platform = next(found, None)
    reading.sessions, reading.messages = _largest(_SESSIONS, text), _largest(_MESSAGES, text)
    reading.provider = next((name for name in PROVIDERS if re.search(rf"\b{name}\b", text, re.IGNORECASE)), None)
    reading.size = max((size for line in lines for size in _database_sizes(line)), default=None)
    _read_dates(reading, text)
    return reading


def _claims(lines: list[str], target: TargetFile, wanted: Collection[str]) -> Iterator[tuple[str, str, dict[str, str]]]:
    text = " ".join(lines)
    for name in wanted:
        for says in target.claims[name].says if name in target.claims else ():
            # Whatever stands before a pasted line, such as a timestamp, is not the program's.
            template = plain(says.removeprefix("^").removesuffix("$"))
            longest = max(re.sub(r"\{\w+\}", " ", template).split(), key=len, default="")
            # A line may have been wrapped, so each is also tried with the next.
            for line in itertools.chain(lines, map(" ".join, itertools.pairwise(lines))) if longest in text else ():
                if longest in line and (values := match_line(template, line)) is not None:
                    yield name, line, values


def _largest(pattern: re.Pattern[str], text: str) -> int | None:
    return max((int(re.sub(r"\D", "", match[1])) for match in pattern.finditer(text)), default=0) or None


def _database_sizes(line: str) -> Iterator[int]:
    """A size is about whatever is named nearest to it, and a name before it counts as nearer than one after."""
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
