"""Splits a run's cases among machines, and puts their results together again."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.errors import UsageError
from harness.scenario.model import Case
from harness.verdicts import CaseResult, Results, Shard


def take_shard(cases: Sequence[Case], index: int, count: int) -> tuple[list[Case], Shard]:
    shard = Shard(index=index, count=count, selection=[case.id for case in cases])
    owners = _owners(shard)
    return [case for case in cases if owners[case.id] == index], shard


def _owners(shard: Shard) -> dict[str, int]:
    """Deals the sorted cases to the shards in turn, so that a slow scenario is shared out."""
    return {case_id: place % shard.count + 1 for place, case_id in enumerate(sorted(shard.selection))}


def merge_shards(parts: Mapping[Path, Results]) -> Results:
    """Merges the shards' results.

    A case that no shard has is `unknown`. An unsharded run counts as its own only shard.
    """
    if len(parts) == 1 and not (only := next(iter(parts.values()))).shard:
        return only
    shards = {path: _shard_of(path, results) for path, results in parts.items()}
    first_path, first = next(iter(parts.items()))
    expected, places = _run_of(first, shards[first_path]), dict[int, Path]()
    for path, shard in shards.items():
        for what, value in _run_of(parts[path], shard).items():
            if value != expected[what]:
                raise UsageError(f"{first_path} and {path} are not shards of one run: they differ in {what}")
        if shard.index in places:
            raise UsageError(f"{places[shard.index]} and {path} are both shard {shard.index}/{shard.count}")
        places[shard.index] = path
    whole, found = shards[first_path], dict[str, CaseResult]()
    owners = _owners(whole)
    for path, results in parts.items():
        for case in results.cases:
            if case.id in found or owners.get(case.id) != shards[path].index:
                raise UsageError(f"{path}: {case.id} is repeated, or belongs to another shard")
            found[case.id] = case

    def missing(case_id: str) -> CaseResult:
        fate = "has no result for this case" if owners[case_id] in places else "is missing"
        return CaseResult.missing(case_id, f"shard {owners[case_id]}/{whole.count} {fate}")

    return Results(
        target=first.target,
        seed=first.seed,
        mutants=first.mutants,
        cases=[found.get(case_id) or missing(case_id) for case_id in whole.selection],
        fixed=list(dict.fromkeys(each for results in parts.values() for each in results.fixed)),
        is_interrupted=any(results.is_interrupted for results in parts.values()),
    )


def _shard_of(path: Path, results: Results) -> Shard:
    if not results.shard or not 1 <= results.shard.index <= results.shard.count:
        raise UsageError(f"{path}: these results are not from a run with --shard")
    return results.shard


def _run_of(results: Results, shard: Shard) -> dict[str, object]:
    return {
        "their target": Path(results.target).name,  # A target file may be in another folder on each machine.
        "their mutants": sorted(results.mutants),
        "their seed": results.seed,
        "the number of shards": shard.count,
        "the cases that were selected": sorted(shard.selection),
    }
