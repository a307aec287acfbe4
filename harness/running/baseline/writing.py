"""Brings a baseline file up to date with results. Its reasons, its comments and its other cases are kept."""

import io
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from harness.backends import backend
from harness.document import BYTES_MAX
from harness.errors import UsageError
from harness.model import spelling
from harness.report.causes import UNREVIEWED, Cause, cause_of
from harness.running.baseline.cells import contract
from harness.running.baseline.file import FORMAT, Baseline, Entry, KnownHarms, load_baseline
from harness.running.baseline.harms import Limit, cause_name, harms_of
from harness.running.baseline.matching import IsRetired, fits, is_about, listings_of
from harness.running.baseline.names import is_a_sweep, judged_in_full, listed_as, sweep_name
from harness.verdicts import CaseResult, Results, Violation

_NEW_FILE = f"# Known violations. Each is shown, but does not fail the run.\nformat: {FORMAT}\nknown: []\n"
_OLD_KEYS = ("cases", "times", "path", "amount", "copy_survives")


@dataclass
class _Seen:
    """The worst harms that one cause did in one case."""

    harms: dict[str, Limit] = field(default_factory=dict)
    seeds: set[int] = field(default_factory=set)
    occasional: set[str] = field(default_factory=set)
    """The harms that are listed with `sometimes`."""

    def widen(self, harms: dict[str, Limit], seeds: Iterable[int] = ()) -> None:
        for words, limit in harms.items():
            self.harms[words] = _combined([self.harms.get(words, 0), limit], max)
        self.seeds.update(seeds)


@dataclass
class _Draft:
    """An entry as it is to be written. There is one for each cause and reason."""

    cause: Cause
    reason: str
    seen: dict[str, _Seen] = field(default_factory=dict)
    cases: list[str] = field(default_factory=list)


def read_for_update(path: Path) -> Baseline:
    """Reads a baseline that is to be rewritten.

    Call it before a run too, so that a bad path or file is refused early.
    """
    if not os.access(path.resolve().parent, os.W_OK):
        raise UsageError(f"{path}: the baseline's folder is missing, or cannot be written to")
    return load_baseline(path) if path.exists() else Baseline()


def outcome_in_words(path: Path, written: Baseline) -> str:
    unreviewed = sum(entry.reason.startswith(UNREVIEWED) for entry in written.entries)
    counts = f"Causes: {len(written.entries)}, in {len(written.by_case)} case(s)"
    return f"Wrote {path}. {counts}; still without a reason: {unreviewed}."


def write_baseline(
    path: Path, runs: Sequence[Results], *, reasons_from: Baseline, is_retired: IsRetired = lambda _: False
) -> Baseline:
    """Updates the file under a lock. A case that is in several runs is listed with the worst of each harm."""
    try:
        with backend().locked(path.resolve().parent):
            old, cases = read_for_update(path), [case for run in runs for case in run.cases]
            judged = judged_in_full(cases)
            drafts = [_kept(entry, judged, is_retired) for entry in old.entries]
            for case in cases:
                _add(drafts, case, [old, reasons_from])
            return _save(path, old, drafts)
    except OSError as error:
        raise UsageError(f"{path}: cannot write this baseline: {error.strerror}") from error


def _save(path: Path, old: Baseline, drafts: list[_Draft]) -> Baseline:
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 116, True
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = yaml.load(path.read_bytes() if path.exists() else _NEW_FILE)
    _edit(document, old, drafts)
    text = io.BytesIO()
    yaml.dump(document, text)
    if text.tell() > BYTES_MAX:
        raise UsageError(f"{path}: the baseline would pass {BYTES_MAX // 1024} KB; write one for each --tag")
    draft = Path(f"{path.resolve()}.{os.getpid()}.new")
    try:
        draft.write_bytes(re.sub(rb" +\n", b"\n", text.getvalue()))
        written = load_baseline(draft)
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)
    return written


def _kept(entry: Entry, judged: Collection[str], is_retired: IsRetired) -> _Draft:
    draft = _Draft(Cause(entry.kind, entry.cause, entry.where), entry.reason)
    draft.cases = [case_id for case_id in entry.cases if case_id not in judged and not is_retired(case_id)]
    for known_harms in entry.seen:
        for case_id in known_harms.ids:
            if (known_harms.sometimes or case_id not in judged) and not is_retired(case_id):
                seen = draft.seen.setdefault(case_id, _Seen())
                seen.widen(known_harms.harms, known_harms.seeds)
                seen.occasional.update(known_harms.harms if known_harms.sometimes else ())
    return draft


def _add(drafts: list[_Draft], case: CaseResult, reviewed: Sequence[Baseline]) -> None:
    # Unless people gave them different reasons, one case's violations of one name share an entry.
    alike: dict[tuple[str, str, str | None], list[Violation]] = {}
    own, name = listings_of(reviewed[0], case), listed_as(case)
    still_old = [each for each in own if not each.known_harms and any(case.id in draft.cases for draft in drafts)]
    for each in case.violations:
        if not any(is_about(listing, each) for listing in still_old):
            reason = next(filter(None, (_reason(baseline, case, each) for baseline in reviewed)), None)
            alike.setdefault((each.kind, cause_name(each), reason), []).append(each)
    for (_, cause_id, reason), violations in alike.items():
        first = violations[0]
        cause = Cause(first.kind, cause_id, sweep_name(case) if is_a_sweep(case) else cause_of(first, case).where)
        named = [draft for draft in drafts if draft.cause[:2] == cause[:2]]
        fitting = [draft for draft in named if draft.reason == reason]
        if not reason:
            unreviewed = [draft for draft in named if draft.reason.startswith(UNREVIEWED)]
            fitting = [each for each in unreviewed if name in each.seen]
            fitting += [each for each in unreviewed if each.cause == cause]
        if not fitting:
            drafts += (fitting := [_Draft(cause, reason or UNREVIEWED + harms_of(first)[0].text)])
        all_known_harms = (each.known_harms for each in own if each.known_harms and is_about(each, first))
        listed = {words: limit for known_harms in all_known_harms for words, limit in known_harms.harms.items()}
        for words, limit in _limits(violations, listed).items():
            # An occasional harm was kept where it stood, and must not be listed a second time.
            draft = next((each for each in named if words in each.seen.get(name, _Seen()).occasional), fitting[0])
            draft.seen.setdefault(name, _Seen()).widen({words: limit})


