"""A scenario's `sweep` step: each state that a fault could leave is put in the home, and gets both checks."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase

from harness.backends.events import Call, Decision, Watcher
from harness.checks.judge import judge
from harness.disks import reach_in_words
from harness.engine.command import Command
from harness.engine.stage import Stage
from harness.errors import CannotJudge
from harness.facts.base import FACTS
from harness.history import History, Rechecked, Started, Swept, Trouble, Wrote
from harness.scenario.steps import Steps, Sweep
from harness.sweep.disk import stage as disk
from harness.sweep.disk.failing import Point, PointFailer, PointLister, sample_points
from harness.sweep.disk.recorder import Recorder
from harness.sweep.disk.recording import Recording
from harness.sweep.disk.replay import tree_after_failed_syncs
from harness.sweep.disk.states import CrashState, CrashStates


def sweep(step: Sweep, stage: Stage, perform: Callable[[Stage, Steps], None]) -> None:
    if stage.loop.tracer.living():
        raise CannotJudge("a sweep rewrites the home, so nothing else may be running; stop or kill it first")
    stage.inventory.exemptions.add(step.changes)
    _Sweep(step, stage, perform).run()


@dataclass(frozen=True)
class _Said:
    """A mark in a recording, for a record of the history."""

    at: int
    text: str

    def __str__(self) -> str:
        return self.text


class _OnTheTarget(Watcher):
    """Keeps errors away from the harness's own client."""

    def __init__(self, watcher: Watcher, stage: Stage) -> None:
        self.ops, self._watcher, self._stage = watcher.ops, watcher, stage

    def before(self, call: Call) -> Decision:
        return self._watcher.before(call) if self._stage.loop.is_target(call.process) else None


