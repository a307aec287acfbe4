"""What a baseline file holds, and how one is found and read."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from harness.document import Mistake, line_of, read_document, validated
from harness.errors import UsageError
from harness.model import Model, OneOrMore, Text, unknown
from harness.registry import Registry
from harness.verdicts import Kind

FORMAT = 1
SHIPPED = Registry[Path]("baselines")

_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Entry(Model):
    kind: Kind
    cause: Text
    reason: _Words
    cases: OneOrMore[Text] = Field(min_length=1)
    times: int = Field(default=1, ge=1)
    """How many such violations each case may have."""
    path: Text | None = None
    """For a loss, the file. `*` stands for any text."""
    amount: int | None = Field(default=None, ge=1)
    """For a loss, the most rows or keys."""
    copy_survives: bool = False
    """For a loss, that it is known only while a whole copy survives."""


class _File(Model):
    format: int = FORMAT
    known: tuple[Entry, ...] | None


@dataclass(frozen=True)
class Baseline:
    entries: tuple[Entry, ...] = ()

    def by_case(self) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {}
        for entry in self.entries:
            for case_id in entry.cases:
                found.setdefault(case_id, []).append(entry)
        return found


def find_baseline(name: str) -> Path:
    """A file, or the name of one that ships with a pack."""
    if os.path.exists(name) or "/" in name or name.lower().endswith((".yaml", ".yml", ".json")):
        return Path(name)
    if name.lower() not in SHIPPED:
        raise UsageError(f"{unknown('baseline', name, SHIPPED)} (or give a file)")
    return SHIPPED[name.lower()]


def load_baseline(path: Path) -> Baseline:
    document = read_document(path, what="baseline", newest_format=FORMAT)
    try:
        entries = validated(_File, document).known or ()
        # Two entries for one violation would add up, and quietly allow twice as much.
        lines: dict[tuple[str, ...], int] = {}
        for number, entry in enumerate(entries):
            for place, case_id in enumerate(entry.cases):
                key = (case_id, entry.kind, entry.cause, entry.path or "")
                line = line_of(document, ("known", number, "cases", place))
                if key in lines:
                    raise Mistake(line, f"{case_id} is listed for the same violation on line {lines[key]}")
                lines[key] = line
    except Mistake as mistake:
        raise mistake.in_file(path) from None
    return Baseline(entries)
