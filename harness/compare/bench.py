"""What a worker does with a trial: run it on the base, to learn from it, or on both versions, to compare them."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness.backends.base import Supervisor
from harness.compare.coverage import Function
from harness.compare.diff import Diff
from harness.compare.edits import edited
from harness.compare.homes import HomeStore
from harness.compare.place import Scope
from harness.compare.runner import VARIANTS, TrialRun, TrialRunner
from harness.compare.trials import SHELL, Trial
from harness.compare.versions import ProgramVersion, VersionPair
from harness.rows.wording import names_a_secret
from harness.state.fields import ITSELF, NAMING_KEYS, NULL, Field, FieldReader, opened, signature
from harness.state.regression import ROUNDING_SECONDS, Aftermath, Leeway, Regression, RegressionJudge, without_numbers
from harness.state.tree import Tree, changed_paths, revised

DAY = 86400
_OUTPUT_KEPT = 4000
_VARIANTS_OF_THE_BASE = (1, 2, 4, 6)
_CACHE_ENTRY = re.compile(r"(/entries/[a-z]+)-[0-9a-f]{20}")
_SECRET = re.compile(r"(?=.*\d)[\w+/=-]{16,}")
_NUMBER = re.compile(r"\w*\d\w*")
_A_TIME = re.compile(r"[12]\d{9}[\d.]*|\d{4}-\d\d-\d\d[T ].*")


class Effect(NamedTuple):
    """What a run did to the home."""

    places: frozenset[tuple[str, str]] = frozenset()
    """Each file that it changed, with each table or top key."""
    added: int = 0
    altered: int = 0
    """Values that it replaced, apart from times."""
    removed: int = 0
    size: int = 0
    """Of the home afterwards."""


class Finding(NamedTuple):
    regressions: list[Regression]
    statuses: tuple[int | None, int | None]
    outputs: tuple[str, str]
    homes: tuple[str, str, str]
    """Before the command, after the base, and after the new version."""


class TrialResult(NamedTuple):
    trial: Trial
    """With the answers that were given."""
    status: int | None
    output: str
    functions: dict[Function, int]
    read: frozenset[str]
    calls: dict[tuple[str, str], int]
    refused: tuple[str, ...]
    seconds: float
    effect: Effect = Effect()
    home: str | None = None
    """What the base left, if it changed anything."""
    reached: frozenset[int] = frozenset()
    """The numbers of the changes that the new version reached."""
    was_compared: bool = False
    other_calls: frozenset[tuple[str, str]] = frozenset()
    """The calls that only one version makes."""
    has_diverged: bool = False
    """The versions took other paths outside the changed functions, or printed other words."""
    finding: Finding | None = None


class TrialBench:
    def __init__(
        self, tracer: Supervisor, versions: VersionPair, diff: Diff, scope: Scope, homes: HomeStore, scratch: Path
    ) -> None:
        self._versions, self._diff, self._scope, self._homes = versions, diff, scope, homes
        self._runner, self._reader = TrialRunner(tracer, scope.world), FieldReader(scratch)
        leeway = Leeway(scope.ignores_path, scope.ignores_field, self._neutral, diff.reworded, diff.own_files)
        self._judge = RegressionJudge(self._reader, leeway)
        self._steady, self._unsteady = set[tuple[str, str]](), set[tuple[str, str]]()
        """The calls that one version has made more of each time, and those that only seemed so."""

    def help(self, trial: Trial, is_new: bool) -> list[tuple[list[str], str]]:
        """The command's text, and those of its subcommands if they come with it."""
        file = self._scope.world.folder.with_name("help.json")
        file.unlink(missing_ok=True)
        variables = {"HERMES_HARNESS_HELP": str(file), "HERMES_HARNESS_LINES": ""}
        home = self._homes.load(trial.home)
        version = self._versions.new if is_new else self._versions.base
        run = self._runner.run(version, trial, home.tree, home.time, 1, variables)
        return json.loads(file.read_bytes()) if file.exists() else [([], run.output if run.status == 0 else "")]

    def explore(self, trial: Trial) -> TrialResult:
        before, moment = self._start_of(trial)
        run = self._runner.run(self._versions.base, trial, before, moment)
        return self._with_effect(_report(trial, run), before, run, moment)

    def compare(self, trial: Trial, is_forced: bool, is_new: bool) -> TrialResult:
        """The base is run only if the new version reaches a change. `is_new` says that it lacks this command line."""
        before, moment = self._start_of(trial)
        new = self._runner.run(self._versions.new, trial, before, moment)
        reached = frozenset(at for at, change in enumerate(self._diff.changes) if change.is_reached(new.coverage))
        report = _report(trial, new)._replace(reached=reached)
        if (not reached and not is_forced) or (trial.failed_call and not new.log.has_failed):
            return report
        base = self._runner.run(self._versions.base, report.trial, before, moment)
        finding = self._finding(report.trial, before, moment, base, new, is_new)
        is_sweepable = (
            reached
            and new.status == 0
            and not (finding or is_new or trial.failed_call or trial.meanwhile or new.answers)
        )
        return self._with_effect(report, before, base, moment)._replace(
            was_compared=True,
            other_calls=self._other_calls(report.trial, before, moment, base, new) if is_sweepable else frozenset(),
            has_diverged=self._have_diverged(base, new),
            finding=finding,
        )

    def _other_calls(
        self, trial: Trial, before: Tree, moment: float, base: TrialRun, new: TrialRun
    ) -> frozenset[tuple[str, str]]:
        """Threads and timers change the calls of one version too, so a difference must repeat."""
        calls = {each for each in _shape(base) ^ _shape(new) if not self._scope.ignores_path(each[1])} - self._unsteady
        for variant in (4, 5):
            if calls - self._steady:
                runs = (self._runner.run(each, trial, before, moment, variant) for each in self._versions[:2])
                first, second = map(_shape, runs)
                again = (first - second) & _shape(base) | (second - first) & _shape(new)
                self._unsteady |= calls - again
                calls &= again
        self._steady |= calls
        return frozenset(calls)

    def _have_diverged(self, base: TrialRun, new: TrialRun) -> bool:
        changed = {(change.path, change.function) for change in self._diff.changes}
        moved = {function for function, _ in base.coverage.functions.items() ^ new.coverage.functions.items()}
        return bool(moved - changed) or _NUMBER.sub("", base.output) != _NUMBER.sub("", new.output)

    def _finding(
        self, trial: Trial, before: Tree, moment: float, base: TrialRun, new: TrialRun, is_new: bool
    ) -> Finding | None:
        """Each further run of the base can only lessen what is owed, so they are made only while something is."""
        bases, secrets, locks = [base], self._secrets(before, trial), _locks(base)

        def again(version: ProgramVersion, variant: int, trial: Trial = trial) -> TrialRun:
            return self._runner.run(version, trial, before, moment, variant)

        def judged(run: TrialRun) -> list[Regression]:
            if trial.failed_call and not all(each.log.has_failed for each in (*bases, run)):
                return []
            found = self._judge.regressions(before, list(map(_outcome, bases)), _outcome(run), secrets)
            if is_new:
                return [each for each in found if self._is_unasked(each, trial, before)]
            return [each for each in found if each.path not in locks and _counts(each, trial, bases, run)]

        if trial.failed_call and base.status and new.status == 0 and base.log.has_failed:
            # It claims the work, and so owes what the base does when nothing fails.
            clean = trial._replace(failed_call=None)
            runs = [again(self._versions.base, variant, clean) for variant in range(3)]
            owed = self._judge.regressions(before, list(map(_outcome, runs)), _outcome(new), secrets)
            if owed and all(run.status == 0 for run in runs) and again(self._versions.new, 3).status == 0:
                return self._described(trial, owed, before, moment, base, new)
        news = [new]

        def shared() -> list[Regression]:
            if not (first := judged(new)):
                return []
            others = map(judged, news[1:])
            places = [{_place(each) for each in found} for found in others]
            return [each for each in first if all(_place(each) in own for own in places)]

        for variant in range(1, VARIANTS):
            if not (found := shared()):
                return None
            # What was there and is gone is seldom chance. A written value, such as a length of time, often is.
            if variant > 3 and any(each.rule == "loses" for each in found):
                break
            if variant in _VARIANTS_OF_THE_BASE:
                bases.append(again(self._versions.base, variant))
            else:
                news.append(again(self._versions.new, variant))
        return self._described(trial, found, before, moment, base, new) if (found := shared()) else None

    def _is_unasked(self, regression: Regression, trial: Trial, before: Tree) -> bool:
        """The base has no say on a new command. It may edit any record, and remove those that the user names."""
        if regression.rule != "loses":
            return regression.rule in ("damages", "exposes")
        row = "".join(regression.address.rpartition("]")[:2])
        if row and regression.column.rpartition(".")[2] not in NAMING_KEYS:
            return False
        cells = [
            each.value
            for each in self._reader.fields(before, [regression.path])
            if row and each.address.startswith(row)
        ]
        where = " ".join([regression.path, regression.address, str(regression.before), *cells])
        named = [
            *(value for each in trial.arguments for value in each.values),
            *(each for each in trial.answers if len(each) > 1),
        ]
        return not any(value in where for value in named if value)

    def _described(
        self, trial: Trial, found: list[Regression], before: Tree, moment: float, base: TrialRun, new: TrialRun
    ) -> Finding:
        first, second, third = (self._save(trial, tree, moment) for tree in (before, base.tree, new.tree))
        outputs = base.output[-_OUTPUT_KEPT:], new.output[-_OUTPUT_KEPT:]
        return Finding(found, (base.status, new.status), outputs, (first, second, third))

    def _start_of(self, trial: Trial) -> tuple[Tree, float]:
        """A run starts just after a multiple of what the judge rounds times to, so that it ends before the next."""
        home = self._homes.load(trial.home)
        steps = (home.time + trial.days_later * DAY) // ROUNDING_SECONDS + 1
        return edited(home.tree, trial.edits), steps * ROUNDING_SECONDS + 10

    def _save(self, trial: Trial, tree: Tree, moment: float) -> str:
        old, file = self._homes.load(trial.home).tree, self._versions.base.target.file
        changes = {path: tree.get(path) for path in changed_paths(old, tree) if not self._scope.ignores_path(path)}
        step = "; ".join([*map(str, trial.edits), trial.command_line(file.program, file.profile_arguments)])
        return self._homes.save(trial.home, revised(old, changes), moment, step)

    def _with_effect(self, report: TrialResult, before: Tree, run: TrialRun, moment: float) -> TrialResult:
        scope, after = self._scope, run.tree
        paths = [path for path in changed_paths(before, after) if not scope.ignores_path(path)]
        paths = [path for path in opened(after, paths)[1] if signature(before, path) != signature(after, path)]
        # A new file's fields tell no more than that it is new.
        old = Counter(self._reader.fields(before, paths))
        new = Counter(self._reader.fields(after, (path for path in paths if path in before)))
        new.update(Field(path, ITSELF, "") for path in paths if path not in before and after[path].content.size)
        gone, come = ([each for each in side if not scope.ignores_field(each)] for side in (old - new, new - old))
        places = frozenset((without_numbers(each.path), each.column.partition(".")[0]) for each in (*gone, *come))
        rewritten = {each[:2] for each in come if each.is_unique}
        lost = [each for each in gone if not _A_TIME.fullmatch(each.value)]
        altered = sum(each[:2] in rewritten for each in lost)
        added = len(come) - sum(each[:2] in rewritten for each in gone)
        removed = sum(each[:2] not in rewritten and each.value != NULL for each in lost)
        effect = Effect(places, added, altered, removed, sum(node.content.size for node in after.values()))
        is_sound = (places or report.trial.driver == SHELL) and run.status is not None and not report.trial.failed_call
        return report._replace(effect=effect, home=self._save(report.trial, after, moment) if is_sound else None)

    def _neutral(self, text: str) -> str:
        text = _CACHE_ENTRY.sub(r"\1", text) if "/entries/" in text else text
        old, new = (each.program.version for each in (self._versions.base, self._versions.new))
        return text.replace(new, old) if old != new and len(new) > 2 else text

    def _secrets(self, home: Tree, trial: Trial) -> set[str]:
        private = (path for path, node in home.items() if not node.mode & 0o044 and node.content.size < 1 << 16)
        named = [(each.column, each.value) for each in self._reader.fields(home, private)]
        named += [(each.parameter, value) for each in trial.arguments for value in each.values]
        values = {
            value for name, value in named if _SECRET.fullmatch(value) and names_a_secret(name.rpartition(".")[2])
        }
        return values | {value for value in (*trial.answers, *(value for _, value in named)) if value.startswith("sk-")}


