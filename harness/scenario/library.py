"""Finds scenarios by name, file or folder, and chooses among their cases."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from harness.document import read_document
from harness.errors import UsageError
from harness.model import unknown
from harness.registry import Registry
from harness.scenario.load import load_scenario
from harness.scenario.model import FORMAT, TIERS, Case, Scenario, Tier
from harness.scenario.references import Vocabulary

LIBRARIES = Registry[Path]("scenarios")
_CELL = re.compile(r"(.+)\[([^][]*=[^][]*)\]")


def mutant_files(library: Path) -> dict[str, Path]:
    return dict(sorted((path.stem.replace("_", "-"), path) for path in (library / "mutants").glob("[a-z]*.py")))


def scenario_files(folder: Path) -> list[Path]:
    files = (path for path in folder.rglob("*") if path.suffix.lower() in (".yaml", ".yml"))
    return sorted(path for path in files if not path.name.lower().endswith(".target.yaml"))


def find_scenarios(names: Sequence[str], vocabulary: Vocabulary) -> list[Scenario]:
    """Finds the named scenarios or, with no names, the whole library. `NAME[axis=value]` keeps only those cells."""
    found: dict[str, Scenario] = {}
    for name in names or [str(vocabulary.library)]:
        narrowed = None if os.path.exists(name) else _CELL.fullmatch(name)
        for scenario in _load(narrowed[1] if narrowed else name, vocabulary):
            cases = _narrow(scenario, narrowed[2]) if narrowed else scenario.cases
            earlier = found.get(scenario.header.name)
            if earlier and os.path.realpath(earlier.cases[0].origin) != os.path.realpath(cases[0].origin):
                both = f"{earlier.cases[0].origin} and {cases[0].origin}"
                raise UsageError(f"{both} are both named {scenario.header.name}; case ids must be unique")
            merged = {case.id: case for case in [*(earlier.cases if earlier else ()), *cases]}
            found[scenario.header.name] = replace(scenario, cases=list(merged.values()))
    return list(found.values())


def _load(name: str, vocabulary: Vocabulary) -> Iterator[Scenario]:
    library = {path.stem: path for path in scenario_files(vocabulary.library)}
    if name.lower() in library and not os.path.isfile(name):
        paths = [library[name.lower()]]
    elif os.path.isdir(name):
        paths = scenario_files(Path(name))
    elif os.path.exists(name) or "/" in name or name.lower().endswith((".yaml", ".yml")):
        paths = [Path(name)]
    else:
        paths = [path for path in library.values() if name.lower() in _other_names(path)]
        if not paths:
            raise UsageError(unknown("scenario", name, library))
    for path in paths:
        yield load_scenario(path, vocabulary, origin=path.stem if path.resolve() in library.values() else None)


def _other_names(path: Path) -> tuple[str, ...]:
    names = read_document(path, what="scenario", newest_format=FORMAT).get("also_known_as", ())
    return (names,) if isinstance(names, str) else tuple(names)


def _narrow(scenario: Scenario, cells: str) -> list[Case]:
    cases = scenario.cases
    for axis, _, value in (part.partition("=") for part in cells.split(",")):
        axis, value = axis.strip(), value.strip()
        if axis not in cases[0].cell:
            raise UsageError(f"{scenario.header.name}: {unknown('axis', axis, cases[0].cell)}")
        if value not in (values := {case.cell[axis] for case in cases}):
            raise UsageError(f"{scenario.header.name}: {unknown(f'{axis} value', value, values)}")
        cases = [case for case in cases if case.cell[axis] == value]
    return cases


def choose_cases(
    found: Iterable[Scenario], *, tier: Tier | None, named: bool, tags: Collection[str] = ()
) -> list[Case]:
    """Picks the cases of a tier and of the quicker ones. A scenario that is named runs even if it is all nightly."""
    chosen = []
    for scenario in found:
        if not tags or set(tags) & set(scenario.header.tags):
            cases = [case for case in scenario.cases if TIERS.index(case.tier) <= TIERS.index(tier or "gate")]
            chosen += cases or (scenario.cases if named and not tier else [])
    return chosen
