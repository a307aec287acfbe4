"""Starts the target's verbs, and sees each to its end."""

import glob
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import partial
from tempfile import TemporaryFile

from harness.backends.base import execute
from harness.backends.events import Call, Process
from harness.engine.actor_pool import ActorPool
from harness.engine.command import Command
from harness.engine.fact_observer import FactObserver
from harness.engine.loop import Loop
from harness.engine.setting import CaseSettings
from harness.engine.stamp_files import StampFiles
from harness.engine.streams import LineHandler, Streams
from harness.engine.transcript import Transcript
from harness.facts.base import contradiction
from harness.history import Finished, History, Started, Trouble
from harness.scenario.steps import Run
from harness.state.inventory import Inventory
from harness.targets.patterns import fill_globs

_OUTPUT_SECONDS = 10
_DYING_SECONDS = 120
_STOP_SECONDS = 10
_PLAINLY = Run(run="")


def _lineage(process: Process | None) -> Iterator[Process]:
    while process:
        yield process
        process = process.parent


class Commands:
    def __init__(
        self,
        setting: CaseSettings,
        history: History,
        loop: Loop,
        streams: Streams,
        actors: ActorPool,
        observer: FactObserver,
        transcript: Transcript,
        inventory: Inventory,
    ) -> None:
        self.by_name: dict[str, Command] = {}
        self.last_finished: Command | None = None
        self._setting, self._history, self._loop, self._streams = setting, history, loop, streams
        self._actors, self._observer, self._transcript, self._inventory = actors, observer, transcript, inventory
        self._stamps = StampFiles(inventory, history, setting.target.file.leftovers)

    def running(self) -> list[Command]:
        return [command for command in self.by_name.values() if not command.finished]

    def _overlapping(self, command: Command) -> list[Command]:
        others = (other for other in self.by_name.values() if other is not command)
        return [other for other in others if not other.finished or other.finished.at > command.started_at]

    def start(
        self,
        verb_name: str,
        profile: str,
        values: Mapping[str, str],
        *,
        name: str | None,
        timeout: float | None = None,
        manner: Run = _PLAINLY,
    ) -> Command:
        """Starts a verb. `manner` gives the options, the input, the environment and the way to name the profile."""
        target = self._setting.target
        verb = target.file.verbs[verb_name]
        command = Command(
            name=self._unique(name or verb_name),
            verb_name=verb_name,
            verb=verb,
            profile=profile,
            values=self._observer.settle_values({**verb.defaults, **values}, profile),
            claims=target.file.claims_of(verb_name),
            timeout=timeout or target.file.timeout,
        )
        arguments = [*target.arguments(verb_name, profile, command.values, flag=manner.profile_flag), *manner.options]
        variables = {name: self._spelt_out(value) for name, value in manner.environment.items()}
        with self._actors.still():
            self._take_stock(command)
            self._observer.begin(command)
        self._loop.commands.add(command.name)
        self.by_name[command.name] = command
        line = shlex.join([target.file.program, *arguments])
        command.started_at = self._history.add(
            Started(command=command.name, verb=verb_name, profile=profile, line=line)
        ).at
        command.output, printed = self._streams.open_pipe(
            partial(self._transcript.printed, command, "terminal", profile)
        )
        with TemporaryFile(dir=self._setting.private) if manner.input else open(os.devnull, "rb") as typed:
            if manner.input:
                typed.write(manner.input.encode())
                typed.seek(0)
            words = [*target.command(self._setting.world, verb_name), *map(self._spelt_out, arguments)]
            body = partial(execute, words, {**self._setting.environment, **variables})
            stdio = (typed.fileno(), printed, printed)
            command.process = self._loop.launch(command.name, body, stdio)
        os.close(printed)
        self._actors.command_starts()
        return command

    def words(self, verb_name: str, profile: str, values: Mapping[str, str]) -> list[str]:
        """Returns the verb's command line, for a run that the case does not watch."""
        target = self._setting.target
        settled = self._observer.settle_values({**target.file.verbs[verb_name].defaults, **values}, profile)
        arguments = target.arguments(verb_name, profile, settled, flag=_PLAINLY.profile_flag)
        return [*target.command(self._setting.world, verb_name), *map(self._spelt_out, arguments)]

    def _spelt_out(self, word: str) -> str:
        return re.sub(r"^~(?=/)", lambda _: str(self._setting.world.user_home), word)

    def _take_stock(self, command: Command) -> None:
        """Audits the home before a command starts, so that its allowed changes cannot hide an earlier harm."""
        inventory, verb, world = self._inventory, command.verb, self._setting.world
        changes, additions = fill_globs(verb.changes, command.values), fill_globs(verb.adds, command.values)
        if verb.updates_checkout and world.checkout:
            changes += [glob.escape(world.name_of(world.checkout / name)) for name in world.incoming_files()]
        if self.last_finished and all(other.verb.serves for other in self.running()):
            if not inventory.is_disturbed:
                rows = bool(verb.restores) or any(f"{self._setting.target.file.database}:" in each for each in changes)
                for gone in list(inventory.audit(self._history, rows=rows)):
                    self._history.add(gone)
            inventory.settle(self._history, was_killed=self.last_finished.was_killed)
        for allowed, patterns in ((inventory.allowed.changes, changes), (inventory.allowed.additions, additions)):
            if verb.serves:
                allowed.add(patterns)
            else:
                allowed.add(temporary=patterns)

    def _unique(self, name: str) -> str:
        taken = self.by_name.keys() | self._actors.by_name.keys()
        return next(each for each in (name, *(f"{name} ({n})" for n in range(2, len(taken) + 3))) if each not in taken)

    def wait_until_serving(self, command: Command) -> bool:
        """Waits until the server is ready. Returns False if it ended first."""
        wanted = {(self._setting.world.homes[command.profile] / name).as_posix() for name in command.verb.serves}

        def is_serving() -> bool:
            processes = self._loop.tracer.living(command.name)
            held = {file.path for process in processes for file in process.open_files()}
            return wanted <= held and self._loop.tracer.at_rest(command.name)

        if not self._loop.wait(
            lambda: command.process.status is not None or (self._loop.is_idle and is_serving()), command.timeout
        ):
            self.finish(command, seconds=0)
        if command.process.status is not None:
            self.finish(command)
        return command.finished is None

    def kill(self, command: Command) -> None:
        command.was_killed = True
        self._kill_all(command)

    def _kill_all(self, command: Command) -> None:
        self._inventory.disturbed()
        tracer = self._loop.tracer

        def all_are_dead() -> bool:
            for process in (living := tracer.living(command.name)):
                tracer.signal(process, "kill")
            return not living

        # A process that is writing a large file can take a while to die.
        tracer.run_until(all_are_dead, _DYING_SECONDS)

    def stop(self, command: Command) -> None:
        self._loop.tracer.signal(command.process, "stop")
        self._loop.tracer.signal(command.process, "resume")
        self._loop.let_go(command.name)
        if not command.verb.serves:
            self.note_cut_short(command)
        self.finish(command)

    def note_cut_short(self, command: Command) -> None:
        command.was_killed = True
        self._inventory.disturbed()

    def finish(self, command: Command, *, seconds: float | None = None) -> None:
        """Waits for the command to end, then looks at what it left."""
        in_time = self._loop.wait(
            lambda: command.process.status is not None, command.timeout if seconds is None else seconds
        )
        if in_time and not command.finished:
            self._wait_for_children(command)
        if command.finished:
            return
        if not in_time:
            self._kill_all(command)

        def has_said_all() -> bool:
            # A child may still be passing output on, or be a daemon that will hold the pipe for good.
            self._streams.drain(command.output)
            return not command.output.is_open or self._loop.tracer.at_rest(command.name)

        self._loop.wait(has_said_all, _OUTPUT_SECONDS)
        command.output.lines.flush()
        succeeded = in_time and not command.was_killed and not command.process.status
        if succeeded and (command.reworded or command.paraphrase):
            with self._loop.frozen():
                self._transcript.accept_rewording(command)
        finished = Finished(
            command=command.name,
            status=command.process.status or 0,
            how="killed" if command.was_killed else "exited" if in_time else "timed-out",
        )
        command.finished = self._history.add(finished)
        with self._loop.frozen():
            if finished.how == "exited":
                self._transcript.recheck(command)
                # Beside another command, what has changed may be that one's doing.
                if all(other.verb.serves for other in self._overlapping(command)):
                    for happened in self._observer.happenings(command):
                        self._history.add(happened)
                    if command.verb.lists and not finished.status:
                        self._history.add(self._observer.listed(command, command.verb.lists))
            self._note_restore(command, finished)
            self._stamps.look_after(command)
        self._inventory.adopt_snapshots()
        if not command.verb.serves:
            self.last_finished = command
            self._actors.command_ended()

    def _wait_for_children(self, command: Command) -> None:
        """Waits for the command's remaining processes, except for any server that it has started."""
        loop, file = self._loop, self._setting.target.file
        homes = self._setting.world.homes.values()
        served = [
            {(home / name).as_posix() for name in verb.serves}
            for verb in file.verbs.values()
            if verb.serves
            for home in homes
        ]

        def stragglers() -> list[Process]:
            living = loop.tracer.living(command.name)
            held = {process: {each.path for each in process.open_files()} for process in living}
            servers = {process for process in living if any(files <= held[process] for files in served)}
            around = {each for server in servers for each in _lineage(server)}
            return [each for each in living if each not in around and servers.isdisjoint(_lineage(each))]

        seconds = command.timeout
        if not loop.wait(lambda: not loop.tracer.living(command.name) or (loop.is_idle and not stragglers()), seconds):
            text = f"a process of `{command.name}` outlived it by {seconds:g} s, and what it does later is not judged"
            self._history.add(Trouble(text=text))

    def _note_restore(self, command: Command, finished: Finished) -> None:
        """Updates the inventory after a restore.

        Unless the command said that it was done, the old contents may stay.
        """
        if command.requested:
            claims = self._setting.target.file.claims
            done = [each for each in command.claimed if claims[each.claim].confirms_restore]
            facts = ((claims[each.claim].fact, each) for each in done)
            is_a_lie = any(fact and contradiction(fact, each.values, each.evidence) for fact, each in facts)
            at = (command.reworded_at or done[0].at) if done else finished.at
            self._inventory.restored(command.requested, at=at, certainly=bool(done), is_a_lie=is_a_lie)

    def stop_servers(self) -> None:
        """Stops the serving commands, and the daemons that other commands left running."""
        for command in self.running():
            if command.verb.serves:
                self.stop(command)
        daemons = self._loop.target_processes()
        for process in daemons:
            self._loop.tracer.signal(process, "stop")
        self._loop.wait(lambda: all(process.status is not None for process in daemons), _STOP_SECONDS)

    def log_handler(self, call: Call) -> LineHandler | None:
        """Returns the handler for a write to a log file, or None. Its lines are about the profile that owns the log."""
        world, command = self._setting.world, self.by_name.get(call.process.owner)
        if (
            command
            and call.path.startswith(f"{world.root.as_posix()}/")
            and world.matches(call.path, self._setting.target.file.logs)
        ):
            profile = next(
                name for name, home in reversed(world.homes.items()) if call.path.startswith(f"{home.as_posix()}/")
            )
            return partial(self._transcript.printed, command, "log", profile)
        return None
