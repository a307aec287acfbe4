"""How every command that judges a target begins and ends."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, Self

import click

from harness.errors import UsageError
from harness.report.files import add_to_journal, begin_journal, prepare_folder, write_results
from harness.report.github import annotations, job_summary
from harness.report.reading import completed
from harness.report.story import printable
from harness.report.terminal import console, print_results
from harness.running.baseline.file import Baseline, find_baseline, load_baseline
from harness.running.baseline.matching import IsRetired, apply_baseline
from harness.running.baseline.writing import outcome_in_words, read_for_update, write_baseline
from harness.running.options import Command, out_option
from harness.verdicts import CaseResult, Results, exit_status


@dataclass(frozen=True)
class Reporting:
    out: Path | None
    baseline: Baseline | None = None
    baseline_to_write: Path | None = None
    job_summary: Path | None = None
    """If this is set, annotations are printed too."""

    @classmethod
    def begin(cls, *, out: Path | None, baseline: str | None, write_baseline: Path | None, github: bool) -> Self:
        """Finds any bad usage before a case runs."""
        if out:
            prepare_folder(out)
        if write_baseline:
            read_for_update(write_baseline)
        summary = job_summary_file() if github else None
        known = None if baseline is None else load_baseline(find_baseline(baseline))
        return cls(out, known, write_baseline, summary)

    @contextmanager
    def collecting(
        self, run: Results, plans: Mapping[str, Mapping[str, object]]
    ) -> Iterator[Callable[[CaseResult], None]]:
        """Gives a function that keeps each case as it finishes, so that an interrupted run can still report those."""
        finished: list[CaseResult] = []
        if self.out:
            begin_journal(run, list(plans), self.out)

        def keep(result: CaseResult) -> None:
            finished.append(result)
            if self.out:
                # The run goes on. If the folder is still unwritable at the end, that is reported then.
                with suppress(UsageError):
                    add_to_journal(
                        self.marked(result, run.seed), self.out, plans[result.id] if _is_troubled(result) else None
                    )

        try:
            yield keep
        except KeyboardInterrupt:
            replace(self, baseline_to_write=None).conclude(completed(replace(run, cases=finished), list(plans)), plans)
            raise

    def marked(self, result: CaseResult, seed: int) -> CaseResult:
        """Returns a copy of the result, with the baseline applied."""
        copy = replace(result)
        apply_baseline(self.baseline or Baseline(), Results(target="", seed=seed, cases=[copy]))
        return copy

    def is_known(self, result: CaseResult, seed: int) -> bool:
        """Whether it has violations, and the baseline lists them all."""
        marked = self.marked(result, seed)
        return bool(marked.violations) and all(each.known for each in marked.violations)

    def conclude(
        self, results: Results, plans: Mapping[str, Mapping[str, object]], is_retired: IsRetired = lambda _: False
    ) -> int:
        """Writes the reports and returns the exit status. Of `plans`, it saves those of the cases that did not pass."""
        try:
            if baseline := self._write_baseline(results, is_retired) or self.baseline:
                apply_baseline(baseline, results, is_retired)
            if self.out:
                troubled = {case.id for case in results.cases if _is_troubled(case)}
                write_results(results, self.out, {name: plan for name, plan in plans.items() if name in troubled})
        finally:
            # The results are printed even if a file cannot be written.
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
        written = write_baseline(path, [results], reasons_from=self.baseline or Baseline(), is_retired=is_retired)
        click.echo(printable(f"\n{outcome_in_words(path, written)}"))
        return written


def job_summary_file() -> Path:
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        raise UsageError("--github needs GITHUB_STEP_SUMMARY, the file that GitHub Actions gives each step")
    return Path(path)


def _is_troubled(case: CaseResult) -> bool:
    return bool(case.violations) or case.verdict == "unknown"


def raw_reporting_options(command: Command) -> Command:
    """Adds the options that `Reporting.begin` takes."""
    options = [
        out_option,
        click.option("--baseline", metavar="FILE", help="Known violations, which do not fail; or hermes-0.20.3."),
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
    """Adds those options, and passes them to the command as one `reporting`."""

    @raw_reporting_options
    @wraps(command)
    def with_reporting(
        out: Path | None, baseline: str | None, write_baseline: Path | None, github: bool, **others: Any
    ) -> Any:
        reporting = Reporting.begin(out=out, baseline=baseline, write_baseline=write_baseline, github=github)
        return command(reporting=reporting, **others)

    return with_reporting
