"""A baseline for sweeps, as the command line, the API and the pytest fixture use it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.running.baseline.file import Baseline, find_baseline, load_baseline
from harness.running.baseline.matching import apply_baseline
from harness.running.baseline.writing import outcome_in_words, read_for_update, write_baseline
from harness.verdicts import Results

_Path = str | os.PathLike[str]


def name_sweep(results: Results, name: str) -> None:
    """Sets the name by which a baseline knows this sweep. Without one, its command is the name."""
    for case in results.cases:
        case.data["name"] = name


@dataclass(frozen=True)
class SweepBaseline:
    known: Baseline | None
    to_write: Path | None

    @classmethod
    def open(cls, baseline: _Path | None, write_baseline: _Path | None) -> Self:
        """Reads the files, or raises UsageError. Call it before the sweep, so that a bad file costs no time."""
        to_write = None if write_baseline is None else Path(write_baseline)
        if to_write:
            read_for_update(to_write)
        path = None if baseline is None else find_baseline(os.fspath(baseline))
        is_the_same = path and to_write and path.resolve() == to_write.resolve()  # Then it may not exist yet.
        return cls(load_baseline(path) if path and not is_the_same else None, to_write)

    def settle(self, results: Results) -> list[str]:
        """Writes the baseline if that was asked for, and marks what is known. Returns lines that report both."""
        known, lines = self.known, []
        if self.to_write and not results.is_interrupted:
            known = write_baseline(self.to_write, [results], reasons_from=known or Baseline())
            lines.append(outcome_in_words(self.to_write, known))
        if known:
            apply_baseline(known, results)
            lines += [
                f"FIXED   {each.kind} ({each.cause}) in {each.case}; writing the baseline again drops it"
                for each in results.fixed
            ]
        return lines
