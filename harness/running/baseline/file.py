"""What a baseline file holds, and how one is found and read."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, StringConstraints, model_validator

from harness.document import Mistake, line_of, read_document, validated
from harness.errors import UsageError
from harness.model import Model, OneOrMore, Text, unknown
from harness.registry import Registry
from harness.running.baseline.cells import expand
from harness.verdicts import Kind

FORMAT = 3
SHIPPED = Registry[Path]("baselines")

_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def _expands(line: str) -> str:
    expand(line)
    return line


class KnownHarms(Model):
    """Cases in which a cause does the same harm."""

    harms: dict[str, NonNegativeInt | Literal["some", "all"]] = Field(min_length=1)
    """The most that is allowed of each harm, in rows, writes or times. In a harm's words, `*` stands for any text."""
    seeds: OneOrMore[int] = ()
    """In format 2, the seeds with which the rows were counted."""
    sometimes: bool = False
    """The harms do not come in every run, so a run without them has not shown a fix."""
    cases: OneOrMore[Annotated[Text, AfterValidator(_expands)]] = Field(min_length=1)

    @property
    def ids(self) -> list[str]:
        return [case_id for line in self.cases for case_id in expand(line)]


class Entry(Model):
    kind: Kind
    cause: Text
    where: Text = ""
    """The command or the scenario. It decides which entry a new case joins, and is not compared with a violation."""
    reason: _Words
    seen: tuple[KnownHarms, ...] = ()
    cases: OneOrMore[Text] = ()
    """As in format 1: cases that are known within the four limits below, whatever the harm."""
    times: int = Field(default=1, ge=1)
    """How many such violations each case may have."""
    path: Text | None = None
    """For a loss, the file. `*` stands for any text."""
    amount: int | None = Field(default=None, ge=1)
    """For a loss, the most rows or keys."""
    copy_survives: bool = False
    """For a loss, that it is known only while a whole copy survives."""

    @model_validator(mode="after")
    def _has_cases(self) -> Self:
        if not self.seen and not self.cases:
            raise ValueError("an entry needs `seen` or `cases`")
        return self


@dataclass(frozen=True, eq=False)
class Mention:
    """What one entry says of one case."""

    entry: Entry
    known_harms: KnownHarms | None

    @property
    def is_occasional(self) -> bool:
        return bool(self.known_harms and self.known_harms.sometimes)


class _File(Model):
    format: int = FORMAT
    known: tuple[Entry, ...] | None


@dataclass(frozen=True)
class Baseline:
    entries: tuple[Entry, ...] = ()

    @cached_property
    def by_case(self) -> dict[str, list[Mention]]:
        found: dict[str, list[Mention]] = {}
        for entry in self.entries:
            for case_id, known_harms, _ in _listed(entry):
                found.setdefault(case_id, []).append(Mention(entry, known_harms))
        return found


def _listed(entry: Entry) -> Iterator[tuple[str, KnownHarms | None, tuple[object, ...]]]:
    """Yields each case of the entry, with its place in the file."""
    yield from ((case_id, None, ("cases", place)) for place, case_id in enumerate(entry.cases))
    for number, known_harms in enumerate(entry.seen):
        for place, line in enumerate(known_harms.cases):
            yield from ((case_id, known_harms, ("seen", number, "cases", place)) for case_id in expand(line))


def _from_format_2(entry: Entry) -> Entry:
    """Converts an entry of format 2, in which rows were counted with seed 0 unless it says otherwise."""

    def with_seeds(known_harms: KnownHarms) -> KnownHarms:
        counted = (words for words, limit in known_harms.harms.items() if isinstance(limit, int))
        has_rows = any(
            words.endswith(("rows are missing", "differ", "gained rows")) or "*" in words for words in counted
        )
        return known_harms.model_copy(update={"seeds": (known_harms.seeds or (0,)) if has_rows else ()})

    return entry.model_copy(update={"seen": tuple(map(with_seeds, entry.seen))})


def find_baseline(name: str) -> Path:
    """Returns the path for a file name, or for the name of a baseline that ships with a pack."""
    if os.path.exists(name) or "/" in name or name.lower().endswith((".yaml", ".yml", ".json")):
        return Path(name)
    if name.lower() not in SHIPPED:
        raise UsageError(f"{unknown('baseline', name, SHIPPED)} (or give a file)")
    return SHIPPED[name.lower()]


def load_baseline(path: Path) -> Baseline:
    document = read_document(path, what="baseline", newest_format=FORMAT)
    try:
        entries = validated(_File, document).known or ()
        if int(document.get("format", 1)) < FORMAT:
            entries = tuple(map(_from_format_2, entries))
        # Two entries for one violation would add up, and quietly allow twice as much.
        lines: dict[tuple[str, ...], int] = {}
        for number, entry in enumerate(entries):
            for case_id, known_harms, place in _listed(entry):
                line = line_of(document, ("known", number, *place))
                for part in known_harms.harms if known_harms else [entry.path or ""]:
                    if (key := (case_id, entry.kind, entry.cause, part)) in lines:
                        raise Mistake(line, f"{case_id} is listed for the same violation on line {lines[key]}")
                    lines[key] = line
    except Mistake as mistake:
        raise mistake.in_file(path) from None
    return Baseline(entries)
