"""A scenario's `sweep` step: the one sweep, run on the case's world, with the scenario's checks on each state."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from harness.backends.events import Process
from harness.checks.judge import judge
from harness.disks import describe_file_systems
from harness.engine.command import Command
from harness.engine.equivalent_states import EquivalentStates
from harness.engine.stage import Stage
from harness.errors import CannotJudge
from harness.facts.base import FACTS
from harness.history import Claimed, Fired, History, Note, Printed, Rechecked, Started, Swept, Trouble, Wrote
from harness.scenario.steps import Steps, Sweep
from harness.state.allowed import Patterns
from harness.state.problems import OF_THE_NEXT_RUN, Problem
from harness.state.tree import Tree, changed_paths
from harness.sweep.disk.recorder import Recorder
from harness.sweep.disk.recording import Recording, nodes_of
from harness.sweep.disk.states import CrashState
from harness.sweep.faults.base import FaultedState, OwnVerdict
from harness.sweep.options import Options
from harness.sweep.recorded import RecordedRun
from harness.sweep.session import SERVER, Outcome, Session
from harness.sweep.workspace import Workspace
from harness.sweep_options import CRASHES
from harness.targets.patterns import fill_globs

_DOUBTS_SHOWN = 5


def sweep(step: Sweep, stage: Stage, perform: Callable[[Stage, Steps], None]) -> None:
    if stage.loop.tracer.living():
        raise CannotJudge("a sweep rewrites the home, so nothing else may be running; stop or kill it first")
    stage.inventory.settle(stage.history)
    stage.inventory.allowed.changes.add(step.changes)
    with ExitStack() as branches:
        world = _SweptWorld(step, stage, perform, branches)
        recorded = RecordedRun(world)
        if step.faults in CRASHES and not recorded.changes_anything:
            raise CannotJudge(f"`{step.sweep}` changed nothing, so there was no state to sweep")
        if step.faults in CRASHES and not world.has_a_stake(recorded.recording):
            world.doubts[f"`{step.sweep}` changed only volatile files, so no crash could have lost anything"] = None
        tally = recorded.sweep(step.faults, world.check)
    world.materialize(world.last)
    violations = [asdict(replace(violation, at=None)) for violation in tally.violations]
    stage.history.add(Swept(states=tally.map, violations=violations, sample=tally.sample))
    if world.shared_passes:
        stage.history.add(Note(text=f"{world.shared_passes:,} of {len(tally.map):,} states were like one that passed"))
    for doubt in [*tally.reasons, *world.doubts][:_DOUBTS_SHOWN]:
        stage.history.add(Trouble(text=doubt))


@dataclass(frozen=True)
class _Said:
    """A mark in a recording that refers to a record of the history."""

    at: int
    text: str

    def __str__(self) -> str:
        return self.text


class _Checked(NamedTuple):
    verdict: OwnVerdict
    recovered: Tree | None
    """What the `recover` steps have made of the state, if there are any."""


class _SweptWorld(Workspace):
    """A scenario's world as a sweep's workspace.

    The first run is part of the case, and each later one gets a branch.
    """

    def __init__(self, step: Sweep, stage: Stage, perform: Callable[[Stage, Steps], None], branches: ExitStack) -> None:
        setting = stage.setting
        options = Options(
            str(setting.world.user_home),
            (step.sweep,),
            (step.faults,),
            seed=setting.seed,
            limit=step.states,
            timeout=setting.target.file.timeout,
            **step.shared_options(),
        )
        super().__init__(options, setting.world.user_home, setting.private, setting.environment)
        self._step, self._main, self._perform, self._branches = step, stage, perform, branches
        self._world, self._stage = setting.world, stage
        self._inventory = stage.inventory.fork(stage.inventory.allowed)
        self._earlier_writes = list(stage.history.of(Wrote))
        self._commands: list[Command] = []
        """The first run of the verb, and the latest."""
        self.ignores = self._ignores
        self.doubts: dict[str, None] = {}
        self.before = self.last = self.read()
        self._old_paths = {*(self.home / path for path in self.before), *setting.databases.values()}
        self._likeness: EquivalentStates | None = None
        self._passed: dict[Hashable, _Checked] = {}
        self._latest: tuple[Tree, Tree] | None = None
        """The state that was checked last, before and after its recovery."""
        self.shared_passes = 0

    def _matches(self, path: str, patterns: Iterable[str]) -> bool:
        name = str(self.home / path).removeprefix(f"{self._world.root}/")
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    def _ignores(self, path: str) -> bool:
        return self._matches(path, self._step.ignore)

    def has_a_stake(self, recording: Recording) -> bool:
        if self.options.runs_in_states or self.options.ack or self.options.atomic:
            return True
        paths = {getattr(step, end, "") for step in recording.steps if nodes_of(step) for end in ("path", "source")}
        return not all(self._inventory.allowed.volatile.covers(self.home / path) for path in paths if path)

    def is_never_failed(self, path: str) -> bool:
        return self._ignores(path)

    def has_varying_calls(self, path: str) -> bool:
        # Git and uv do not make quite the same calls in every run, but what they write is no data.
        allowed = self._main.inventory.allowed
        return allowed.changes.covers(self.home / path) or allowed.routine.covers(self.home / path)

    def is_unjudged(self, path: str) -> bool:
        """Only ignored and routine paths are left out.

        A file that `changes` allows to change must still not be torn.
        """
        return self._ignores(path) or self._main.inventory.allowed.routine.covers(self.home / path)

    def is_draft(self, path: str) -> bool:
        return bool(path and self._likeness and self._likeness.is_draft(path))

    def is_under_test(self, process: Process) -> bool:
        """Faults go to the server or the target, and never to the harness's own client."""
        return process.owner == SERVER if self.options.serve else self._stage.loop.is_target(process)

    def is_output(self, path: str) -> bool:
        return any(command.output.name == path for command in self._stage.commands.running())

    def require_clean(self, outcome: Outcome) -> None:
        """Only a server that fails to start stops the sweep. A verb may rightly fail, and the checks judge that."""
        if outcome.from_server:
            super().require_clean(outcome)

    def _branch(self) -> Stage:
        """Returns a new stage, with the inventory that the sweep began with. It lasts until the next one is made."""
        self._branches.close()
        self._inventory.images.forget_all_but(self._old_paths)  # A dated copy has a new name in each rerun.
        history = History.create(self._main.setting.private / "branch.jsonl")
        history.length = self._main.history.length  # Its records come after those that it takes over.
        # What the clean run was allowed stays allowed, since a fault may come between a change and its announcement.
        inventory = self._inventory.fork(self._main.inventory.allowed)
        self._stage = self._branches.enter_context(self._main.branch(history, inventory))
        return self._stage

    @contextmanager
    def session(self, *, for_the_command: bool = False) -> Iterator[Session]:
        tracer, is_first = self._main.loop.tracer, not self._commands
        if not for_the_command:
            self._branches.close()
            self._branches.enter_context(tracer.watchers_aside())
            tracer.watch(self._stage.fence)
        elif not is_first:
            self._branch().observer.has_unseen_fault = True
            for write in self._earlier_writes:
                self._stage.history.add(replace(write))
        home = self._world.homes[self._step.profile]
        with Session(tracer, self._stage.fence, home, self._world.folder, self.environment) as session:
            yield session
        if is_first:
            self.last = self.read()
            if alike := self._step.alike:
                self._likeness = EquivalentStates(
                    [self.before, self.last], lambda path: self._matches(path, alike.drafts)
                )

    def run_command(self, session: Session, seconds: float, mark: Callable[[object], None]) -> Outcome:
        stage, step, pump = self._stage, self._step, self._stage.loop.pump
        stage.transcript.on_claim = lambda claimed: mark(_Said(claimed.at, f"prints “{claimed.line.strip()}”"))
        stage.actors.on_write = lambda write: mark(_Said(write.at, f"a write is {write.outcome}"))
        command = stage.commands.start(step.sweep, step.profile, step.values, name=None)
        self._commands[bool(self._commands) :] = [command]
        stage.loop.pump = lambda: session.let_catch_up(command.name) or pump()
        if not command.verb.serves:
            stage.commands.finish(command)
        elif stage.commands.wait_until_serving(command) and (client := stage.actors.start_client(command)):
            for _ in range(step.writes):
                stage.actors.write(client)
            stage.actors.stop(client)
        stage.commands.stop_servers()
        stage.transcript.on_claim = stage.actors.on_write = None
        stage.loop.pump = pump
        lines = [line.text for line in stage.history.of(Printed) if line.command == command.name]
        return Outcome(command.process.status, "\n".join(lines))

    def command_words(self) -> Sequence[str]:
        return self.words_of(self._step.sweep)

    def words_of(self, beside: str) -> Sequence[str]:
        """Returns the command line for `beside`.

        A verb gets the step's values, and anything else is a shell command.
        """
        if beside not in self._main.setting.target.file.verbs:
            return super().words_of(beside)
        words = self._main.commands.words(beside, self._step.profile, self._step.values)
        return "/bin/sh", "-c", 'cd "$HOME" && exec "$@"', "sh", *words

    def note_a_signal(self) -> None:
        if not self.options.serve:
            self._stage.commands.note_cut_short(self._commands[-1])

    @property
    def recovers(self) -> bool:
        return bool(self._step.recover)

    def record_recovery(self, seconds_to_start: float) -> Recording:
        if not self._step.recover:
            return super().record_recovery(seconds_to_start)
        branch = self._branch()
        branch.loop.tracer.watch(recorder := Recorder(branch.loop.tracer, self.home, self._ignores))
        branch.loop.recorders.append(recorder)
        self._recover(branch)
        branch.loop.tracer.unwatch(branch.loop.recorders.pop())
        return recorder.finish()

    def recovered(self, tree: Tree) -> Tree:
        if not self._step.recover:
            return tree
        if self._latest and self._latest[0] is tree:
            return self._latest[1]
        self.materialize(tree)
        self._recover(self._branch())
        return self.read()

    def _recover(self, branch: Stage) -> None:
        self._perform(branch, self._step.recover)
        branch.end()

    def check(self, state: FaultedState) -> OwnVerdict:
        """Runs the scenario's own checks. They are skipped after `damage`, since they would blame the verb for it."""
        if state.began_damaged:
            return OwnVerdict()
        own, recovered = self._after_crash(state.crash) if state.crash else self._after_error(state)
        self._latest = None if recovered is None else (state.tree, recovered)
        return own._replace(excuses=lambda each: own.excuses(each) or self._is_left_to_the_checks(state.tree, each))

    def _is_left_to_the_checks(self, tree: Tree, problem: Problem) -> bool:
        """Whether only the `recover` steps removed the file.

        The scenario's checks judge that, and know what they may remove.
        """
        before, own = self.before, (f"{problem.path}/", f"{problem.path}-")
        changed = (
            path for path in changed_paths(before, tree) if path in before and not before[path].same(tree.get(path))
        )
        is_whole = problem.path in before and not any(f"{path}/".startswith(own) for path in changed)
        return self.recovers and is_whole and problem.rule not in OF_THE_NEXT_RUN

    def _after_crash(self, state: CrashState) -> _Checked:
        key = self._likeness and self._likeness.key(state)
        if key in self._passed:
            self.shared_passes += 1
            return self._passed[key]
        found = self._check(state)
        # A failure is never shared, so that each is reported with its own state.
        if key and not found.verdict.violations:
            self._passed[key] = found
        return found

    def _check(self, state: CrashState) -> _Checked:
        self.materialize(state.tree)
        main, branch, command = self._main, self._branch(), self._commands[0]
        claims = main.setting.target.file.claims
        passed = {mark.at for mark in state.marks if isinstance(mark, _Said)}
        said = [claimed for claimed in command.claimed if claimed.at in passed]
        branch.history.add(Started(command="interrupted", verb=command.verb_name, profile=command.profile, line=""))
        for claimed in said:
            # What had been announced by then must have survived the crash.
            again = branch.history.add(replace(claimed, command="interrupted"))
            fact = claims[claimed.claim].fact
            if fact and FACTS[fact].lasting and fact not in self._step.excused:
                evidence = main.observer.observe(fact, claimed.values, claimed.profile, command)
                branch.history.add(Rechecked(claimed_at=again.at, evidence=evidence))
        for write in main.history.of(Wrote):
            # A write that was still under way may go either way, and any from before the sweep must be there.
            is_over = write.at < command.started_at or write.at in passed
            branch.history.add(replace(write, outcome=write.outcome if is_over else "indeterminate"))
        if command.requested:
            is_done = any(claims[each.claim].confirms_restore for each in said)
            branch.inventory.restored(command.requested, at=main.history.length, certainly=is_done)
        reach = f"; {describe_file_systems(state.file_systems)}" if state.lost else ""
        return self._verdict(branch, state.explanation + reach)

    def _after_error(self, state: FaultedState) -> _Checked:
        if state.lost_a_sync:
            # A failed sync loses its data, so what the command then announced is looked at again without it.
            self.materialize(state.tree)
            if self._commands[-1] in self._stage.commands.by_name.values():
                self._stage.transcript.recheck(self._commands[-1], excused=self._step.excused)
        return self._verdict(self._stage, state.how)

    def _verdict(self, branch: Stage, state: str) -> _Checked:
        # Whether a writer can write at all is judged in the clean run.
        for actor in {write.actor for write in branch.history.of(Wrote)}:
            branch.history.add(Fired(name="sweep", text=f"{actor}: {state}"))
        self._recover(branch)
        recovered = self.read() if self.recovers else None
        branch.audit()
        judgement = judge(branch.history, branch.setting.target.file)
        self.doubts |= dict.fromkeys(f"{state}: {reason}" for reason in judgement.reasons)
        found = [replace(each, details=(*each.details, f"The state: {state}")) for each in judgement.violations]
        # Only a line that the clean run does not print excuses a removal. The usual work must still be done whole.
        claims, usual = branch.setting.target.file.claims, {each.claim for each in self._commands[0].claimed}
        said = [each for each in branch.history.of(Claimed) if each.claim not in usual]
        globs = [glob for each in said for glob in fill_globs(claims[each.claim].changes, each.values)]
        announced = Patterns(self._world, globs)
        covers = announced.covers, announced.covers_folder
        verdict = OwnVerdict(found, lambda problem: any(each(self.home / problem.path) for each in covers))
        return _Checked(verdict, recovered)
