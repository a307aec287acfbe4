"""How every command that judges a target begins and ends."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, Self

import click

from harness.errors import UsageError
from harness.report.files import prepare_folder, write_results
from harness.report.github import annotations, job_summary
from harness.report.story import printable
from harness.report.terminal import console, print_results
from harness.running.baseline.file import Baseline, find_baseline, load_baseline
from harness.running.baseline.matching import IsRetired, apply_baseline
from harness.running.baseline.writing import UNREVIEWED, read_for_update, write_baseline
from harness.running.options import Command, out_option
from harness.verdicts import CaseResult, Results, exit_status


@dataclass(frozen=True)
class Reporting:
    out: Path | None
    baseline: Baseline | None = None
    baseline_to_write: Path | None = None
    job_summary: Path | None = None
    """With one, annotations are printed too."""

    @classmethod
    def begin(cls, *, out: Path | None, baseline: str | None, write_baseline: Path | None, github: bool) -> Self:
        """Finds any bad usage before a case runs."""
        if out:
            prepare_folder(out)
        if write_baseline:
            read_for_update(write_baseline)
        summary = os.environ.get("GITHUB_STEP_SUMMARY") if github else None
        if github and not summary:
            raise UsageError("--github needs GITHUB_STEP_SUMMARY, the file that GitHub Actions gives each step")
        known = None if baseline is None else load_baseline(find_baseline(baseline))
        return cls(out, known, write_baseline, Path(summary) if summary else None)

    def marked(self, result: CaseResult) -> CaseResult:
        """A copy, as the baseline judges it."""
        copy = replace(result)
        apply_baseline(self.baseline or Baseline(), Results(target="", seed=0, cases=[copy]))
        return copy

    def is_known(self, result: CaseResult) -> bool:
        """Whether it has violations, and the baseline lists them all."""
        marked = self.marked(result)
        return bool(marked.violations) and all(each.known for each in marked.violations)

    def conclude(
        self, results: Results, plans: Mapping[str, Mapping[str, object]], is_retired: IsRetired = lambda _: False
    ) -> int:
        """Gives the exit status. `plans` may hold every case's; those of the cases that did not pass are saved."""
        try:
            if baseline := self._write_baseline(results, is_retired) or self.baseline:
                apply_baseline(baseline, results, is_retired)
            if self.out:
                troubled = {case.id for case in results.cases if case.violations or case.verdict == "unknown"}
                write_results(results, self.out, {name: plan for name, plan in plans.items() if name in troubled})
        finally:
            # A file that cannot be written must not cost the user the run.
            print_results(console(), results, self.out)
        if self.out:
            click.echo(printable(f"Report: {self.out / 'report.html'}"))
        if self.job_summary:
            for line in annotations(results, self.out):
                click.echo(line)
            with self.job_summary.open("a", encoding="utf-8") as file:
                file.write(job_summary(results, self.out))
        return exit_status(results.cases)

    def _write_baseline(self, results: Results, is_retired: IsRetired) -> Baseline | None:
        if not (path := self.baseline_to_write):
            return None
        written = write_baseline(path, results, reasons_from=self.baseline or Baseline(), is_retired=is_retired)
        unreviewed = sum(entry.reason.startswith(UNREVIEWED) for entry in written.entries)
        click.echo(printable(f"\nWrote {path}. Entries: {len(written.entries)}; still without a reason: {unreviewed}."))
        return written


def raw_reporting_options(command: Command) -> Command:
    """The arguments of `Reporting.begin`."""
    options = [
        out_option,
        click.option("--baseline", metavar="FILE", help="Known violations, which do not fail; or hermes-0.19.0."),
        click.option(
            "--write-baseline",
            type=click.Path(dir_okay=False, path_type=Path),
            metavar="FILE",
            help="Record this run's violations as known, keeping the file's reasons.",
        ),
        click.option("--github", is_flag=True, help="In GitHub Actions, add annotations and a job summary."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def reporting_options(command: Command) -> Command:
    """Passes them as one `reporting`."""

    @raw_reporting_options
    @wraps(command)
    def with_reporting(
        out: Path | None, baseline: str | None, write_baseline: Path | None, github: bool, **others: Any
    ) -> Any:
        reporting = Reporting.begin(out=out, baseline=baseline, write_baseline=write_baseline, github=github)
        return command(reporting=reporting, **others)

    return with_reporting
