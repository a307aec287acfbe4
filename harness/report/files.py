"""Writes what `--out` receives."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import chain, count
from pathlib import Path

from harness.backends.layout import remove_tree
from harness.errors import UsageError
from harness.report.html import html_report
from harness.report.junit import junit_xml
from harness.report.story import file_stem
from harness.state.tree import scan
from harness.sweep.disk.folder import StateFolder
from harness.sweep.explain.evidence import make_folder_of_states
from harness.verdicts import KEPT_FINDING, KEPT_IN, KEPT_STATES, CaseResult, Results, Violation

FORMAT = 1
JOURNAL = "unfinished.jsonl"


def prepare_folder(folder: Path) -> None:
    """Checks and clears the folder. Call it before a run, so that one which dies leaves no earlier run's verdict."""
    is_new = not os.path.lexists(folder)
    with _writing(folder):
        if is_new:  # Results are not source, and a kept state has the home's secrets. An existing folder is the user's.
            (folder / ".gitignore").write_text("# Created by hermes-harness.\n*\n")
        for name in ("results.json", "junit.xml", "report.html", JOURNAL):
            (folder / name).unlink(missing_ok=True)
        for finding in list(folder.glob(f"{KEPT_STATES}/*-????????/{KEPT_FINDING}")):
            remove_tree(finding.parent)


def write_results(results: Results, folder: Path, plans: Mapping[str, Mapping[str, object]]) -> None:
    """Writes the reports. It also sets `plan` on each case that has one in `plans`, and copies in its history."""
    with _writing(folder):
        for case in results.cases:
            _save_beside(case, folder, plans.get(case.id))
        # The journal stays until the results that replace it are whole.
        draft = folder / "results.json.new"
        draft.write_text(json.dumps({"format": FORMAT, **asdict(results)}, indent=1) + "\n")
        draft.replace(folder / "results.json")
        (folder / JOURNAL).unlink(missing_ok=True)
        (folder / "junit.xml").write_bytes(junit_xml(results, folder))
        (folder / "report.html").write_text(html_report(results), encoding="utf-8")


def bring_states(results: Results, source: Path, folder: Path) -> None:
    """Copies the states that are kept beside other results. A violation whose state is missing loses its link."""

    def brought(violation: Violation) -> Violation:
        state, states = (source / violation.kept).resolve(), source.resolve() / KEPT_STATES
        if state.parent != states or not (state / KEPT_FINDING).exists():
            return replace(violation, kept="")
        names = (f"{KEPT_STATES}/{prefix}{state.name}" for prefix in chain([""], map("{}-".format, count(2))))
        name = next(each for each in names if not os.path.lexists(folder / each))
        make_folder_of_states(folder)
        StateFolder(folder / name).materialize(scan(state))
        details = (f"{KEPT_IN}{folder / name}" if line.startswith(KEPT_IN) else line for line in violation.details)
        return replace(violation, kept=name, details=tuple(details))

    with _writing(folder):
        for case in results.cases:
            case.violations = [brought(each) if each.kept else each for each in case.violations]


def begin_journal(run: Results, selection: Sequence[str], folder: Path) -> None:
    """Starts the journal that a killed run leaves: a line for the run, and then one for each case as it finishes."""
    with _writing(folder):
        (folder / JOURNAL).write_text(json.dumps({"format": FORMAT, **asdict(run), "selection": selection}) + "\n")


def add_to_journal(case: CaseResult, folder: Path, plan: Mapping[str, object] | None) -> None:
    with _writing(folder):
        _save_beside(case, folder, plan)
        with (folder / JOURNAL).open("a") as journal:
            journal.write(json.dumps(asdict(case)) + "\n")


def _save_beside(case: CaseResult, folder: Path, plan: Mapping[str, object] | None) -> None:
    if plan is not None:
        case.plan = f"plans/{file_stem(case.id)}.json"
        (folder / "plans").mkdir(exist_ok=True)
        (folder / case.plan).write_text(json.dumps(plan, indent=2) + "\n")
    if case.history and os.path.isabs(case.history):
        (folder / "histories").mkdir(exist_ok=True)
        name = f"histories/{file_stem(case.id)}.jsonl"
        shutil.copyfile(case.history, folder / name)
        case.history = name


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise UsageError(f"--out {folder}: {error.strerror}") from error
