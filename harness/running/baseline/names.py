"""Names a case for a baseline. Every sweep's cases have the same ids, so a baseline uses the sweep's name."""

import re
import shlex
import zlib
from collections import defaultdict
from collections.abc import Iterable

from harness.report.wording import folded
from harness.verdicts import STOPPED, CaseResult

_LETTERS_MAX = 100
_ABSOLUTE_PATH = re.compile(r"(?<![\w.~/:])/[^\s'\"`;,()]+")
_VERSIONED = re.compile(r"^(?:\S*/)?(python|pypy)[\d.]*$")


def is_a_sweep(case: CaseResult) -> bool:
    return "command" in case.data and "fault" in case.cell


def listed_as(case: CaseResult) -> str:
    if not is_a_sweep(case):
        return case.id
    fault = "-".join(case.cell[axis] for axis in ("fault", "disk") if axis in case.cell)
    return f"{sweep_name(case)}[fault={fault}]"


def sweep_name(case: CaseResult) -> str:
    name = str(case.data.get("name") or _portable(str(case.data["command"])))
    name = "".join(each if each.isprintable() else "?" for each in " ".join(name.split()))
    if len(name) > _LETTERS_MAX and not case.data.get("name"):
        name = f"{name[: _LETTERS_MAX - 12]}... {zlib.crc32(name.encode()):08x}"
    return name.replace("[", "(").replace("]", ")")  # Brackets hold a case's cell.


def _portable(command: str) -> str:
    """Removes what depends on the machine: the folders of absolute paths, and the version of the interpreter."""
    try:
        words = shlex.split(command)
    except ValueError:
        words = command.split()
    return " ".join(_ABSOLUTE_PATH.sub(lambda path: folded(path[0]), _VERSIONED.sub(r"\1", word)) for word in words)


def has_stopped(case: CaseResult) -> bool:
    return any(note.startswith(STOPPED) for note in case.notes)


def is_conclusive(case: CaseResult) -> bool:
    return case.verdict in ("pass", "fail") and not case.reasons and not has_stopped(case)


def judged_in_full(cases: Iterable[CaseResult]) -> set[str]:
    """Returns the names that were judged completely, so that an unseen violation is fixed.

    A sweep needs all its shards.
    """
    found, shards = set[str](), defaultdict[str, set[str]](set)
    for case in filter(is_conclusive, cases):
        name, shard = listed_as(case), case.cell.get("shard", "1/1") if is_a_sweep(case) else "1/1"
        found.add(case.id)  # Format 2 lists a sweep's case by its id.
        shards[name].add(shard)
        if shard.endswith(f"/{len(shards[name])}"):
            found.add(name)
    return found
