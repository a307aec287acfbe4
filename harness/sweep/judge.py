"""Judges one state: recovers and views it if asked, then holds it to the rules and to what had been promised."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from harness.errors import CannotJudge, UsageError
from harness.state.databases import Databases
from harness.state.tree import Tree
from harness.state.view import view_contents
from harness.sweep.disk.recording import Recording
from harness.sweep.disk.replay import tree_at
from harness.sweep.problems import Problem, Rule
from harness.sweep.promises import EXIT, Promise
from harness.sweep.rules.base import Rules, Sight, ViewRules
from harness.sweep.rules.habits import Habits
from harness.sweep.rules.home import HomeRules
from harness.sweep.session import Outcome
from harness.sweep.workspace import Workspace

_CLEAN_RUNS_MAX = 5
_LOOKS_KEPT = 64
_PATIENCE_SECONDS, _SLOWDOWN_MAX = 15, 10
_CANNOT_RUN = (126, 127)
_RULES: dict[str, Rule] = {"--recover": "recover", "--serve": "server", "--check": "check", "--view": "view"}


class _Look(NamedTuple):
    sight: Sight
    failures: dict[str, Outcome]
    """The user's scripts that did not succeed, by option."""


class Knowledge(NamedTuple):
    """What one state can teach a judge that bears on others."""

    clean_runs: int
    ever_recovered: bool


