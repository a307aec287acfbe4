"""The line that ends a pass: what it covered, and what it left out."""

from collections.abc import Sequence

from harness.state.wording import counted, listed
from harness.sweep.judge import Judge
from harness.sweep.options import Options
from harness.sweep.promises import Promise
from harness.sweep.tally import SweepTally

COVERED = "covered: "


def coverage(options: Options, fault: str, judge: Judge, promises: Sequence[Promise], tally: SweepTally) -> str:
    covered, left_out = judge.rules.coverage() if judge.has_rules else ([], [])
    covered += ["--check"] * bool(options.check) + [counted(len(promises), "promise")] * bool(promises)
    asked = {
        "atomicity": options.atomic,
        "a rerun": options.rerun,
        "the server's restart": options.serve,
        "durability": options.durable and fault == "power",
        "the exit status": fault == "errno",
    }
    covered += [words for words, is_asked in asked.items() if is_asked]
    unasked = {
        "what --check does not test": options.check and not options.view,
        f"what is ignored ({listed(options.ignore)})": options.ignore,
        "the states outside the sample": tally.sample,
        f"the other shards' {counted(tally.elsewhere, 'state')}": tally.elsewhere,
        "half-done work (--atomic)": not (options.atomic or options.rerun),
        "the loss of finished work (--durable)": fault == "power" and not options.durable,
    }
    left_out += [*tally.left_out, *(words for words, applies in unasked.items() if applies)]
    return f"{COVERED}{', '.join(covered) or 'that no file changes'}; left out: {', '.join(left_out) or 'nothing'}"
