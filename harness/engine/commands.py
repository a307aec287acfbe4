"""Runs the target's verbs, and freezes the case at each line that claims something."""

import os
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal

from harness.backends.base import execute
from harness.backends.events import Call, Process
from harness.engine.aftermath import note_happenings, note_restore, read_requested
from harness.engine.streams import LineHandler, Pipe
from harness.errors import CannotJudge
from harness.facts.base import Window
from harness.facts.kinds import FACTS
from harness.history import Claimed, Finished, Printed, Rechecked, Started, Trouble
from harness.stores import snapshots
from harness.stores.snapshots import Backup
from harness.targets.model import Claim, Verb
from harness.targets.patterns import fill

if TYPE_CHECKING:
    from harness.engine.stage import Stage

_LINES_MAX = 5000
_CLAIMS_MAX = 300
_LINE_MAX = 2000
_OUTPUT_SECONDS = 10
_DYING_SECONDS = 120
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


@dataclass(kw_only=True, eq=False)
class Command:
    name: str
    verb_name: str
    verb: Verb
    profile: str
    values: dict[str, str]
    claims: dict[str, Claim]
    timeout: float
    windows: dict[str, Window] = field(default_factory=dict)
    requested: Backup | None = None
    claimed: list[Claimed] = field(default_factory=list)
    process: Process = field(init=False)
    output: Pipe = field(init=False)
    lines: int = 0
    was_killed: bool = False
    started_at: int = 0
    finished: Finished | None = None


