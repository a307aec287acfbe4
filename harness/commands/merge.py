"""`hermes-harness merge`: one report from the shards of a run."""

from pathlib import Path
from typing import Any

import click

from harness.errors import UsageError
from harness.report.files import bring_states
from harness.report.reading import locate_histories, read_plans, read_results, results_file
from harness.running.reporting import Reporting, raw_reporting_options
from harness.running.shards import merge_shards


@click.command(epilog="Example: hermes-harness merge shard-1 shard-2 --out results")
@click.argument("shards", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@raw_reporting_options
def merge(shards: tuple[Path, ...], out: Path | None, **options: Any) -> int:
    """Merge the --out folders of `run --shard`. The cases of a missing shard are unknown.

    Given one folder of any run, even a killed one, report on it again, as a --baseline may now judge it.
    """
    files = [results_file(path) for path in shards]
    if out and any(out.resolve() == file.parent.resolve() for file in files):
        raise UsageError(f"--out {out} holds one of the shards, which the merge would replace")
    reporting = Reporting.begin(out=out, **options)
    parts = {file: read_results(file) for file in files}
    plans = {case_id: plan for file, results in parts.items() for case_id, plan in read_plans(file, results).items()}
    for file, results in parts.items():
        locate_histories(file, results)
        if out:
            bring_states(results, file.parent, out)
    results = merge_shards(parts)
    for case in results.cases:
        case.plan = None
    return reporting.conclude(results, plans)
