"""Reads a target file, with the ones that it extends."""

from functools import cache
from pathlib import Path

from harness.document import Mistake, Table, line_of, read_document, validated
from harness.errors import UsageError
from harness.facts.base import FACTS
from harness.model import unknown
from harness.registry import Registry
from harness.targets.migration import made_permissive, upgrade_keys
from harness.targets.model import FORMAT, TargetFile
from harness.targets.patterns import split_command

TARGETS = Registry[Path]("targets")
_EXTENDS_MAX = 8
# `{here}` means the folder of the file that it is written in, so it is settled before files are merged.
_HERE = "{here}"


def find_target_file(name: str, beside: Path = Path()) -> Path:
    if name.lower() in TARGETS:
        return TARGETS[name.lower()]
    if (beside / name).exists() or "/" in name or name.lower().endswith((".yaml", ".yml")):
        return beside / name
    raise UsageError(f"{unknown('target', name, TARGETS)} (or give a target file)")


@cache
def built_in_target(name: str) -> TargetFile:
    return load_target_file(TARGETS[name])


def load_target_file(path: Path) -> TargetFile:
    try:
        return _load(path, ())[0]
    except Mistake as mistake:
        raise mistake.in_file(path) from None


def _load(path: Path, extended_by: tuple[Path, ...]) -> tuple[TargetFile, Table]:
    document = read_document(path, what="target file", newest_format=FORMAT)
    _settle_folder(document, str(path.resolve().parent))
    own = document
    is_permissive = upgrade_keys(document)
    try:
        if isinstance(parent := document.get("extends"), str):
            line = document.lines["extends"]
            if path.resolve() in extended_by or len(extended_by) > _EXTENDS_MAX:
                raise Mistake(line, f"this file extends itself, or more than {_EXTENDS_MAX} others")
            try:
                parent_path = find_target_file(parent, path.parent)
            except UsageError as error:
                raise Mistake(line, str(error)) from None
            inherited = _load(parent_path, (*extended_by, path.resolve()))[1]
            document = _merged(inherited, document, line)
        target = validated(TargetFile, document)
        _check_names(target, document)
        _check_effects(target, own)
    except Mistake as mistake:
        raise mistake.in_file(path) from None
    if is_permissive:
        target = made_permissive(target, inherits_volatile="volatile" not in own)
    return target, document


def _settle_folder(table: Table, folder: str) -> None:
    for key, value in table.items():
        if isinstance(value, Table):
            _settle_folder(value, folder)
        elif key in ("command", "mutant_command", "writer", "client", "arguments") and _HERE in str(value):
            words = split_command(value)
            table[key] = [str(word).replace(_HERE, folder) for word in words] if isinstance(words, list) else value


def _merged(base: Table, changes: Table, line: int) -> Table:
    """Merges a file over its base. Keys from `base` are given `line`, since their own lines are in another file."""
    merged = Table(
        (key, _merged(value, Table(), line) if isinstance(value, Table) else value, line) for key, value in base.items()
    )
    for key, value in changes.items():
        if isinstance(value, Table) and isinstance(base.get(key), Table):
            value = _merged(base[key], value, changes.lines[key])
        merged[key], merged.lines[key] = value, changes.lines[key]
        if value is None:
            del merged[key]
    return merged


def _check_names(target: TargetFile, document: Table) -> None:
    for name, verb in target.verbs.items():
        if verb.lists and verb.lists.claim not in target.claims and not target.extends:
            raise Mistake(
                line_of(document, ("verbs", name, "lists")), unknown("claim", verb.lists.claim, target.claims)
            )
        for claim in verb.requires:
            if claim not in target.claims:
                raise Mistake(line_of(document, ("verbs", name, "requires")), unknown("claim", claim, target.claims))
    for name, each in target.claims.items():
        for key, others in (("counts", each.counts), ("advice", each.advice.prints if each.advice else ())):
            for claim in set(others) - set(target.claims):
                raise Mistake(line_of(document, ("claims", name, key)), unknown("claim", claim, target.claims))
        # An inherited claim may name a verb that this file removes.
        for printer in each.verbs if not set(each.verbs) & set(target.verbs) and not target.extends else ():
            raise Mistake(line_of(document, ("claims", name, "verbs")), unknown("verb", printer, target.verbs))


def _check_effects(target: TargetFile, own: Table) -> None:
    """Refuses this file's keys that have no effect.

    An inherited key may have none because this file removes its use.
    """
    for name, verb in target.verbs.items():
        if verb.client and not verb.serves and "client" in ((own.get("verbs") or {}).get(name) or {}):
            raise Mistake(line_of(own, ("verbs", name, "client")), "`client` has no effect without `serves`")
    for name, claim in target.claims.items():
        used = {"profile"} | ({"count"} if claim.counts else set()) | ({"command"} if claim.advice else set())
        for fact in filter(None, [claim.fact, *(claim.advice.promises if claim.advice else ())]):
            used |= FACTS[fact].uses(claim.values)
        for key in ((own.get("claims") or {}).get(name) or {}).get("with") or ():
            if key in claim.values and key not in used:
                why = unknown("value", key, used) if claim.fact else "`with` has no effect without `fact`"
                raise Mistake(line_of(own, ("claims", name, "with", key)), why)
