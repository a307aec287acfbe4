"""Runs the user's `--recover`, `--serve`, `--view` and `--check` on a state, and says which of them it fails."""

import time
from typing import NamedTuple

from harness.backends.events import Watcher
from harness.errors import CannotJudge, UsageError
from harness.state.problems import Problem, Rule
from harness.state.tree import Tree
from harness.state.view import VIEW, view_tree
from harness.state.wording import listed
from harness.sweep.session import Outcome
from harness.sweep.usage import FoldersLookedIn
from harness.sweep.workspace import Workspace

_LAST_WORDS_MAX = 2_000
_PATIENCE_SECONDS, _SLOWDOWN_MAX = 15, 10
_CANNOT_RUN = (126, 127)
_RULES: dict[str, Rule] = {"--recover": "recover", "--serve": "server", "--check": "check", "--view": "view"}
_NO_VIEW = view_tree(b"")


class Observation(NamedTuple):
    """A state, once it has been recovered and viewed."""

    tree: Tree
    view: Tree
    failures: dict[str, Outcome]
    """The user's scripts that did not succeed, by option."""
    is_recovered: bool = False


class ScriptRunner:
    def __init__(self, workspace: Workspace, clean_end: Tree) -> None:
        self._workspace, self._options = workspace, workspace.options
        self.notes: list[str] = []
        self.start_seconds, self._slowest_start = self._options.timeout, 0.0
        self.healthy = [
            self._observe_healthy(workspace.before, finished=False),
            self._observe_healthy(clean_end, finished=True),
        ]
        """The home before the command, and after a clean run."""
        self.ever_recovered = not all("--recover" in each.failures for each in self.healthy)
        self.check_rejects_clean_run = "--check" in self.healthy[1].failures
        self.views_nothing = not any(each.view[VIEW].content.size for each in self.healthy)

    def _observe_healthy(self, tree: Tree, *, finished: bool) -> Observation:
        original, name = self._options.home, "after a clean run" if finished else "before the command"
        seen = self.observe(tree, finished, folders := FoldersLookedIn(original, str(self._workspace.home)))
        if finished and folders.seen == {original} != {str(self._workspace.home)}:
            raise CannotJudge(
                f"{listed(list(self._options.scripts))} looked only in {original}, which a sweep never changes;"
                " reach the state through the working directory or $HERMES_HOME"
            )
        for option, outcome in seen.failures.items():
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
        return seen

    def observe(self, tree: Tree, finished: bool, *watchers: Watcher, after_a_run: bool = False) -> Observation:
        """Recovers the state, and runs the user's scripts on it. With `after_a_run`, it needs no recovery."""
        options, outcomes, records = self._options, dict[str, Outcome](), b""
        recovered = tree if after_a_run else self._workspace.recovered(tree)
        if options.scripts:
            self._workspace.materialize(recovered)
            with self._workspace.in_use(*watchers) as session:
                if options.recover and not after_a_run:
                    outcomes["--recover"] = session.script(options.recover, options.timeout, finished=finished)
                    recovered = self._workspace.read()
                if options.serve and options.ready:
                    started = time.monotonic()
                    if end := session.serve(options.serve, options.ready, self.start_seconds):
                        return Observation(recovered, _NO_VIEW, {"--serve": end})
                    # The timeout is fitted to healthy starts, since each state in which the server never starts costs
                    # that long.
                    self._slowest_start = max(self._slowest_start, time.monotonic() - started)
                    self.start_seconds = min(options.timeout, _PATIENCE_SECONDS + _SLOWDOWN_MAX * self._slowest_start)
                if options.view:
                    view = session.script(options.view, options.timeout, finished=finished, keep_records=True)
                    outcomes["--view"], records = view, view.records if view.status == 0 else b""
                if options.check:
                    outcomes["--check"] = session.script(options.check, options.timeout, finished=finished)
        failures = {option: outcome for option, outcome in outcomes.items() if outcome.status != 0}
        return Observation(recovered, view_tree(records) if records else _NO_VIEW, failures, recovered is not tree)

    def observe_final_state(self, tree: Tree) -> tuple[Tree, list[Problem]]:
        """Returns the view of a state that needs no recovery, and what the user's scripts find wrong with it."""
        seen = self.observe(tree, True, after_a_run=True)
        return seen.view, self.failures(seen, "--serve", "--view", "--check")

    def failures(self, seen: Observation, *options: str) -> list[Problem]:
        failed = (option for option in options or ("--serve", "--view") if option in seen.failures)
        return list(filter(None, (self._failure(option, seen.failures[option]) for option in failed)))

    def _failure(self, option: str, outcome: Outcome) -> Problem | None:
        first, last = (seen.failures.get(option) for seen in self.healthy)
        if option == "--check" and (outcome.status is None or outcome.status < 0):
            raise CannotJudge(f"--check {outcome.ending()}")
        if outcome.status is None and option != "--serve":
            return Problem("hang", "", f"{option} did not end", outcome.quoted_output())
        if option == "--recover" and (first or last):
            return None
        if option == "--view" and first and _last_words(first) == _last_words(outcome):
            return None  # There was nothing to view before the command either.
        words = "did not become ready" if outcome.status is None else outcome.ending()
        return Problem(_RULES[option], "", f"{option} {words}", outcome.quoted_output())


def _last_words(outcome: Outcome) -> tuple[int | None, str]:
    return outcome.status, outcome.output[-_LAST_WORDS_MAX:]
