"""The tables of docs/findings.md, made from the recipes so that the two cannot disagree."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from findings.recipe import Alarm, load, names

PAGE = Path(__file__).parents[1] / "docs/findings.md"
_BLOCK = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def renewed() -> str:
    blocks = _blocks()
    return _BLOCK.sub(lambda found: f"{found[1]}\n{blocks[found[2]]}\n\n{found[3]}", PAGE.read_text())


def _blocks() -> dict[str, str]:
    recipes = {name: load(name) for name in names()}
    rows: dict[str, list[Sequence[str]]] = {"leading": [], "counted": [], "unconfirmed": [], "excused": [], "false": []}
    held, mistaken, causes = [], [], Counter[str]()
    for name, each in recipes.items():
        silenced = [words for work in each.work for words in work.silenced]
        still = [alarm.what for work in each.work for alarm in work.alarms if alarm.false_alarm]
        if silenced or still:
            mistaken.append((each.program, str(len(silenced + still)), str(len(still)), " ".join(silenced + still)))
        for work in each.work:
            replay = f"`python -m findings {name}{f':{work.name}' * (len(each.work) > 1)}`"
            held += [(each.program, each.version, work.name, replay)] * (not work.alarms and not work.unknown)
            for alarm in work.alarms:
                where = " ".join(filter(None, [alarm.excuse or alarm.where, alarm.confirmed]))
                table = "leading" if alarm.standing == "counted" and alarm.involves else alarm.standing
                rows[table].append((each.program, each.version, _described(alarm), where, replay))
                causes[alarm.causes[0].partition(":")[0].rstrip("*")] += alarm.standing == "counted"
    findings = rows["leading"] + rows["counted"]
    programs = len({row[0] for row in findings})
    start = ("Program", "Version", "What happens")
    return {
        "count": f"**{len(findings)} findings in {programs} programs**, of {len(recipes)} programs tried.",
        "leading": _table((*start, "Where it can happen", "Replay"), rows["leading"]),
        "counted": _table((*start, "Where it can happen", "Replay"), rows["counted"]),
        "unconfirmed": _table((*start, "Where it can happen", "Replay"), rows["unconfirmed"]),
        "excused": _table((*start, "Why it does not count", "Replay"), rows["excused"]),
        "causes": _table(("Cause", "Findings"), [(f"`{cause}`", str(n)) for cause, n in (+causes).most_common()]),
        "false": _table(("Program", "Before", "After", "What the sweep got wrong"), mistaken),
        "held": _table(("Program", "Version", "Work", "Replay"), held),
    }


def _described(alarm: Alarm) -> str:
    race = "**Race.** " if "race" in alarm.involves else ""
    promise = f' **Broken promise:** "{alarm.promise.quote}" ({alarm.promise.source}).' if alarm.promise else ""
    return race + alarm.what + promise


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(heads), *lines[1:]])
