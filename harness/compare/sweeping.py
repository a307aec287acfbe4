"""Sweeps a trial on both versions, and keeps the findings that only the new one has."""

import shlex
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harness.compare.corpus import CorpusEntry
from harness.compare.edits import edited
from harness.compare.homes import HomeStore
from harness.compare.place import Scope
from harness.compare.trials import Trial, TrialResult
from harness.compare.versions import ProgramVersion, VersionPair
from harness.state.regression import without_numbers
from harness.sweep.disk.folder import StateFolder
from harness.sweep.running import sweep
from harness.verdicts import CaseResult, Violation

_LIMITS = {"kill": 2_000, "power": 300}
_RIVALS_MAX = 5
_ORDERS_MIN, _ORDERS_MAX = 12, 30
"""Of a race. Quick commands get the most."""


class Rival(NamedTuple):
    trial: Trial
    seconds: float


def faults_for(report: TrialResult) -> list[str]:
    """Two versions that make the same calls meet a crash or a rival alike. A file that only one has owes nothing."""
    ops = {op.rpartition(" ")[2] for op, _ in report.other_calls}
    if not report.effect.places:
        return []
    faults = {"race": ops & {"lock", "commits"}, "kill": ops - {"lock", "sync"}, "power": ops & {"sync"}}
    return [fault for fault, cause in faults.items() if cause]


def telling_first(report: TrialResult) -> tuple[int, int, int, int, float]:
    """A run that writes more files than another may have made a copy, which hides what a crash does to the original.

    A new file has nothing to lose.
    """
    files = {path for path, _ in report.effect.places}
    return len(files), report.effect.new_files, len(report.trial.edits), -report.effect.added, report.seconds


def rivals_for(report: TrialResult, others: Iterable[TrialResult], known: Iterable[CorpusEntry]) -> list[Rival]:
    """One that changes the same files of the same home. A lost update shows best if the two name other things.

    If the calls differ only on files that the run reads, they are those of the `known` that change these files.
    There are then several, best first, since one may fail on this home or may be from another commit's command line.
    """
    trial, files = report.trial, {path for path, _ in report.effect.places}
    used = {path for _, path in report.other_calls}
    if files.isdisjoint(used) and (writers := _writers_of(used, trial, known)):
        return writers
    alike = (each for each in others if (each.trial.home, each.trial.driver) == (trial.home, trial.driver))
    rivals = [each for each in alike if any(path in files for path, _ in each.effect.places)]
    named = {value for each in trial.arguments for value in each.values}

    def overlap(rival: TrialResult) -> tuple[bool, bool, int, bool, float]:
        values = {value for each in rival.trial.arguments for value in each.values}
        is_the_same = rival.trial.words() == trial.words()
        is_idle = not (rival.effect.added or rival.effect.altered or rival.effect.removed)
        return is_the_same, is_idle, len(rival.trial.edits), not values or bool(named & values), rival.seconds

    rival = min(rivals, key=overlap, default=report)
    return [Rival(rival.trial, rival.seconds)]


def _writers_of(paths: set[str], beside: Trial, known: Iterable[CorpusEntry]) -> list[Rival]:
    """One that was tried on another home may have no work on this one, and so comes last."""

    def rank(entry: CorpusEntry) -> tuple[int, bool, bool, float]:
        written = paths.intersection(path for path, _ in entry.places)
        return -len(written), entry.trial.words() == beside.words(), entry.trial.home != beside.home, entry.seconds

    working = (each for each in known if each.status == 0 and not each.trial.edits and not each.trial.answers)
    best = dict[str, Rival]()
    for entry in sorted((each for each in working if rank(each)[0]), key=rank):
        best.setdefault(entry.trial.command, Rival(entry.trial, entry.seconds))
    return list(best.values())[:_RIVALS_MAX]


class Sweeper:
    def __init__(self, versions: VersionPair, scope: Scope, homes: HomeStore, workers: int) -> None:
        self._versions, self._scope, self._homes = versions, scope, homes
        self._workers = workers

    def new_findings(
        self, report: TrialResult, rival: Rival, fault: str, deadline: float
    ) -> tuple[list[Violation], str]:
        """Also says why the sweep could not be judged, if it could not. A race is against `rival`."""
        # The home is where its trials ran, since it may hold its own path.
        home, trial = self._scope.world.folder, report.trial
        home.mkdir(exist_ok=True)
        tree = edited(self._homes.load(trial.home).tree, trial.edits)
        StateFolder(home).materialize(tree)
        new = self._sweep(self._versions.new, home, report, rival, fault, max(deadline - time.monotonic(), 30))
        kept = {without_numbers(path) for path in (*tree, *(path for path, _ in report.effect.places))}
        found = [each for each in new.violations if not _file_of(each) or without_numbers(_file_of(each)) in kept]
        if not found:
            return [], "" if new.states else "; ".join(new.reasons)
        # The base gets all the time that it needs, since what it has not met would be blamed on the new version.
        base = self._sweep(self._versions.base, home, report, rival, fault, None)
        if not base.states:
            return [], "; ".join(base.reasons)
        shared = set(map(_identity, base.violations))
        return [replace(each, at=None) for each in found if _identity(each) not in shared], ""

    def _sweep(
        self,
        version: ProgramVersion,
        home: Path,
        report: TrialResult,
        rival: Rival,
        fault: str,
        seconds: float | None,
    ) -> CaseResult:
        world, file = self._scope.world, version.target.file
        user_home = world.user_home.relative_to(world.folder)

        def line(own: Trial) -> str:
            words = shlex.join(version.command(own.driver) + own.words(file.profile_arguments))
            return f"cd {user_home} && exec " + words.replace(f"{world.folder}/{user_home}/", "")

        environment = version.environment(world).items()
        volatile = [glob for glob in (*file.volatile, *file.logs) if ":" not in glob]
        race: dict[str, Any] = {"beside": [line(rival.trial)], "switches": 1} if fault == "race" else {}
        limit = _LIMITS.get(fault) or max(_ORDERS_MIN, round(_ORDERS_MAX / max(report.seconds + rival.seconds, 1)))
        (case,) = sweep(
            home,
            ["/bin/sh", "-c", line(report.trial)],
            workers=self._workers,
            faults=[fault],
            env={name: value.replace(str(world.folder), "$HERMES_HOME") for name, value in environment},
            ignore=[
                *(f"*/{glob}" for glob in volatile),
                *(f"/{each.name}" for each in home.iterdir() if each.name != str(user_home)),
            ],
            rerun=False,
            limit=limit * (1 if seconds else 2),
            minutes=seconds and seconds / 60,
            **race,
        ).cases
        return case


def _file_of(violation: Violation) -> str:
    return violation.path or violation.cause.partition(":")[2]


def _identity(violation: Violation) -> str:
    """The same file may come to the same harm by other calls."""
    return without_numbers(_file_of(violation)) or violation.cause
