"""Brings a baseline file up to date with results. Its reasons, its comments and its other cases are kept."""

import io
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from harness.document import BYTES_MAX
from harness.errors import UsageError
from harness.model import spelling
from harness.report.causes import UNREVIEWED, Cause, cause_of
from harness.running.baseline.cells import contract
from harness.running.baseline.file import FORMAT, Baseline, Entry, KnownHarms, load_baseline
from harness.running.baseline.harms import Limit, harms_of
from harness.running.baseline.matching import IsRetired, fits, is_about, is_conclusive, occasion
from harness.verdicts import CaseResult, Results, Violation

_NEW_FILE = f"# Known violations. Each is shown, but does not fail the run.\nformat: {FORMAT}\nknown: []\n"
_OLD_KEYS = ("cases", "times", "path", "amount", "copy_survives")


@dataclass
class _Seen:
    """What one cause did in one case, at worst."""

    harms: dict[str, Limit] = field(default_factory=dict)
    seeds: set[int] = field(default_factory=set)

    def widen(self, harms: dict[str, Limit], seeds: Iterable[int]) -> None:
        for words, limit in harms.items():
            old = self.harms.get(words, 0)
            self.harms[words] = "all" if old == "all" or limit == "all" else max(old, limit)
        self.seeds.update(seeds)


@dataclass
class _Draft:
    """An entry as it is to be written. There is one for each cause and reason."""

    cause: Cause
    reason: str
    seen: dict[str, _Seen] = field(default_factory=dict)
    cases: list[str] = field(default_factory=list)


def read_for_update(path: Path) -> Baseline:
    """Call it before a run too, so that a bad path costs no time and another kind of file is never replaced."""
    if not os.access(path.resolve().parent, os.W_OK):
        raise UsageError(f"{path}: the baseline's folder is missing, or cannot be written to")
    return load_baseline(path) if path.exists() else Baseline()


def outcome_in_words(path: Path, written: Baseline) -> str:
    unreviewed = sum(entry.reason.startswith(UNREVIEWED) for entry in written.entries)
    counts = f"Causes: {len(written.entries)}, in {len(written.by_case)} case(s)"
    return f"Wrote {path}. {counts}; still without a reason: {unreviewed}."


def write_baseline(path: Path, runs: Sequence[Results], *, reasons_from: Baseline, is_retired: IsRetired) -> Baseline:
    """A case that is in several runs is listed with the worst of each harm."""
    old = read_for_update(path)
    conclusive = {case.id for run in runs for case in run.cases if is_conclusive(case)}
    drafts = [_kept(entry, lambda case_id: case_id in conclusive or is_retired(case_id)) for entry in old.entries]
    for run in runs:
        for case in run.cases:
            _add(drafts, case, run.seed, [old, reasons_from])
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 116, True
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        document = yaml.load(path.read_bytes() if path.exists() else _NEW_FILE)
        _edit(document, old, drafts)
        text = io.BytesIO()
        yaml.dump(document, text)
        if text.tell() > BYTES_MAX:
            raise UsageError(f"{path}: the baseline would pass {BYTES_MAX // 1024} KB; write one for each --tag")
        draft = Path(f"{path.resolve()}.{os.getpid()}.new")
        draft.write_bytes(re.sub(rb" +\n", b"\n", text.getvalue()))
        try:
            written = load_baseline(draft)
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"{path}: cannot write this baseline: {error.strerror}") from error
    return written


def _kept(entry: Entry, is_dropped: IsRetired) -> _Draft:
    draft = _Draft(Cause(entry.kind, entry.cause, entry.where), entry.reason)
    draft.cases = [case_id for case_id in entry.cases if not is_dropped(case_id)]
    for sighting in entry.seen:
        for case_id in (each for each in sighting.ids if not is_dropped(each)):
            draft.seen.setdefault(case_id, _Seen()).widen(sighting.harms, sighting.seeds)
    return draft


