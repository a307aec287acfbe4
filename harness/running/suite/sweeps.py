"""What the `sweep` fixture does: it names a test's sweeps, and gives them the project's baseline and report folder."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from harness.report.github import annotations
from harness.report.story import file_stem, printable
from harness.report.summary import sweep_summary
from harness.running.sweeping import AnyPath, ReportedSweep
from harness.sweep.functions import HomeFunction
from harness.verdicts import Results, exit_status


class SweepsOfATest:
    def __init__(self, item: pytest.Item, baseline: str | None, write_baseline: Path | None, out: Path | None) -> None:
        self._item, self._baseline, self._write_baseline, self._out = item, baseline, write_baseline, out
        self._count = 0
        self.known: list[str] = []
        """The baseline's reasons for what was found."""
        self.remarks: list[str] = []
        """Lines for the end of the session."""
        self.has_failed = False

    def sweep(self, home: AnyPath, command: Sequence[str] | HomeFunction, **options: Any) -> Results:
        __tracebackhide__ = True
        config, self._count = self._item.config, self._count + 1
        # The node id would do, but xdist adds a test's group to it.
        test = f"{self._item.parent.nodeid}::{self._item.name}" if self._item.parent else self._item.name
        name = options.get("name") or (test if self._count == 1 else f"{test} #{self._count}")
        is_a_worker = hasattr(config, "workerinput")
        defaults = {
            "name": name,
            "baseline": self._baseline,
            "write_baseline": self._write_baseline,
            "out": self._out and self._out / file_stem(name),
            "seed": config.getoption("hermes_seed"),
            "workers": 1 if is_a_worker else None,  # xdist has shared out the cores already.
        }
        sweep = ReportedSweep.of(home, command, **defaults | options)
        is_watched = config.getoption("capture", "no") == "no" and not is_a_worker
        results = sweep.results(repeat=shlex.join(["pytest", test]), shows_progress=is_watched)
        self.known += [printable(each.known) for case in results.cases for each in case.violations if each.known]
        self.remarks += map(printable, sweep.remarks)
        folder = sweep.out and _short(sweep.out.absolute(), config.invocation_params.dir)
        if os.environ.get("GITHUB_ACTIONS") == "true":
            self.remarks += annotations(results, folder)
        if exit_status(results.cases):
            self.has_failed = True
            pytest.fail(sweep_summary(results, folder, in_full=config.get_verbosity() > 0), pytrace=False)
        return results


def _short(path: Path, start: Path) -> Path:
    return path.relative_to(start) if path.is_relative_to(start) else path
