"""The tables of docs/findings.md, made from the recipes so that the two cannot disagree."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from findings.recipe import Alarm, Recipe, load, names
from harness.errors import UsageError

PAGE = Path(__file__).parents[1] / "docs/findings.md"
_BLOCK = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def renewed() -> str:
    blocks = _blocks()
    return _BLOCK.sub(lambda found: f"{found[1]}\n{blocks[found[2]]}\n\n{found[3]}", PAGE.read_text())


class _Entry(NamedTuple):
    recipe: Recipe
    alarm: Alarm
    replay: str

    @property
    def cause(self) -> str:
        return self.alarm.causes[0].partition(":")[0].rstrip("*")

    @property
    def row(self) -> Sequence[str]:
        alarm = self.alarm
        race = "**Race.** " if "race" in alarm.involves else ""
        promise = f' **Broken promise:** "{alarm.promise.quote}" ({alarm.promise.source}).' if alarm.promise else ""
        why = alarm.excuse or alarm.dropped or f"{alarm.where} {alarm.confirmed}".strip()
        return self.recipe.program, self.recipe.version, race + alarm.what + promise, why, self.replay


def _blocks() -> dict[str, str]:
    recipes = {name: load(name) for name in names()}
    entries, held, fixed = defaultdict[str, list[_Entry]](list), [], 0
    for name, each in recipes.items():
        for work in each.work:
            replay = f"`python -m findings {shlex.quote(f'{name}:{work.name}' if len(each.work) > 1 else name)}`"
            fixed += len(work.silenced)
            if not work.alarms and not work.unknown:
                held.append((each.program, each.version, work.name, replay))
            for alarm in work.alarms:
                entries[alarm.standing].append(_Entry(each, alarm, replay))
    counted, still = entries["counted"], entries["false"]
    leading = [each for each in counted if each.alarm.involves]
    races = sum("race" in each.alarm.involves for each in leading)
    promises = sum(bool(each.alarm.promise) for each in leading)
    tried = len({each.program for each in recipes.values()})
    false_alarms = f"The sweep raised {fixed + len(still)} false alarms on these programs, and {fixed} are fixed."
    return {
        "count": (
            f"**{len(counted)} findings in {len(_programs(counted))} programs**, of {tried} programs tried. "
            f"{len(leading)} findings in {len(_programs(leading))} programs involve a database or two processes. "
            f"Of those, {races} are races, and {promises} break a promise in the program's own docs."
        ),
        "leading": _listed(leading, "Where it can happen"),
        "counted": _listed([each for each in counted if not each.alarm.involves], "Where it can happen"),
        "unconfirmed": _shared_causes(entries["unconfirmed"], [each for each in counted if each.alarm.confirmed]),
        "dropped": _listed(entries["dropped"], "Why it was dropped"),
        "excused": _listed(entries["excused"], "Why it does not count"),
        "false": "\n\n".join([false_alarms, _listed(still, "Where")]) if still else false_alarms,
        "held": _table(("Program", "Version", "Work", "Replay"), held),
    }


def _programs(entries: Iterable[_Entry]) -> list[str]:
    return list(dict.fromkeys(each.recipe.program for each in entries))


def _listed(entries: Iterable[_Entry], why: str) -> str:
    return _table(("Program", "Version", "What happens", why, "Replay"), (each.row for each in entries))


def _shared_causes(unconfirmed: list[_Entry], confirmed: list[_Entry]) -> str:
    def programs(entries: list[_Entry], cause: str) -> str:
        return ", ".join(_programs(each for each in entries if each.cause == cause))

    if alone := _programs(each for each in unconfirmed if not programs(confirmed, each.cause)):
        raise UsageError(f"confirm or drop the alarms of {', '.join(alone)}: no power cut has shown their cause")
    causes = Counter(each.cause for each in unconfirmed).most_common()
    rows = [(f"`{cause}`", programs(confirmed, cause), f"{n}: {programs(unconfirmed, cause)}") for cause, n in causes]
    return _table(("Cause", "Cut for real, and counted", "Not cut, and not counted"), rows)


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(heads), *lines[1:]])