class Judge:
    """Makes further clean runs only when a state looks wrong, since most commands never need one."""

    def __init__(
        self,
        workspace: Workspace,
        recording: Recording,
        habits: Habits,
    ) -> None:
        self._options, self._workspace, self._habits = workspace.options, workspace, habits
        self.has_rules = bool(self._options.view) or (workspace.by_default and not self._options.check)
        self._first_second = self._latest_second = int(time.time())
        self.databases = Databases(workspace.scratch, workspace.show, workspace.before)
        self.notes: list[str] = []
        self._start_seconds, self._slowest_start = self._options.timeout, 0.0
        self._looks: dict[object, _Look] = {}
        self._reruns: dict[object, list[Problem]] = {}
        self._healthy = [
            self._try_out(workspace.before, finished=False),
            self._try_out(tree_at(recording), finished=True),
        ]
        self._afters = [self._healthy[1].sight]
        self.ever_recovered = not all("--recover" in look.failures for look in self._healthy)
        self.views_nothing = not any(table.rows for look in self._healthy for table in look.sight.view.tables.values())
        self._learn()

    def _learn(self) -> None:
        before = self._healthy[0].sight
        self.files = HomeRules(before, self._afters, self._is_unjudged, self.databases, self._habits)
        self.rules: Rules = ViewRules(before, self._afters) if self._options.view else self.files

    def _is_unjudged(self, path: str) -> bool:
        return self._workspace.ignores(path) or self._workspace.is_unsteady(path)

    def _try_out(self, tree: Tree, *, finished: bool) -> _Look:
        look, name = self._look(tree, finished), "after a clean run" if finished else "before the command"
        for option, outcome in look.failures.items():
            said = " ".join(outcome.last_lines())
            if outcome.status in _CANNOT_RUN and finished:
                raise UsageError(f"{option} cannot be run: {said}")
            if outcome.status is None:
                raise CannotJudge(f"{option} did not end within {self._options.timeout:g} s on a healthy home")
            if outcome.refused:
                raise CannotJudge(
                    f"{option} {outcome.ending()}; it runs confined, and was refused: {outcome.refused[0]}"
                )
            if finished and option in ("--view", "--serve"):
                raise CannotJudge(f"{option} {outcome.ending()} even on the home {name}: {said}")
            self.notes.append(f"{option} {outcome.ending()} even on the home {name}")
        # Files are held against what the command itself began with and left, so that harm by a recovery shows.
        return look._replace(sight=look.sight._replace(tree=tree, another_run=False))

    def _look(self, tree: Tree, finished: bool, *, recover: bool = True) -> _Look:
        options, outcomes = self._options, dict[str, Outcome]()
        recovered = self._workspace.recovered(tree) if recover else tree
        sight, tree = Sight(recovered, view_contents(b""), recovered is not tree), recovered
        if not options.scripts:
            return _Look(sight, {})
        self._workspace.show(tree)
        with self._workspace.in_use() as session:
            if options.recover and recover:
                outcomes["--recover"] = session.script(options.recover, options.timeout, finished=finished)
                sight = sight._replace(tree=self._workspace.read(), another_run=True)
            if options.serve and options.ready:
                started = time.monotonic()
                if end := session.serve(options.serve, options.ready, self._start_seconds):
                    return _Look(sight, {"--serve": end})
                # Each state on which it never comes up costs this long.
                self._slowest_start = max(self._slowest_start, time.monotonic() - started)
                self._start_seconds = min(options.timeout, _PATIENCE_SECONDS + _SLOWDOWN_MAX * self._slowest_start)
            if options.view:
                outcomes["--view"] = view = session.script(
                    options.view, options.timeout, finished=finished, keep_records=True
                )
                sight = sight._replace(view=view_contents(view.records if view.status == 0 else b""))
            if options.check:
                outcomes["--check"] = session.script(options.check, options.timeout, finished=finished)
        return _Look(sight, {option: outcome for option, outcome in outcomes.items() if outcome.status != 0})

    def problems(
        self, tree: Tree, promises: Sequence[Promise] = (), *, another_run: bool = False, key: object = None
    ) -> list[Problem]:
        """`another_run` says that the state is not the recorded run's. States with one `key` are looked at once."""
        options, key = self._options, object() if key is None else key
        finished = any(not promise.texts for promise in promises)
        found: list[Problem] = []
        # Where running again is the recovery, only what was asked for or promised must hold before it.
        if not options.rerun or promises or options.atomic or options.recover:
            look = self._looks.pop((key, finished), None) or self._look(tree, finished)
            self._looks[key, finished] = look
            if len(self._looks) > _LOOKS_KEPT:
                del self._looks[next(iter(self._looks))]
            self.ever_recovered |= "--recover" not in look.failures
            tree = look.sight.tree
            found = self._held(look, promises, another_run, may_be_harmed=bool(options.rerun) and not finished)
        if options.rerun and not any(problem.certain for problem in found):
            if key not in self._reruns:
                self._reruns[key] = self._run_again(tree)
            found = found + self._reruns[key]
        return found

    def _run_again(self, tree: Tree) -> list[Problem]:
        self._workspace.show(tree)
        outcome = self._workspace.perform().outcome
        if outcome.status != 0:
            rule: Rule = "hang" if outcome.status is None else "rerun"
            return [Problem(rule, "", f"the command, run again, {outcome.ending()}", outcome.said())]
        found = self._held(self._look(self._workspace.read(), True, recover=False), [EXIT], True)
        return [
            each._replace(rule="rerun", message=f"once run again, {each.message}") if each.certain else each
            for each in found
        ]

    def _held(
        self, look: _Look, promises: Sequence[Promise], another_run: bool, may_be_harmed: bool = False
    ) -> list[Problem]:
        failed = {
            option: problem for option, outcome in look.failures.items() if (problem := self._failure(option, outcome))
        }
        if may_be_harmed:
            failed.pop("--check", None)
        for option in ("--serve", "--view"):
            if option in failed:
                return [failed[option]]
        sight, second = look.sight._replace(another_run=another_run or look.sight.another_run), int(time.time())
        while (found := self._by_rules(sight, promises, may_be_harmed)) or self.rules.suspects_the_clock:
            if not self._needs_another_clean_run(bool(found), second if sight.another_run or self._options.view else 0):
                break
            self._run_cleanly()
        found += filter(None, [failed.get("--check")])
        return found if any(each.certain for each in found) else found + list(filter(None, [failed.get("--recover")]))

    def _run_cleanly(self) -> None:
        self._latest_second = int(time.time())
        self._workspace.show(self._workspace.before)
        self._workspace.require_clean(self._workspace.perform().outcome)
        another = self._look(tree := self._workspace.read(), True).sight._replace(tree=tree, another_run=False)
        self._afters = [*self._afters[: _CLEAN_RUNS_MAX - 1], another]
        self._learn()

    @property
    def knowledge(self) -> Knowledge:
        return Knowledge(len(self._afters), self.ever_recovered)

    def catch_up(self, other: Knowledge) -> None:
        """Learns what a fork of this judge has."""
        self.ever_recovered |= other.ever_recovered
        while len(self._afters) < other.clean_runs:
            self._run_cleanly()

    def _failure(self, option: str, outcome: Outcome) -> Problem | None:
        first, last = (look.failures.get(option) for look in self._healthy)
        if option == "--check" and (outcome.status is None or outcome.status < 0):
            raise CannotJudge(f"--check {outcome.ending()}")
        if outcome.status is None and option != "--serve":
            return Problem("hang", "", f"{option} did not end", outcome.said())
        if option == "--recover" and (first or last):
            return None
        if option == "--view" and first and first[:2] == outcome[:2]:
            return None  # There was nothing to view before the command either.
        words = "did not become ready" if outcome.status is None else outcome.ending()
        return Problem(_RULES[option], "", f"{option} {words}", outcome.said())

    def _by_rules(self, sight: Sight, promises: Sequence[Promise], may_be_harmed: bool) -> list[Problem]:
        rules = self.rules
        found = rules.harm(sight) if self.has_rules and not may_be_harmed else []
        whole = [promise for promise in promises if not promise.texts]
        # A scenario's own checks answer for an exit status, but not for a promise or a rerun.
        is_asked = not self._options.check and (self._options.rerun or whole != [EXIT])
        if whole and (self.has_rules or is_asked):
            harmed = {problem.path for problem in found if problem.certain}
            found += [_broken(each, whole[0]) for each in rules.undone(sight) if each.path not in harmed]
        if not any(problem.certain for problem in found):
            found += rules.half_done(sight) if self._options.atomic else []
            found += rules.broken(sight, promises)
        return list(dict.fromkeys(found))

    def _needs_another_clean_run(self, looks_wrong: bool, second: int) -> bool:
        if self.rules.suspects_the_clock and self._latest_second == self._first_second:
            # A timestamp in whole seconds shows as one only to a run in a later second.
            time.sleep(max(self._first_second + 1 - time.time(), 0))
            return True
        runs = len(self._afters)
        # If the clock has moved on, only a later clean run can show that a value moves with it.
        return looks_wrong and (
            runs == 1 or (self.rules.varies and runs < _CLEAN_RUNS_MAX) or self._latest_second < second
        )


def _broken(problem: Problem, promise: Promise) -> Problem:
    if promise == EXIT or not problem.certain:
        return problem
    return problem._replace(
        rule="promise", message=f"{problem.message}, though the command had printed “{promise.line}”,"
    )
