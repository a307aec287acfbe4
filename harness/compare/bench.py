"""What a worker does with a trial: run it on the base, to learn from it, or on both versions, to compare them."""

import json
import re
from collections import Counter
from pathlib import Path

from harness.backends.base import Supervisor
from harness.compare.confirming import Confirmer
from harness.compare.diff import Diff
from harness.compare.edits import edited
from harness.compare.homes import HomeStore
from harness.compare.place import Scope
from harness.compare.prompts import YES
from harness.compare.runner import TrialRun, TrialRunner
from harness.compare.trials import DAY, SHELL, Effect, Finding, Trial, TrialResult
from harness.compare.versions import VersionPair
from harness.compare.watching import AbsenceLog
from harness.state.fields import ITSELF, NULL, Field, FieldReader, opened, signature
from harness.state.regression import ROUNDING_SECONDS, Regression, without_numbers
from harness.state.sidecars import SIDECARS
from harness.state.tree import Tree, changed_paths, revised

_OUTPUT_KEPT = 4000
_NUMBER = re.compile(r"\w*\d\w*")
_A_TIME = re.compile(r"[12]\d{9}[\d.]*|\d{4}-\d\d-\d\d[T ].*")


class TrialBench:
    def __init__(
        self, tracer: Supervisor, versions: VersionPair, diff: Diff, scope: Scope, homes: HomeStore, scratch: Path
    ) -> None:
        self._versions, self._diff, self._scope, self._homes = versions, diff, scope, homes
        self._runner, self._reader = TrialRunner(tracer, scope.world), FieldReader(scratch)
        self._confirmer = Confirmer(self._runner, self._reader, versions, diff, scope)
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

    def sought(self, trial: Trial) -> dict[str, bool]:
        """The paths that it looks for in vain, each with whether only one version does."""
        before, moment = self._start_of(trial)
        base, new = logs = [AbsenceLog(str(self._scope.world.folder)) for _ in range(2)]
        for version, log in zip(self._versions[:2], logs, strict=True):
            self._runner.run(version, trial, before, moment, 1, {"HERMES_HARNESS_GLOBS": "1"}, [log])
        paths = (path for path in base.paths | new.paths if not path.endswith(SIDECARS) and path not in before)
        differing = base.paths ^ new.paths
        return {path: path in differing for path in sorted(paths) if not self._scope.ignores_path(path)}

    def compare(self, trial: Trial, is_forced: bool, is_new: bool) -> TrialResult:
        """The base is run only if a change may matter to the new one. `is_new` says that it lacks this command line."""
        report = self._compared(trial, is_forced, is_new)
        if report.finding and len(trial.edits) > 1:
            simpler = self._with_fewer_edits(report.trial, report.finding.regressions)
            if simpler != report.trial and (again := self._compared(simpler, is_forced, is_new)).finding:
                return again
        return report

    def _with_fewer_edits(self, trial: Trial, found: list[Regression]) -> Trial:
        """Halves them while one half is enough, and then leaves out each that is not needed."""
        middle, own = len(trial.edits) // 2, trial.edits
        fewer = [own[middle:], own[:middle], *(own[:at] + own[at + 1 :] for at in range(len(own)))]
        for edits in dict.fromkeys(fewer) if middle else ():
            before, moment = self._start_of(half := trial._replace(edits=edits))
            base, new = (self._runner.run(each, half, before, moment) for each in self._versions[:2])
            if self._confirmer.recurs(found, half, before, base, new):
                return self._with_fewer_edits(half, found)
        return trial

    def _compared(self, trial: Trial, is_forced: bool, is_new: bool) -> TrialResult:
        before, moment = self._start_of(trial)
        new = self._runner.run(self._versions.new, trial, before, moment)
        reached = frozenset(at for at, change in enumerate(self._diff.changes) if change.is_reached(new.coverage))
        report = _report(trial, new)._replace(reached=reached)
        may_differ = any(change.may_matter(new.coverage) for change in self._diff.changes)
        if trial.failed_call and not new.log.has_failed:
            return report
        if not (may_differ or is_forced):
            return self._with_effect(report, before, new, moment)  # It has run only what the base has too.
        base = self._runner.run(self._versions.base, report.trial, before, moment)
        if YES.intersection(base.answers[len(new.answers) :][:1]):
            # A question that only the base asks makes a difference to the user who would have said no.
            report = report._replace(trial=report.trial._replace(answers=(*new.answers, "n")))
            base = self._runner.run(self._versions.base, report.trial, before, moment)
        found = self._confirmer.regressions(report.trial, before, moment, base, new, is_new=is_new)
        finding = self._described(report.trial, found, before, moment, base, new) if found else None
        is_sweepable = (
            may_differ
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
        old, now = _own_calls(base, new)
        calls = {each for each in old | now if not self._scope.ignores_path(each[1])} - self._unsteady
        for variant in (4, 5):
            if calls - self._steady:
                base, new = (self._runner.run(each, trial, before, moment, variant) for each in self._versions[:2])
                old_again, now_again = _own_calls(base, new)
                again = old_again & old | now_again & now
                self._unsteady |= calls - again
                calls &= again
        self._steady |= calls
        return frozenset(calls)

    def _have_diverged(self, base: TrialRun, new: TrialRun) -> bool:
        changed = {(change.path, change.function) for change in self._diff.changes}
        moved = {function for function, _ in base.coverage.functions.items() ^ new.coverage.functions.items()}
        turns = (each.differs(base.coverage, new.coverage) for each in self._diff.kept)
        return bool(moved - changed) or any(turns) or _NUMBER.sub("", base.output) != _NUMBER.sub("", new.output)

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
        step = trial.as_step(file.program, file.profile_arguments)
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
        new_files = sum(path not in before or not before[path].content.size for path in paths)
        effect = Effect(places, added, altered, removed, sum(node.content.size for node in after.values()), new_files)
        is_sound = (places or report.trial.driver == SHELL) and run.status is not None and not report.trial.failed_call
        return report._replace(effect=effect, home=self._save(report.trial, after, moment) if is_sound else None)


def _report(trial: Trial, run: TrialRun) -> TrialResult:
    trial, log = trial._replace(answers=run.answers), run.log
    output, functions = run.output[-_OUTPUT_KEPT:], run.coverage.functions
    return TrialResult(trial, run.status, output, functions, frozenset(log.read), log.calls, run.refused, run.seconds)


def _own_calls(base: TrialRun, new: TrialRun) -> tuple[set[tuple[str, str]], set[tuple[str, str]]]:
    """Those that only the base makes, or only it makes under a lock, and those of the new version."""
    old, now = _shape(base), _shape(new)
    lost = (each for each in base.log.under_locks - new.log.under_locks if each[:2] in new.log.calls)
    guarded = {(f"{each.op} under {each.lock}", each.path) for each in lost}
    return (old - now) | guarded, now - old


def _shape(run: TrialRun) -> set[tuple[str, str]]:
    """How it goes about its writes. Only where that differs can a kill or a race end differently."""
    calls = run.log.calls.items()
    return {(f"{count} commits" if op == "commit" else op, path) for (op, path), count in calls if op != "read"}
