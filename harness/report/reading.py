"""Reads back what `--out` received. Results are far larger than the files that `harness.document` is made for."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, FiniteFloat, NonNegativeInt, TypeAdapter, ValidationError

from harness.errors import UsageError
from harness.report.files import FORMAT, JOURNAL
from harness.verdicts import CaseResult, Results

INTERRUPTED = "the run was interrupted before this case finished"
BYTES_MAX = 128 * 2**20  # A failure with a full timeline takes about 40 KB.


class _Command(BaseModel):
    name: str
    start: FiniteFloat
    end: FiniteFloat


class _Peak(_Command):
    series: str


class _Drawn(BaseModel):
    """The parts of a case's `data` that the report draws."""

    states: tuple[tuple[NonNegativeInt, str, int], ...] = ()
    seconds: tuple[FiniteFloat, ...] = ()
    series: dict[str, list[FiniteFloat | None]] | None = None
    commands: tuple[_Command, ...] = ()
    peaks: tuple[_Peak, ...] = ()


class _Selected(BaseModel):
    selection: list[str]


def results_file(path: Path) -> Path:
    """Returns the results file of a folder. For a run that was killed, that is the journal."""
    if path.is_file():
        return path
    return (
        path / JOURNAL if (path / JOURNAL).exists() and not (path / "results.json").exists() else path / "results.json"
    )


def completed(run: Results, selection: Sequence[str]) -> Results:
    """Adds the cases that an interrupted run never reached, so that it cannot pass as a smaller run."""
    finished = {case.id: case for case in run.cases}
    cases = [finished.get(case_id) or CaseResult.missing(case_id, INTERRUPTED) for case_id in selection]
    return replace(run, cases=cases, is_interrupted=not finished.keys() >= set(selection))


def read_results(path: Path) -> Results:
    is_journal = path.suffix == ".jsonl"
    document = _read_journal(path) if is_journal else _read_object(path)
    version = document.pop("format", None)
    if type(version) is not int or version < 1:
        raise UsageError(f"{path}:1: it has no format number, so it is not a results.json")
    if version > FORMAT:
        raise UsageError(f"{path}:1: format {version} is newer than this release reads; upgrade hermes-harness")
    try:
        results = TypeAdapter(Results).validate_python(document)
        if is_journal:
            results = completed(results, _Selected.model_validate(document).selection)
        for case in results.cases:
            _Drawn.model_validate(case.data)
    except ValidationError as errors:
        error = errors.errors()[0]
        raise UsageError(f"{path}: {'.'.join(map(str, error['loc']))}: {error['msg']}") from None
    return results


def locate_histories(path: Path, results: Results) -> None:
    """Makes each case's `history` absolute, so that it can be copied to other results."""
    for case in results.cases:
        case.history = case.history and str(_beside(path, case.history, f"the history of {case.id}").resolve())


def _beside(path: Path, name: str, what: str) -> Path:
    if not (path.parent / name).resolve().is_relative_to(path.parent.resolve()):
        raise UsageError(f"{path}: {what} is outside this folder")
    return path.parent / name


def read_plans(path: Path, results: Results) -> dict[str, dict[str, Any]]:
    """Reads the plans beside the results file at `path`, by case."""
    cases = (case for case in results.cases if case.plan)
    return {case.id: _read_object(_beside(path, case.plan or "", f"the plan of {case.id}")) for case in cases}


def _read_journal(path: Path) -> dict[str, Any]:
    # What follows the last line's end is a case that was being written at the kill.
    first, *others = _read_bytes(path).rpartition(b"\n")[0].split(b"\n")
    cases = [_parsed(line, path, number) for number, line in enumerate(others, 2) if line.strip()]
    return _parsed(first, path) | {"cases": cases}


def _read_object(path: Path) -> dict[str, Any]:
    return _parsed(_read_bytes(path), path)


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > BYTES_MAX:
            raise UsageError(f"{path}:1: the file is larger than the limit of {BYTES_MAX // 2**20} MB")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error


def _parsed(data: bytes, path: Path, line: int = 1) -> dict[str, Any]:
    try:
        document = json.loads(data, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg}" if error.doc.strip() else "the file is empty"
        raise UsageError(f"{path}:{line + error.lineno - 1}: {cause}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise UsageError(f"{path}:{line}: expected a mapping of keys to values")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r} is repeated")
        table[key] = value
    return table
