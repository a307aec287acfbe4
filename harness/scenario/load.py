"""Reads one scenario file, and validates every one of its cells."""

from collections.abc import Container
from pathlib import Path

from harness.document import Mistake, Table, line_of, read_document, validated
from harness.model import unknown
from harness.scenario.effects import effects
from harness.scenario.matrix import Matrix
from harness.scenario.model import FORMAT, Case, Header, Scenario, Script, Tier
from harness.scenario.references import Vocabulary, checked_script


def load_scenario(path: Path, vocabulary: Vocabulary, *, origin: str | None = None) -> Scenario:
    document = read_document(path, what="scenario", newest_format=FORMAT)
    try:
        return _scenario(document, vocabulary, origin or str(path), in_library=origin is not None)
    except Mistake as mistake:
        raise mistake.in_file(path) from None


def _part(document: Table, keys: Container[str]) -> Table:
    return Table(
        (key, value, document.lines[key]) for key, value in document.items() if key in keys and value is not None
    )


def _scenario(document: Table, vocabulary: Vocabulary, origin: str, *, in_library: bool) -> Scenario:
    for key, line in document.lines.items():
        if key not in Header.model_fields | Script.model_fields:
            raise Mistake(line, unknown("key", key, Header.model_fields | Script.model_fields))
    header = validated(Header, _part(document, Header.model_fields))
    matrix = Matrix(document.get("matrix") or Table(), document.lines.get("matrix", 1))
    script = _part(document, Script.model_fields)
    cases = []
    idle: dict[tuple[int, object], str] = {}
    for cell in matrix.cells():
        if any(matrix.selects(cells, cell, document.lines["exclude"]) for cells in header.exclude):
            continue
        where = ",".join(f"{axis}={value}" for axis, value in cell.items())
        case = Case(
            id=f"{header.name}[{where}]" if cell else header.name,
            scenario=header.name,
            about=header.about,
            origin=origin,
            cell=cell,
            tier=_tier(header, matrix, cell, document.lines.get("tiers", 1)),
            document=matrix.expand(script, cell, 1),
        )
        _settle_verbs(case.document, vocabulary)
        try:
            checked = checked_script(case.document, vocabulary, in_library=in_library)
        except Mistake as mistake:
            raise Mistake(mistake.line, mistake.message + (f" (in the cell {where})" if cell else "")) from None
        for location, why in effects(checked, vocabulary):
            place = line_of(case.document, location), location[-1]
            idle[place] = why and idle.get(place, why)  # One cell in which it has an effect is enough.
        cases.append(case)
    for (line, _), why in idle.items():
        if why and not in_library:
            raise Mistake(line, why)
    if not cases:
        raise Mistake(document.lines["exclude"], "every cell is excluded")
    for index, catch in enumerate(header.catches):
        line = line_of(document, ("catches", index))
        for mutant in catch.mutants:
            if mutant not in vocabulary.mutants:
                raise Mistake(line, unknown("mutant", mutant, vocabulary.mutants))
        if not any(matrix.selects(catch.where, case.cell, line) for case in cases):
            raise Mistake(line, "every cell that `where` names is excluded")
    return Scenario(header=header, cases=cases)


def _settle_verbs(value: object, vocabulary: Vocabulary) -> None:
    """Rewrites each verb in its canonical form.

    It may have any letter case or spacing, or be typed out with its values.
    """
    if not isinstance(value, Table):
        return
    for key, item in list(value.items()):
        if key.lower() in ("run", "sweep") and isinstance(item, str):
            verbs = {verb.lower(): verb for verb in vocabulary.verbs}
            value[key] = verbs.get(" ".join(item.lower().split()), item)
            if value[key] not in vocabulary.verbs and "with" not in map(str.lower, value):
                _settle_values(value, key, vocabulary)
        elif key.lower() in ("steps", "prepare", "do", "recover") and isinstance(item, list):
            for step in item:
                _settle_verbs(step, vocabulary)


def _settle_values(step: Table, key: str, vocabulary: Vocabulary) -> None:
    line, found = step.lines[key], vocabulary.spelt_out(step[key])
    if len(found) > 1:
        verbs = " or ".join(repr(verb) for verb, _ in found)
        raise Mistake(line, f"{step[key]!r} could be the verb {verbs}; name one, and give its values in `with`")
    for verb, values in found:
        step[key] = verb
        step["with"], step.lines["with"] = Table((name, text, line) for name, text in values.items()), line


def _tier(header: Header, matrix: Matrix, cell: dict[str, str], line: int) -> Tier:
    matches = [tier for tier, chosen in header.tiers.items() for cells in chosen if matrix.selects(cells, cell, line)]
    return matches[0] if matches else header.tier