def _limits(violations: list[Violation], listed: dict[str, Limit]) -> dict[str, Limit]:
    """Returns the limit of each harm. A `*` or a `some` that is already listed is kept for as long as it fits."""
    found: dict[str, dict[tuple[str, ...], Limit]] = {}
    for harm in (harm for violation in violations for harm in harms_of(violation)):
        words = next((each for each in listed if "*" in each and fits(each, harm.text)), harm.text)
        limit = "some" if listed.get(words) == "some" and not harm.is_all else harm.limit
        found.setdefault(words, {})[*harm.occasion, harm.text] = limit
    return {words: _combined(limits.values(), sum) for words, limits in found.items()}


def _combined(limits: Collection[Limit], of_numbers: Callable[[list[int]], int]) -> Limit:
    return "all" if "all" in limits else "some" if "some" in limits else of_numbers([int(each) for each in limits])


def _reason(reviewed: Baseline, case: CaseResult, violation: Violation) -> str | None:
    """Returns the reviewed reason for this case, or else for another cell of the same scenario, but never another's."""
    harm, scenario = harms_of(violation)[0].text, listed_as(case).partition("[")[0]
    nearby = (each for name, own in reviewed.by_case.items() if name.partition("[")[0] == scenario for each in own)
    for candidates in (listings_of(reviewed, case), nearby):
        listings = [each for each in candidates if is_about(each, violation)]
        listings.sort(
            key=lambda each: not each.known_harms or not any(fits(words, harm) for words in each.known_harms.harms)
        )
        if reasons := [each.entry.reason for each in listings if not each.entry.reason.startswith(UNREVIEWED)]:
            return reasons[0]
    return None


def _known_harms_of(draft: _Draft) -> list[KnownHarms]:
    alike: dict[tuple[Any, ...], list[str]] = {}
    for case_id, seen in sorted(draft.seen.items()):
        for sometimes in (False, True):
            if harms := sorted(each for each in seen.harms.items() if (each[0] in seen.occasional) == sometimes):
                alike.setdefault((tuple(harms), tuple(sorted(seen.seeds)), sometimes), []).append(case_id)
    return [
        KnownHarms(harms=dict(harms), seeds=seeds, sometimes=sometimes, cases=tuple(contract(ids)))
        for (harms, seeds, sometimes), ids in alike.items()
    ]


def _edit(document: Any, old: Baseline, drafts: list[_Draft]) -> None:
    """Edits the parsed document in place, so that its comments are kept."""
    was_older = int(document.get(key := _key(document, "format"), 1)) < FORMAT
    if key in document:
        document[key] = FORMAT
    else:
        document.insert(0, key, FORMAT)
    nodes = document[_key(document, "known")] = document[_key(document, "known")] or CommentedSeq()
    for draft in drafts[len(old.entries) :]:
        kind, name, where = draft.cause
        nodes.append({"kind": kind, "cause": name} | ({"where": where} if where else {}) | {"reason": draft.reason})
    for index, draft in reversed(list(enumerate(drafts))):
        node, seen = nodes[index], _known_harms_of(draft)
        before = old.entries[index] if index < len(old.entries) else None
        if not seen and not draft.cases:
            del nodes[index]
            continue
        if not before or list(before.seen) != seen:
            _put(node, "seen", [each.model_dump(mode="json", exclude_defaults=True) for each in seen])
        # The seeds are written out, since format 2 left out the default and they decide what a count means.
        elif was_older:
            for part, known_harms in zip(node.get(_key(node, "seen"), ()), seen, strict=True):
                _put(part, "seeds", list(known_harms.seeds))
        if before and list(before.cases) != draft.cases:
            for name in ["cases"] if draft.cases else _OLD_KEYS:
                _put(node, name, draft.cases)
    if len(drafts) > len(old.entries):
        _sort_the_newest(nodes)


def _sort_the_newest(nodes: Any) -> None:
    """Sorts the unreviewed entries at the end, so that the file does not depend on which test wrote first."""
    start = len(nodes)
    while start and str(nodes[start - 1].get("reason")).startswith(UNREVIEWED):
        start -= 1
    ordered = sorted(nodes[start:], key=lambda node: [str(node.get(key, "")) for key in ("where", "kind", "cause")])
    for index, node in enumerate(ordered, start):
        nodes[index] = node


def _key(node: Any, name: str) -> str:
    return next((key for key in node if spelling(key) == name), name)


def _put(node: Any, name: str, values: list[Any]) -> None:
    if values:
        node[_key(node, name)] = values
    else:
        node.pop(_key(node, name), None)
