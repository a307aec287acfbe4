"""How every report counts and groups cases."""

from collections import Counter
from collections.abc import Iterable

from harness.report.wording import folded
from harness.verdicts import UNMATCHED, CaseResult, Results, Standing

STANDINGS: tuple[Standing, ...] = ("pass", "known", "fail", "unknown", "not-applicable")
UNMATCHED_TITLE = "Lines that look like a verdict, and that no claim checks"


def tally(counts: Counter[Standing]) -> str:
    return ", ".join(f"{counts[standing]:,} {standing}" for standing in STANDINGS if counts[standing])


def tally_of(cases: Iterable[CaseResult]) -> str:
    return tally(Counter(case.standing for case in cases))


def subject(results: Results) -> str:
    mutants = f" with {', '.join(results.mutants)}" if results.mutants else ""
    shard = f", shard {results.shard.index}/{results.shard.count}" if results.shard else ""
    swept = next((str(case.data["command"]) for case in results.cases if "command" in case.data), "")
    interrupted = ", interrupted" if results.is_interrupted else ""
    return f"{swept or results.target}{mutants}, seed {results.seed}{shard}{interrupted}"


def headline(results: Results) -> str:
    return f"{subject(results)}: {tally_of(results.cases) or 'no case was selected, so nothing was judged'}"


def by_scenario(cases: Iterable[CaseResult]) -> dict[str, list[CaseResult]]:
    found: dict[str, list[CaseResult]] = {}
    for case in cases:
        found.setdefault(case.scenario, []).append(case)
    return found


def doubts(cases: Iterable[CaseResult]) -> list[list[CaseResult]]:
    """Groups the unknown cases by their first reason."""
    groups: dict[str, list[CaseResult]] = {}
    for case in cases:
        if case.verdict == "unknown":
            groups.setdefault(folded("".join(case.reasons[:1])), []).append(case)
    return list(groups.values())


def unmatched_lines(cases: Iterable[CaseResult]) -> list[tuple[str, int]]:
    """Returns the lines that look like a claim and match none, each with its count of cases, commonest first."""
    examples, counts = dict[str, str](), Counter[str]()
    for case in cases:
        lines = [note.removeprefix(UNMATCHED) for note in case.notes if note.startswith(UNMATCHED)]
        counts.update(list(dict.fromkeys(examples.setdefault(folded(line), line) for line in lines)))
    return counts.most_common()


def own_notes(case: CaseResult) -> list[str]:
    """Returns the case's notes, without those that are listed once for the run."""
    return [note for note in case.notes if not note.startswith(UNMATCHED)]