class _Sweep:
    def __init__(self, step: Sweep, stage: Stage, perform: Callable[[Stage, Steps], None]) -> None:
        self._step, self._stage, self._perform = step, stage, perform
        self._folder = stage.setting.world.user_home
        self._disk = disk.Stage(self._folder)
        self._inventory = stage.inventory.fork()
        self._summary = Swept(states=[], violations=[])
        self._causes: dict[tuple[str, str], int] = {}
        self._earlier_writes = list(stage.history.of(Wrote))
        self._doubts: dict[str, None] = {}

    def _ignores(self, relative: str) -> bool:
        name = str(self._folder / relative).removeprefix(f"{self._stage.setting.world.root}/")
        return any(fnmatchcase(name, pattern) for pattern in self._step.ignore)

    def run(self) -> None:
        step, stage = self._step, self._stage
        if step.faults == "errno":
            first, lister = self._disk.read(), PointLister(self._folder, self._ignores)
            self._run_verb(stage, _OnTheTarget(lister, stage))
            last = self._disk.read()
            points = sample_points(lister.points, step.states, stage.setting.seed)
            for number, point in enumerate(points, 1):
                self._disk.show(first)
                self._judge_error(number, point)
            self._note_sample(len(points), len(lister.points))
        else:
            command, recording = self._record(stage)
            last = self._disk.read()
            states = CrashStates(recording, step.faults, disk=step.disk, limit=step.states, seed=stage.setting.seed)
            for state in states:
                self._disk.show(state.tree)
                self._judge_crash(state, command)
            self._note_sample(states.tried, states.candidates)
            if not recording.steps or len(self._summary.states) < 2:
                raise CannotJudge(f"`{step.sweep}` changed nothing, so there was no state to sweep")
        self._disk.show(last)
        if not self._summary.states:
            raise CannotJudge("no fault of the sweep fired")
        stage.history.add(self._summary)
        for doubt in list(self._doubts)[:5]:
            stage.history.add(Trouble(text=doubt))

    def _note_sample(self, tried: int, possible: int) -> None:
        if tried < possible:
            self._summary.sample = f"sampled {tried:,} of {possible:,} faults by seed"

    def _run_verb(self, stage: Stage, *watchers: Watcher) -> Command:
        stage.loop.tracer.watch(*watchers)
        try:
            command = stage.commands.start(self._step.sweep, self._step.profile, self._step.values, name=None)
            if not command.verb.serves:
                stage.commands.finish(command)
            elif stage.commands.wait_until_serving(command) and (client := stage.cast.start_client(command)):
                for _ in range(self._step.writes):
                    stage.cast.write(client)
                stage.cast.stop(client)
            stage.commands.stop_servers()
        finally:
            for watcher in watchers:
                stage.loop.tracer.unwatch(watcher)
        return command

    def _record(self, stage: Stage, *watchers: Watcher) -> tuple[Command, Recording]:
        recorder = Recorder(stage.loop.tracer, self._folder, self._ignores)
        stage.transcript.on_claim = lambda claimed: recorder.mark(_Said(claimed.at, f"prints “{claimed.line.strip()}”"))
        stage.cast.on_write = lambda write: recorder.mark(_Said(write.at, f"a write is {write.outcome}"))
        command = self._run_verb(stage, *watchers, recorder)
        stage.transcript.on_claim = stage.cast.on_write = None
        recording = recorder.finish()
        if recording.unaccounted:
            raise CannotJudge(f"the recording cannot account for all that happened: {recording.unaccounted[0]}")
        return command, recording

    @contextmanager
    def _branch(self, position: int, variant: str, explain: Callable[[], str]) -> Iterator[Stage]:
        """A stage of its own, from the baseline that the sweep began with. Leaving it recovers, audits and judges."""
        history = History.create(self._stage.setting.private / "branch.jsonl")
        history.length = self._stage.history.length  # Its records come after those that it takes over.
        with self._stage.branch(history, self._inventory.fork()) as branch:
            yield branch
            self._perform(branch, self._step.recover)
            branch.commands.stop_servers()
            branch.audit()
        judgement = judge(history, self._stage.setting.target.file)
        self._doubts |= dict.fromkeys(f"{explain()}: {reason}" for reason in judgement.reasons)
        index = -1
        for violation in reversed(judgement.violations):
            if (violation.kind, violation.cause) not in self._causes:
                self._causes[violation.kind, violation.cause] = len(self._summary.violations)
                details = (*violation.details, f"The state: {explain()}")
                self._summary.violations.append(asdict(replace(violation, at=None, details=details)))
            index = self._causes[violation.kind, violation.cause]
        self._summary.states.append([position, variant, index])

    def _judge_crash(self, state: CrashState, command: Command) -> None:
        reach = f"; {reach_in_words(state.file_systems)}" if state.lost else ""
        claims = self._stage.setting.target.file.claims
        passed = {mark.at for mark in state.marks if isinstance(mark, _Said)}
        with self._branch(state.position, state.variant, lambda: state.explanation + reach) as branch:
            said = [claimed for claimed in command.claimed if claimed.at in passed]
            branch.history.add(Started(command="interrupted", verb=command.verb_name, profile=command.profile, line=""))
            for claimed in said:
                # What had been announced by then must have survived the crash.
                again = branch.history.add(replace(claimed, command="interrupted"))
                fact = claims[claimed.claim].fact
                if fact and FACTS[fact].lasting and fact not in self._step.excused:
                    evidence = self._stage.witness.observe(fact, claimed.values, claimed.profile, command)
                    branch.history.add(Rechecked(claimed_at=again.at, evidence=evidence))
            for write in self._stage.history.of(Wrote):
                # A write that was still under way may go either way, and any from before the sweep must be there.
                is_over = write.at < command.started_at or write.at in passed
                branch.history.add(replace(write, outcome=write.outcome if is_over else "indeterminate"))
            if command.requested:
                is_done = any(claims[each.claim].confirms_restore for each in said)
                branch.inventory.restored(
                    branch.setting.world.homes[command.profile],
                    command.requested,
                    at=self._stage.history.length,
                    certainly=is_done,
                )

    def _judge_error(self, number: int, point: Point) -> None:
        failer = PointFailer(self._folder, point, self._ignores)
        with self._branch(number, errno.errorcode[point.error], lambda: f"after {failer.fired or point}") as branch:
            branch.witness.has_unseen_fault = True
            for write in self._earlier_writes:
                branch.history.add(replace(write))
            if point.op != "sync":
                self._run_verb(branch, _OnTheTarget(failer, branch))
            else:
                # A failed sync loses its data, so what the command then announced is looked at again without it.
                command, recording = self._record(branch, _OnTheTarget(failer, branch))
                self._disk.show(tree_after_failed_syncs(recording))
                branch.transcript.recheck(command, excused=self._step.excused)
        if not failer.fired:
            self._summary.states.pop()
            # Git and uv do not make quite the same calls in every run, but what they write is no data.
            if not self._stage.inventory.exemptions.covers(self._folder / point.path):
                self._doubts[f"{point} never happened on a rerun"] = None
