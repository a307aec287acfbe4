"""Checks that every row, file and acknowledged write is there at the end, and that each change has a reason."""

from collections.abc import Iterator
from dataclasses import replace

from harness.checks.base import Doubt, Finding, runs
from harness.history import Audited, Finished, Gone, History, Started, Step, Trouble
from harness.targets.model import TargetFile
from harness.verdicts import Violation


def check_loss(history: History, target: TargetFile) -> Iterator[Finding]:
    if not any(history.of(Audited)) and not any(history.of(Trouble)):
        yield Doubt("the home was never compared with how it began")
    # A case may be audited more than once. The worst report of each loss is kept, and the earliest among equals.
    worst: dict[tuple[str, str], Gone] = {}
    for gone in history.of(Gone):
        if _size(gone) > _size(worst.setdefault((gone.what, gone.path), gone)):
            worst[gone.what, gone.path] = gone
    # An added file is excused if the wording is unknown, since a reworded line may have announced it.
    is_reworded = any(run.status is not None and not run.is_recognised for run in runs(history, target).values())
    for gone in (each for each in worst.values() if not (is_reworded and each.what == "added-file")):
        found = Violation(
            kind="corruption", cause=gone.what, message=f"{gone.path}: {gone.detail}", at=gone.at, path=gone.path
        )
        if gone.what in ("database", "foreign-keys", "torn-write"):
            yield found
        elif gone.what in ("schema", "mode") or gone.what.startswith("added-"):
            yield replace(found, kind="unexplained-change", amount=gone.amount)
        else:
            copy = f"A whole copy survives in {gone.copy}." if gone.copy else "No whole copy survives in the home."
            amount = gone.amount or len(_scripted_places(history).intersection(gone.writes))
            yield replace(found, kind="data-loss", details=(copy,), amount=amount, copy_survives=bool(gone.copy))


def _size(gone: Gone) -> int:
    return gone.amount or len(gone.writes)


def _scripted_places(history: History) -> set[int]:
    """Returns the places in steps beside which no command runs.

    Only there is the number of writes the same in each run.
    """
    places, running, is_in_a_step = set[int](), 0, False
    for record in history.records:
        if isinstance(record, Step | Started | Finished):
            running += isinstance(record, Started) - isinstance(record, Finished)
            is_in_a_step = isinstance(record, Step) and not running
        if is_in_a_step:
            places.add(record.at)
    return places
