"""Explains how a draft relates to its report: briefly in its comments, and in full to its author."""

from collections.abc import Iterator, Sequence

from harness.document import read_document
from harness.packs.hermes.drafting.draft import Draft
from harness.packs.hermes.drafting.reading import Reading
from harness.packs.hermes.drafting.trial import Attempt, closest, shortfalls
from harness.scenario.library import scenario_files
from harness.scenario.model import FORMAT
from harness.targets.choice import Choice, vocabulary

NOT_RUN = "NOT SHOWN TO REPRODUCE THE REPORT: this draft has not been run."
_SHOWN_MAX, _WIDTH = 20, 160


def conclusion(draft: Draft, attempts: Sequence[Attempt], choice: Choice) -> str:
    best, where = closest(attempts, draft), _name_of(choice)
    found = ", ".join(dict.fromkeys(f"{each.kind} ({each.cause})" for each in best.result.violations))
    if not (reasons := list(shortfalls(best, draft))):
        return f"MATCHES THE REPORT'S LINES on {where}: all appear in {best.result.id}, which fails with {found}."
    failed = sum(attempt.result.verdict == "fail" for attempt in attempts)
    red = f" {failed} of {len(attempts)} case(s) fail, which may be for another reason than the report's."
    return f"NOT SHOWN TO REPRODUCE THE REPORT on {where}: {'; '.join(reasons)}." + (red if failed else "")


def _name_of(choice: Choice) -> str:
    """Names the target without any path, which could have the user's name in it."""
    if choice.checkout or choice.exe or not choice.target.partition("==")[0].isalnum():
        return "the given target"
    return choice.target + (f" with {', '.join(choice.mutants)}" if choice.mutants else "")


def what_was_read(draft: Draft) -> Iterator[str]:
    yield from (f"{label:<10}{text}" for label, text in draft.notes)
    yield from (f"{'Left out':<10}the command `hermes {words}`" for words in draft.commands_left_out[:_SHOWN_MAX])


def what_appeared(draft: Draft, attempts: Sequence[Attempt]) -> Iterator[str]:
    best = closest(attempts, draft)
    if draft.has_unlisted_commands:
        yield from (f"  `{line}` exited {status}: {said[:_WIDTH]}" for line, status, said in best.endings)
        if any(each.kind in ("data-loss", "unexplained-change") for each in best.result.violations):
            yield "If a command is meant to change that data, list it in the step's `changes`."
    if draft.lines:
        yield f"\nThe report's lines, by their wording and not their figures, in {best.result.id}:"
    for line in draft.lines[:_SHOWN_MAX]:
        is_elsewhere = any(line in attempt.appeared for attempt in attempts)
        state = "appeared" if line in best.appeared else "only in another case" if is_elsewhere else "never appeared"
        yield f"  {'appeared, and untrue' if line in best.at_fault else state:<22}{line.text[:_WIDTH]}"


def pointers(reading: Reading, choice: Choice) -> Iterator[str]:
    for path in scenario_files(vocabulary(choice).library) if reading.threads else ():
        links = read_document(path, what="scenario", newest_format=FORMAT).get("source") or ()
        numbers = {link.rpartition("/")[2] for link in ([links] if isinstance(links, str) else links)}
        if shared := sorted(numbers & reading.threads):
            yield f"The report mentions #{shared[0]}, which is a source of the library's scenario {path.stem}."
