"""How every report counts and groups cases."""

from collections import Counter
from collections.abc import Iterable

from harness.report.wording import folded
from harness.verdicts import UNMATCHED, CaseResult, Results, Standing, Violation

STANDINGS: tuple[Standing, ...] = ("pass", "known", "fail", "unknown", "not-applicable")
UNMATCHED_TITLE = "Lines that look like a verdict, and that no claim checks"


def tally(counts: Counter[Standing]) -> str:
    return ", ".join(f"{counts[standing]:,} {standing}" for standing in STANDINGS if counts[standing])


def tally_of(cases: Iterable[CaseResult]) -> str:
    return tally(Counter(case.standing for case in cases))


def subject(results: Results) -> str:
    mutants = f" with {', '.join(results.mutants)}" if results.mutants else ""
    shard = f", shard {results.shard.index}/{results.shard.count}" if results.shard else ""
    return f"{results.target}{mutants}, seed {results.seed}{shard}{', interrupted' * results.is_interrupted}"


def headline(results: Results) -> str:
    return f"{subject(results)}: {tally_of(results.cases) or 'no case was selected, so nothing was judged'}"


def by_scenario(cases: Iterable[CaseResult]) -> dict[str, list[CaseResult]]:
    found: dict[str, list[CaseResult]] = {}
    for case in cases:
        found.setdefault(case.scenario, []).append(case)
    return found


def alike(cases: Iterable[CaseResult], standing: Standing) -> list[list[CaseResult]]:
    """Cells of one scenario that went wrong in the same way, and so can share one story."""
    groups: dict[object, list[CaseResult]] = {}
    for case in cases:
        if case.standing == standing:
            causes = frozenset((each.kind, each.cause, bool(each.known)) for each in case.violations)
            groups.setdefault((case.scenario, causes, *case.reasons[:1]), []).append(case)
    return list(groups.values())


def unmatched_lines(cases: Iterable[CaseResult]) -> list[tuple[str, int]]:
    """An example of each line that looks like a claim and matches none, and in how many cases. Commonest first."""
    examples, counts = dict[str, str](), Counter[str]()
    for case in cases:
        lines = [note.removeprefix(UNMATCHED) for note in case.notes if note.startswith(UNMATCHED)]
        counts.update(list(dict.fromkeys(examples.setdefault(folded(line), line) for line in lines)))
    return counts.most_common()


def own_notes(case: CaseResult) -> list[str]:
    """Without those that are listed once for the run."""
    return [note for note in case.notes if not note.startswith(UNMATCHED)]


def known_violations(cases: Iterable[CaseResult]) -> list[tuple[Violation, list[str]]]:
    """One example for each cause and reason in the baseline, with the ids of its cases."""
    groups: dict[tuple[str, ...], tuple[Violation, dict[str, None]]] = {}
    for case in cases:
        for each in case.violations:
            if each.known:
                groups.setdefault((each.kind, each.cause, each.known), (each, {}))[1][case.id] = None
    return [(example, list(ids)) for example, ids in groups.values()]
