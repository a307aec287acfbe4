"""What running the command again shows about a state, and how that settles the state's own problems."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.state.problems import Problem, Rule
from harness.state.view import VIEW

LOSSES: tuple[Rule, ...] = ("missing", "rows-lost", "not-copied", "damaged")


class NextRun(NamedTuple):
    problems: Sequence[Problem] = ()
    used: frozenset[str] = frozenset()
    """The paths that it read or moved."""
    still_lost: frozenset[str] = frozenset()
    """The paths whose moved data it did not bring back."""
    was_forked: bool = False
    open_steps: Sequence[Problem] = ()
    """The intermediate steps that it has left in place, if a clean second run fails and so can excuse none."""

    @property
    def kinds(self) -> set[tuple[Rule, str]]:
        return {(problem.rule, problem.path) for problem in self.problems if problem.rule != "repeated"}


def left_by_next_run(problem: Problem) -> Problem:
    rule: Rule = "lost-by-next-run" if problem.rule in LOSSES else "stuck"
    rule = "corrupted-by-next-run" if problem.kind == "corruption" else rule
    path = "" if problem.path == VIEW else problem.path
    return problem._replace(rule=rule, path=path, message=f"the next run leaves {problem.message}")


def settled_by_next_run(found: list[Problem], next_run: NextRun) -> list[Problem]:
    """The next run decides whether a recoverable problem is a loss."""
    failures = [problem for problem in next_run.problems if problem.is_final and problem.rule != "repeated"]
    if failures:
        said = (f"Then {failures[0].message}.", *failures[0].details)
        harms = [each.as_final() for each in found if each.rule != "step"]
        harms = [each._replace(details=tuple(dict.fromkeys(each.details + said))) for each in harms]
        return harms or [each for each in failures if each.kind != "stuck"] or failures

    def stands(problem: Problem) -> bool:
        if problem.rule == "not-copied":
            return (problem.path or VIEW) in next_run.still_lost
        used = tuple(f"{path}/" for path in next_run.used)
        return bool(problem.copies) and not any(f"{copy}/".startswith(used) for copy in problem.copies)

    still_open = {(each.path, each.details) for each in next_run.open_steps}
    unmended = [
        left_by_next_run(each._replace(rule="rows-lost").as_final())
        for each in found
        if each.rule == "step" and (each.path, each.details) in still_open
    ]
    return [*(each for each in found if not each.is_recoverable or stands(each)), *unmended, *next_run.problems]