class Commands:
    def __init__(self, stage: "Stage") -> None:
        self.by_name: dict[str, Command] = {}
        self.last_finished: Command | None = None
        self.on_claim: Callable[[Claimed], None] | None = None
        self._stage = stage

    def running(self) -> list[Command]:
        return [command for command in self.by_name.values() if not command.finished]

    def overlapping(self, command: Command) -> list[Command]:
        others = (other for other in self.by_name.values() if other is not command)
        return [other for other in others if not other.finished or other.finished.at > command.started_at]

    def start(
        self, verb_name: str, profile: str, values: Mapping[str, str], *, name: str | None, timeout: float | None = None
    ) -> Command:
        stage, target = self._stage, self._stage.target
        verb = target.file.verbs[verb_name]
        command = Command(
            name=self._unique(name or verb_name),
            verb_name=verb_name,
            verb=verb,
            profile=profile,
            values=stage.witness.settle_values({**verb.defaults, **values}, profile),
            claims=target.file.claims_of(verb_name),
            timeout=timeout or target.file.timeout,
        )
        arguments = target.arguments(verb_name, profile, command.values)
        spelt_out = [re.sub(r"^~(?=/)", lambda _: str(stage.world.user_home), word) for word in arguments]
        stage.exemptions.add(fill(verb.changes, command.values))
        with stage.writers_settled(), stage.frozen():
            command.windows = stage.witness.open_windows(command.name, command.claims.values())
            command.requested = read_requested(stage, command)
        self.by_name[command.name] = command
        line = shlex.join([target.file.program, *arguments])
        command.started_at = stage.history.add(
            Started(command=command.name, verb=verb_name, profile=profile, line=line)
        ).at
        command.output, printed = stage.streams.open_pipe(partial(self._printed, command, "terminal", profile))
        with open(os.devnull, "rb") as nothing:
            body = partial(execute, [*target.command(stage.world), *spelt_out], stage.environment)
            stdio = (nothing.fileno(), printed, printed)
            command.process = stage.launch(command.name, body, stdio)
        os.close(printed)
        stage.cast.command_starts()
        return command

    def _unique(self, name: str) -> str:
        taken = self.by_name.keys() | self._stage.cast.players.keys()
        return next(each for each in (name, *(f"{name} ({n})" for n in range(2, len(taken) + 3))) if each not in taken)

    def wait_until_serving(self, command: Command) -> bool:
        """False if it ended first."""
        stage = self._stage
        wanted = {str(stage.world.homes[command.profile] / name) for name in command.verb.serves}

        def is_serving() -> bool:
            processes = stage.tracer.living(command.name)
            held = {file.path for process in processes for file in process.open_files()}
            return wanted <= held and stage.tracer.at_rest(command.name)

        if not stage.wait(
            lambda: command.process.status is not None or (stage.is_idle and is_serving()), command.timeout
        ):
            self.finish(command, seconds=0)
        if command.process.status is not None:
            self.finish(command)
        return command.finished is None

    def kill(self, command: Command) -> None:
        command.was_killed = True
        self._kill_all(command)

    def _kill_all(self, command: Command) -> None:
        tracer = self._stage.tracer

        def all_are_dead() -> bool:
            for process in (living := tracer.living(command.name)):
                tracer.signal(process, "kill")
            return not living

        # A process that is writing a large file can take a while to die.
        tracer.run_until(all_are_dead, _DYING_SECONDS)

    def stop(self, command: Command) -> None:
        self._stage.tracer.signal(command.process, "stop")
        self._stage.tracer.signal(command.process, "resume")
        command.was_killed = not command.verb.serves
        self.finish(command)

    def finish(self, command: Command, *, seconds: float | None = None) -> None:
        """Waits for the command to end, then looks at what it left."""
        stage = self._stage
        in_time = stage.wait(
            lambda: command.process.status is not None, command.timeout if seconds is None else seconds
        )
        if command.finished:
            return
        if not in_time:
            self._kill_all(command)

        def has_said_all() -> bool:
            # A child may still be passing output on, or be a daemon that will hold the pipe for good.
            stage.streams.drain(command.output)
            return not command.output.is_open or stage.tracer.at_rest(command.name)

        stage.wait(has_said_all, _OUTPUT_SECONDS)
        command.output.lines.flush()
        finished = Finished(
            command=command.name,
            status=command.process.status or 0,
            how="killed" if command.was_killed else "exited" if in_time else "timed-out",
        )
        command.finished = stage.history.add(finished)
        with stage.frozen():
            if finished.how == "exited":
                self.recheck(command)
                note_happenings(stage, command)
            note_restore(stage, command)
        stage.baseline.adopt_snapshots()
        if not command.verb.serves:
            self.last_finished = command
            stage.cast.command_ended()

    def forget(self, command: Command) -> None:
        """Frees the copies of databases that its windows keep."""
        self._stage.monitor.close_windows(command.name)
        for home in self._stage.world.homes.values():
            for copy in (home / snapshots.FOLDER).glob(f"*/{self._stage.target.file.database}"):
                if copy not in self._stage.world.pristine_databases:
                    self._stage.images.forget(copy)
        command.windows, command.requested, command.claims = {}, None, {}

    def log_handler(self, owner: str, path: str) -> LineHandler:
        """A log's lines are about the profile whose log it is."""
        homes = self._stage.world.homes
        profile = next(name for name in reversed(homes) if path.startswith(f"{homes[name]}/"))
        return partial(self._printed, self.by_name[owner], "log", profile)

    def _printed(
        self, command: Command, stream: Literal["terminal", "log"], profile: str, raw: str, call: Call | None
    ) -> bool:
        command.lines += 1
        if command.lines > _LINES_MAX:
            if command.lines == _LINES_MAX + 1:
                self._stage.history.add(Trouble(text=f"`{command.name}` printed more than {_LINES_MAX:,} lines"))
            return False
        # The case's folder has another name in each run, and means nothing to a reader.
        line = _ESCAPE.sub("", raw[:_LINE_MAX]).rstrip().replace(str(self._stage.world.user_home), "~")
        if not line:
            return False
        printed = self._stage.history.add(Printed(command=command.name, stream=stream, text=line))
        for name, claim in command.claims.items():
            if (found := claim.match(line)) is not None:
                self._claim(command, printed, profile, name, {**command.values, **claim.values, **found})
        return stream == "terminal" and self._stage.triggers.printed(command.process, line, call)

    def _claim(self, command: Command, printed: Printed, profile: str, name: str, values: dict[str, str]) -> None:
        stage, fact = self._stage, command.claims[name].fact
        if len(command.claimed) >= _CLAIMS_MAX:
            command.claims = {}
            raise CannotJudge(f"`{command.name}` made more than {_CLAIMS_MAX} claims")
        claimed = Claimed(
            command=command.name,
            claim=name,
            line=printed.text,
            stream=printed.stream,
            profile=values.get("profile") or stage.target.file.profile_named_in(printed.text) or profile,
            values=values,
            evidence={},
        )
        if fact:
            claimed.evidence = stage.witness.observe(fact, values, claimed.profile, command)
        command.claimed.append(stage.history.add(claimed))
        if self.on_claim:
            self.on_claim(claimed)

    def recheck(self, command: Command, *, excused: Collection[str] = ()) -> None:
        for claimed in command.claimed:
            fact = self._stage.target.file.claims[claimed.claim].fact
            if fact and FACTS[fact].lasting and fact not in excused:
                evidence = self._stage.witness.observe(fact, claimed.values, claimed.profile, command)
                self._stage.history.add(Rechecked(claimed_at=claimed.at, evidence=evidence))
