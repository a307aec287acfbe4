"""Brings a baseline file up to date with a run. Its reasons, its comments and its other cases are kept."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from harness.document import BYTES_MAX
from harness.errors import UsageError
from harness.model import spelling
from harness.report.story import legible
from harness.running.baseline.file import FORMAT, Baseline, Entry, load_baseline
from harness.running.baseline.matching import IsRetired, is_about, is_conclusive
from harness.verdicts import CaseResult, Results, Violation

UNREVIEWED = "Not reviewed yet: "
_NEW_FILE = f"# Known violations. Each is shown, but does not fail the run.\nformat: {FORMAT}\nknown: []\n"
# A snapshot's name has the time of the run in it, and a file's may have bytes that YAML cannot hold.
_VARYING = re.compile(r"\d{8}-\d{6}(?:-\d+(?=/|$))?|[\ud800-\udfff]+")


def read_for_update(path: Path) -> Baseline:
    """Call it before a run too, so that a bad path costs no time and another kind of file is never replaced."""
    if not os.access(path.resolve().parent, os.W_OK):
        raise UsageError(f"--write-baseline {path}: its folder is missing, or cannot be written to")
    return load_baseline(path) if path.exists() else Baseline()


def write_baseline(path: Path, results: Results, *, reasons_from: Baseline, is_retired: IsRetired) -> Baseline:
    old = read_for_update(path)
    wanted = _wanted(old, results, Baseline(old.entries + reasons_from.entries), is_retired)
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 116, True
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        document = yaml.load(path.read_bytes() if path.exists() else _NEW_FILE)
        _edit(document, old, wanted)
        text = io.BytesIO()
        yaml.dump(document, text)
        if text.tell() > BYTES_MAX:
            raise UsageError(f"--write-baseline {path}: it would pass {BYTES_MAX // 1024} KB; write one for each --tag")
        draft = Path(f"{path.resolve()}.{os.getpid()}.new")
        draft.write_bytes(re.sub(rb" +\n", b"\n", text.getvalue()))
        draft.replace(path.resolve())
    except OSError as error:
        raise UsageError(f"--write-baseline {path}: {error.strerror}") from error
    return load_baseline(path)


def _without_cases(entry: Entry) -> Entry:
    return entry.model_copy(update={"cases": ()})


def _wanted(old: Baseline, results: Results, reviewed: Baseline, is_retired: IsRetired) -> dict[Entry, list[str]]:
    """The cases of each entry."""
    wanted: dict[Entry, list[str]] = {}
    listed = old.by_case()
    conclusive = {case.id for case in results.cases if is_conclusive(case)}
    for entry in old.entries:
        kept = [case_id for case_id in entry.cases if case_id not in conclusive and not is_retired(case_id)]
        wanted.setdefault(_without_cases(entry), []).extend(kept)
    first_words: dict[tuple[str, ...], str] = {}
    for case in results.cases:
        for alike in _groups(case, [] if case.id in conclusive else listed.get(case.id, [])):
            first = alike[0]
            words = first_words.setdefault((case.scenario, first.kind, first.cause), legible(first.message)[:200])
            entry = _entry(alike, _reason(reviewed, case, first) or UNREVIEWED + " ".join(words.split()))
            wanted.setdefault(entry, []).append(case.id)
    return wanted


def _groups(case: CaseResult, kept: list[Entry]) -> Iterator[list[Violation]]:
    groups: dict[tuple[str, ...], list[Violation]] = {}
    for each in case.violations:
        if not any(is_about(entry, each) for entry in kept):
            groups.setdefault((each.kind, each.cause, _VARYING.sub("*", each.path)), []).append(each)
    yield from groups.values()


def _entry(alike: list[Violation], reason: str) -> Entry:
    return Entry.model_construct(
        kind=alike[0].kind,
        cause=alike[0].cause,
        reason=reason,
        cases=(),
        times=len(alike),
        path=_VARYING.sub("*", alike[0].path) or None,
        amount=max(each.amount for each in alike) or None,
        copy_survives=all(each.copy_survives for each in alike),
    )


def _reason(reviewed: Baseline, case: CaseResult, violation: Violation) -> str | None:
    """The case's own, or else the one that another cell of its scenario has."""
    about = [entry for entry in reviewed.entries if is_about(entry, violation)]
    own = [entry for entry in about if case.id in entry.cases]
    nearby = [entry for entry in about if any(each.partition("[")[0] == case.scenario for each in entry.cases)]
    return next((entry.reason for entry in own + nearby), None)


def _edit(document: Any, old: Baseline, wanted: dict[Entry, list[str]]) -> None:
    """In place, since the parsed file carries the comments."""
    key = next(key for key in document if spelling(key) == "known")
    nodes = document[key] = document[key] or []
    spent = []
    for index, entry in enumerate(old.entries):
        cases = wanted.pop(_without_cases(entry), [])
        if not cases:
            spent.append(index)
        elif set(cases) != set(entry.cases):
            nodes[index][next(key for key in nodes[index] if spelling(key) == "cases")] = sorted(cases)
    for index in reversed(spent):
        del nodes[index]
    for entry, cases in wanted.items():
        nodes.append(entry.model_dump(exclude_defaults=True, exclude={"cases"}) | {"cases": sorted(cases)})