def _add(drafts: list[_Draft], case: CaseResult, seed: int, reviewed: Sequence[Baseline]) -> None:
    # Unless people gave them different reasons, one case's violations of one name share an entry.
    alike: dict[tuple[str, str, str | None], list[Violation]] = {}
    own = reviewed[0].by_case.get(case.id, [])
    still_old = [each for each in own if not each.sighting and any(case.id in draft.cases for draft in drafts)]
    for each in case.violations:
        if not any(is_about(listing, each) for listing in still_old):
            reason = next(filter(None, (_reason(baseline, case, each) for baseline in reviewed)), None)
            alike.setdefault((each.kind, each.cause, reason), []).append(each)
    for (_, _, reason), violations in alike.items():
        cause = cause_of(violations[0], case)
        named = [draft for draft in drafts if draft.cause[:2] == cause[:2]]
        fitting = [draft for draft in named if draft.reason == reason]
        if not reason:
            unreviewed = [draft for draft in named if draft.reason.startswith(UNREVIEWED)]
            fitting = [each for each in unreviewed if case.id in each.seen]
            fitting += [each for each in unreviewed if each.cause == cause]
        if not fitting:
            drafts += (fitting := [_Draft(cause, reason or UNREVIEWED + harms_of(violations[0])[0].text)])
        sightings = (each.sighting for each in own if each.sighting and is_about(each, violations[0]))
        patterns = [words for sighting in sightings for words in sighting.harms if "*" in words]
        fitting[0].seen.setdefault(case.id, _Seen()).widen(_limits(violations, patterns), [seed])


def _limits(violations: list[Violation], patterns: list[str]) -> dict[str, Limit]:
    """A pattern that someone wrote stays for as long as it fits a harm."""
    found: dict[str, dict[tuple[str, ...], Limit]] = {}
    for violation in violations:
        for harm in harms_of(violation):
            words = next((each for each in patterns if fits(each, harm.text)), harm.text)
            found.setdefault(words, {})[*occasion(violation), harm.text] = harm.limit
    return {words: "all" if "all" in each.values() else sum(map(int, each.values())) for words, each in found.items()}


def _reason(reviewed: Baseline, case: CaseResult, violation: Violation) -> str | None:
    """The case's own, or else that of another cell of its scenario. A reason is not stretched to another scenario."""
    harm = harms_of(violation)[0].text
    for ids in ([case.id], (each for each in reviewed.by_case if each.partition("[")[0] == case.scenario)):
        listings = [each for case_id in ids for each in reviewed.by_case.get(case_id, ()) if is_about(each, violation)]
        listings.sort(key=lambda each: not each.sighting or not any(fits(words, harm) for words in each.sighting.harms))
        if reasons := [each.entry.reason for each in listings if not each.entry.reason.startswith(UNREVIEWED)]:
            return reasons[0]
    return None


def _sightings(draft: _Draft) -> list[KnownHarms]:
    alike: dict[tuple[Any, ...], list[str]] = {}
    for case_id, seen in sorted(draft.seen.items()):
        is_counted = any(
            limit != "all" and words.endswith(("are missing", "differ")) for words, limit in seen.harms.items()
        )
        seeds = tuple(sorted(seen.seeds)) if is_counted else (0,)
        alike.setdefault((tuple(sorted(seen.harms.items())), seeds), []).append(case_id)
    return [
        KnownHarms(harms=dict(harms), seeds=seeds, cases=tuple(contract(ids))) for (harms, seeds), ids in alike.items()
    ]


def _edit(document: Any, old: Baseline, drafts: list[_Draft]) -> None:
    """In place, since the parsed file carries the comments."""
    if (key := _key(document, "format")) in document:
        document[key] = FORMAT
    else:
        document.insert(0, key, FORMAT)
    nodes = document[_key(document, "known")] = document[_key(document, "known")] or CommentedSeq()
    for draft in drafts[len(old.entries) :]:
        kind, name, where = draft.cause
        nodes.append({"kind": kind, "cause": name} | ({"where": where} if where else {}) | {"reason": draft.reason})
    for index, draft in reversed(list(enumerate(drafts))):
        node, seen = nodes[index], _sightings(draft)
        before = old.entries[index] if index < len(old.entries) else None
        if not seen and not draft.cases:
            del nodes[index]
            continue
        if not before or list(before.seen) != seen:
            _put(node, "seen", [each.model_dump(mode="json", exclude_defaults=True) for each in seen])
        if before and list(before.cases) != draft.cases:
            for name in ["cases"] if draft.cases else _OLD_KEYS:
                _put(node, name, draft.cases)


def _key(node: Any, name: str) -> str:
    return next((key for key in node if spelling(key) == name), name)


def _put(node: Any, name: str, values: list[Any]) -> None:
    if values:
        node[_key(node, name)] = values
    else:
        node.pop(_key(node, name), None)