def _report(trial: Trial, run: TrialRun) -> TrialResult:
    trial, log = trial._replace(answers=run.answers), run.log
    output, functions = run.output[-_OUTPUT_KEPT:], run.coverage.functions
    return TrialResult(trial, run.status, output, functions, frozenset(log.read), log.calls, run.refused, run.seconds)


def _place(regression: Regression) -> tuple[object, ...]:
    return regression.rule == "exposes", regression.path, regression.column


def _locks(run: TrialRun) -> set[str]:
    """A file that is only ever locked has no data."""
    locked = (path for op, path in run.log.calls if op == "lock" and ("write", path) not in run.log.calls)
    return {path for path in locked if path in run.tree and not run.tree[path].content.size}


def _outcome(run: TrialRun) -> Aftermath:
    return Aftermath(run.tree, run.output, run.status == 0)


def _shape(run: TrialRun) -> set[tuple[str, str]]:
    """How it goes about its writes. Only where that differs can a kill or a race end differently."""
    calls = run.log.calls.items()
    return {(f"{count} commits" if op == "commit" else op, path) for (op, path), count in calls if op != "read"}


def _counts(regression: Regression, trial: Trial, bases: Sequence[TrialRun], new: TrialRun) -> bool:
    if regression.rule in ("damages", "exposes"):
        return True
    has_done_its_work = all(run.status == 0 for run in bases) and new.status is not None
    is_cut_short = trial.failed_call and new.status != 0
    is_kept_data = regression.before is not None and regression.before == regression.base
    if trial.failed_call and is_kept_data and not all(run.status == new.status for run in bases):
        return False  # One of them has gone on to change what the command is meant to.
    return is_kept_data or (has_done_its_work and not is_cut_short)
