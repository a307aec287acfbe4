"""What one database owes: the rows and schema that it began with, its ledger's writes, and nothing else."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.history import Gone, Wrote
from harness.state.exemptions import Exemptions
from harness.state.images import Image, describe_losses
from harness.state.ledger import rows_written, tally_writes
from harness.state.schemas import is_exempt, schema_changes

Ledger = Callable[[], Iterator[Wrote]]


@dataclass(frozen=True)
class Contents:
    """The rows of an image, and every write that began after this place in the history."""

    image: Image
    writes_after: int = 0

    def losses(self, name: str, now: Image, volatile: list[str], ledger: Ledger) -> Iterator[Gone]:
        if lost := now.lacks(self.image, volatile):
            readable = "" if now.has_rows else f"it is {now.health.state}, so "
            amount = sum(each.missing + each.changed for each in lost)
            yield Gone(what="rows", path=name, detail=readable + describe_losses(lost), amount=amount)
        found = tally_writes((each for each in ledger() if each.began_at > self.writes_after), now)
        if found.lost:
            detail = f"{found.lost} of {found.acknowledged} acknowledged writes are missing or changed"
            yield Gone(what="writes", path=name, detail=f"{detail} ({'; '.join(found.examples)})", writes=found.places)
        if found.torn:
            yield Gone(what="torn-write", path=name, detail=f"half of a transaction is there ({'; '.join(found.torn)})")

    def other_changes(
        self, path: Path, name: str, now: Image, exemptions: Exemptions, ledger: Ledger
    ) -> Iterator[Gone]:
        """For one that has lost no rows."""
        if now.is_same(self.image) or not now.has_rows or not self.image.has_rows:
            return
        addable = exemptions.addable_parts(path)
        if changes := list(schema_changes(self.image.schema, now.schema, exemptions.parts_of(path), addable)):
            yield Gone(what="schema", path=name, detail="; ".join(changes[:10]), amount=len(changes))
        stale = [each for each in now.stale_indexes if not is_exempt(exemptions.parts_of(path), each)]
        if behind := sorted(stale and {*stale} & {*self.image.schema.search_tables} - self.image.stale_indexes):
            yield Gone(
                what="database", path=name, detail=f"its search index {behind[0]} no longer agrees with its table"
            )
        if gains := now.gains(self.image, addable):
            written = rows_written(ledger(), self.image, now)
            if extra := {table: count - written[table] for table, count in gains.items() if count > written[table]}:
                detail = ", ".join(f"{table} gained {count} row(s)" for table, count in extra.items())
                yield Gone(what="added-rows", path=name, detail=detail, amount=sum(extra.values()))


@dataclass
class Owed:
    acceptable: list[Contents]
    """More than one after a restore that may or may not have happened."""
    wreck: str | None = None
    """The digest of the file as the harness damaged it."""
    rows_destroyed: bool = False
    nothing_left: bool = False
