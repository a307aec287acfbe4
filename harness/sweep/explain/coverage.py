"""Writes the `covered:` line of a passing sweep, which says what was checked and what was left out."""

from collections.abc import Sequence

from harness.state.view import VIEW
from harness.state.wording import counted, listed
from harness.sweep.examiner import Examiner
from harness.sweep.options import Options
from harness.sweep.promises import Promise
from harness.sweep.tally import SweepTally

COVERED = "covered: "


def coverage(options: Options, examiner: Examiner, promises: Sequence[Promise], tally: SweepTally) -> str:
    if tally.covers_only is not None:
        left_out = ["the states outside the sample"] if tally.sample else []
        left_out += tally.left_out
        return f"{COVERED}{', '.join(tally.covers_only)}; left out: {', '.join(left_out)}"
    covered, left_out = _by_the_rules(options, examiner)
    asked = {
        "--check": options.check,
        counted(len(promises), "promise"): promises,
        "the clean run's losses": options.keeps_data,
        "atomicity": options.atomic,
        "the next run": options.rerun or examiner.runs_next,
        "the server's restart": options.serve,
    }
    covered += [*(words for words, is_asked in asked.items() if is_asked), *tally.covered]
    trusted = examiner.databases.large_with_searches()
    unasked = {
        "what --check does not test": options.check and not options.view,
        f"what is ignored ({listed(options.ignore)})": options.ignore,
        f"the search indexes' own check in unfinished states ({listed(trusted)})": trusted,
        "the states outside the sample": tally.sample,
        f"the other shards' {counted(tally.elsewhere, 'state')}": tally.elsewhere,
        "the next run and unfinished new files (--no-rerun)": options.rerun is False and not options.check,
        f"work done twice in {listed(sorted(tally.repeated))} (--rerun)": tally.repeated,
        "half-done work (--atomic)": not (options.atomic or options.rerun),
    }
    left_out += [*(words for words, applies in unasked.items() if applies), *tally.left_out]
    return f"{COVERED}{', '.join(covered) or 'that no file changes'}; left out: {', '.join(left_out) or 'nothing'}"


def _by_the_rules(options: Options, examiner: Examiner) -> tuple[list[str], list[str]]:
    if not options.view:
        return examiner.judge.coverage() if examiner.has_rules else ([], [])
    references = examiner.judge.references
    records = references.reader.tables(references.after, VIEW)[VIEW].rows
    unseen = "what --view does not show" if references.work else "the command's work, which --view does not show"
    return [f"the view's {counted(len(records), 'record')}"], [unseen]
