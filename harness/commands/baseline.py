"""`hermes-harness baseline`: a baseline from results that are already there."""

from pathlib import Path

import click

from harness.errors import UsageError
from harness.report.reading import read_results, results_file
from harness.report.story import printable
from harness.running.baseline.file import Baseline, find_baseline, load_baseline
from harness.running.baseline.names import is_conclusive
from harness.running.baseline.writing import outcome_in_words, write_baseline


@click.command(epilog="Example: hermes-harness baseline known.yaml shard-1 shard-2 --reasons hermes-0.19.0")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--reasons", metavar="BASELINE", help="Take reasons from this baseline too.")
def baseline(file: Path, folders: tuple[Path, ...], reasons: str | None) -> int:
    """Write the baseline FILE from the --out folders of whole runs, shards or interrupted runs.

    FILE keeps its reasons, and the cases that no folder judged. A case in several folders gets the worst of each harm.
    """
    runs = [read_results(results_file(folder)) for folder in folders]
    subjects = [(Path(run.target).name.partition("==")[0], sorted(run.mutants)) for run in runs]
    for folder, subject in zip(folders, subjects, strict=True):
        if subject != subjects[0]:
            raise UsageError(f"{folders[0]} and {folder} are not results of one target with the same mutants")
    reviewed = load_baseline(find_baseline(reasons)) if reasons else Baseline()
    written = write_baseline(file, runs, reasons_from=reviewed)
    click.echo(printable(outcome_in_words(file, written)))
    cases = [case for run in runs for case in run.cases if case.verdict != "not-applicable"]
    selected = {case_id for run in runs if run.shard for case_id in run.shard.selection}
    absent = selected - {case.id for run in runs for case in run.cases}
    if unjudged := sorted(absent | {case.id for case in cases} - {case.id for case in cases if is_conclusive(case)}):
        click.echo(printable(f"Not judged in these results: {len(unjudged)} case(s), such as {unjudged[0]}"))
    return 0
