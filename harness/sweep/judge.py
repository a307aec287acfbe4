"""Judges one state: recovers it if asked, then applies the user's check or the default judgement."""

import re
import time
from collections.abc import Callable

from harness.errors import CannotJudge, UsageError
from harness.sweep.database import Database, effective, files_of, read_database
from harness.sweep.disk.recording import Recording, Write
from harness.sweep.disk.tree import Tree
from harness.sweep.judgement import Judgement, Problem
from harness.sweep.options import Options
from harness.sweep.workspace import Outcome, Workspace

_SUPER_JOURNAL = re.compile(r"-mj[0-9A-F]{9}$")
_CLEAN_RUNS_MAX = 5
_DATABASES_KEPT = 8  # Neighbouring states often share a database.
_CANNOT_RUN = (126, 127)


class Judge:
    """Makes further clean runs only when a state looks wrong, since most commands never need one."""

    def __init__(
        self, options: Options, workspace: Workspace, recording: Recording, after: Tree, rerun: Callable[[], Tree]
    ) -> None:
        self._options, self._workspace, self._rerun = options, workspace, rerun
        self._ignore = options.ignoring()
        self._afters = [after]
        self._first_second = self._latest_second = int(time.time())
        self._databases: dict[tuple[object, ...], Database] = {}
        self._made_by_sqlite = frozenset(
            step.path for step in recording.steps if isinstance(step, Write) and step.call == "pwrite64"
        )
        self.judgement = self._learn()
        self.notes: list[str] = []
        self.ever_recovered = not options.recover
        self._recovery_must_succeed = self._try_out_scripts(after)

    def _try_out_scripts(self, after: Tree) -> bool:
        """A recovery that succeeds on both healthy states has failed if it does not on a crashed one."""
        recovered = []
        for name, tree in (("before the command", self._workspace.before), ("after a clean run", after)):
            if self._options.recover or self._options.check:
                self._workspace.show(tree)
            for option, script in (("--recover", self._options.recover), ("--check", self._options.check)):
                if script is None:
                    continue
                outcome = self._run(script, complete=tree is after)
                if outcome.status in _CANNOT_RUN and tree is after:
                    raise UsageError(f"{option} cannot be run: {' '.join(outcome.last_lines())}")
                if outcome.status is None:
                    raise CannotJudge(f"{option} did not end within {self._options.timeout:g} s on a healthy home")
                if outcome.status and outcome.refused:
                    raise CannotJudge(
                        f"{option} {outcome.ending()}; it runs confined, and was refused: {outcome.refused[0]}"
                    )
                if outcome.status:
                    self.notes.append(f"{option} {outcome.ending()} even on the home {name}")
                recovered += [outcome.status == 0] * (option == "--recover")
        self.ever_recovered |= any(recovered)
        return all(recovered)

    def _run(self, script: str, *, complete: bool) -> Outcome:
        variables = {"HERMES_HARNESS_FINISHED": str(int(complete))}
        return self._workspace.run(["/bin/sh", "-c", script], self._options.timeout, variables=variables)

    def problems(self, tree: Tree, *, complete: bool, rerun: bool = False) -> list[Problem]:
        """`complete` says that the command's work must be done; `rerun`, that the state is not the first run's."""
        recover, check = self._options.recover, self._options.check
        if recover or check:
            self._workspace.show(tree)
        found = []
        if recover:
            outcome = self._run(recover, complete=complete)
            self.ever_recovered |= outcome.status == 0
            if outcome.status is None:
                return [Problem("hang", "", "--recover did not end", _said(outcome))]
            if outcome.status and self._recovery_must_succeed:
                found = [Problem("recover", "", f"--recover {outcome.ending()}", _said(outcome))]
        if check:
            outcome = self._run(check, complete=complete)
            if outcome.status is None or outcome.status < 0:
                raise CannotJudge(f"--check {outcome.ending()}")
            return [Problem("check", "", f"--check {outcome.ending()}", _said(outcome))] if outcome.status else []
        return self.by_default(self._workspace.read() if recover else tree, complete, rerun or bool(recover)) or found

    def by_default(self, tree: Tree, complete: bool, rerun: bool) -> list[Problem]:
        second = int(time.time())
        while True:
            found = self.judgement.problems(tree, complete=complete)
            runs = len(self._afters)
            if self.judgement.suspects_the_clock and self._latest_second == self._first_second:
                # A timestamp in whole seconds shows as one only to a run in a later second.
                time.sleep(max(self._first_second + 1 - time.time(), 0))
            elif not found or not (
                runs == 1
                or (self.judgement.varies and runs < _CLEAN_RUNS_MAX)
                # If the clock has moved on, only a later clean run can show that a value moves with it.
                or (rerun and self._latest_second < second)
            ):
                return found
            self._latest_second = int(time.time())
            self._afters = [*self._afters[: _CLEAN_RUNS_MAX - 1], self._rerun()]
            self.judgement = self._learn()

    def _learn(self) -> Judgement:
        return Judgement(
            self._workspace.before,
            self._afters,
            ignore=self._ignore,
            read=self._read,
            made_by_sqlite=self._made_by_sqlite,
        )

    def _read(self, tree: Tree, path: str) -> Database:
        files = files_of(tree, path)
        # A journal of a commit to several databases names a further file, which SQLite looks for in the home.
        super_journals = tuple(filter(_SUPER_JOURNAL.search, tree)) if files[2] else ()
        key = effective(files), super_journals
        if (database := self._databases.pop(key, None)) is None:
            if files[2] and _SUPER_JOURNAL.search(files[2].read(max(files[2].size - 28, 0), 12).decode("latin-1")):
                self._workspace.show(tree)
            database = read_database(files, self._workspace.scratch)
        self._databases[key] = database
        if len(self._databases) > _DATABASES_KEPT:
            del self._databases[next(iter(self._databases))]
        return database


def _said(outcome: Outcome) -> tuple[str, ...]:
    return tuple(f"it said: {line}" for line in outcome.last_lines())
