"""The folder in which a sweep runs its command and writes its states.

Every run uses the same path, so that files which mention the path are equal between runs.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from harness.backends import FORKS
from harness.backends.base import ForkServer, Supervisor, Timekeeper
from harness.backends.events import Process, Watcher
from harness.errors import CannotJudge
from harness.state.sidecars import SIDECARS
from harness.state.tree import Tree
from harness.state.wording import listed
from harness.sweep.disk.folder import StateFolder
from harness.sweep.disk.recorder import Recorder
from harness.sweep.disk.recording import Recording
from harness.sweep.explain.sources import Sources
from harness.sweep.functions import Function
from harness.sweep.options import Options
from harness.sweep.promises import EXIT, Listener, Promise, promise_in
from harness.sweep.session import SERVER, Outcome, Session, script_words

Generation = Literal["rerun", "next run"]
Clock = Callable[[Supervisor], Timekeeper | None]


class CommandRun(NamedTuple):
    """One run of the command, with its server if it has one."""

    outcome: Outcome
    promises: list[Promise]
    server_end: tuple[int | None, ...]
    recording: Recording | None
    was_forked: bool = False


class Workspace(ABC):
    """The base of a copied home, which the `sweep` command uses, and of a scenario's world, which its step uses."""

    before: Tree
    can_record_anew = False
    """Whether a later run can take the place of the first recorded one."""
    copying_seconds = 0.0
    """How long the first copy of the home took. Each worker must make one too."""
    tracer: Supervisor
    """The tracer of the run that is under way."""

    def __init__(self, options: Options, home: Path, scratch: Path, environment: Mapping[str, str]) -> None:
        self.options, self.home, self.scratch = options, home, scratch
        self.ignores = options.ignoring()
        # This makes Python print each promise at once, as it would on a terminal.
        self.environment = {**environment, **({"PYTHONUNBUFFERED": "1"} if options.ack else {})}
        self.variables = self.environment | options.variables(home)
        """The variables that the processes get: the environment, overridden by `--env`."""
        self.sources = Sources()
        """This watches the first run for source files of the program's own."""
        self._folder = StateFolder(home)
        self._fork_servers: dict[str, ForkServer] = {}

    @abstractmethod
    def session(self, *, for_the_command: bool = False) -> AbstractContextManager[Session]: ...

    @contextmanager
    def in_use(self, *watchers: Watcher, for_the_command: bool = False) -> Iterator[Session]:
        """Opens a session on the state that is in the folder now."""
        with self.session(for_the_command=for_the_command) as session:
            session.watch(self._folder.watcher, *watchers)
            yield session

    @abstractmethod
    def run_command(self, session: Session, seconds: float, mark: Callable[[object], None]) -> Outcome:
        """Runs the command once. `mark` notes an event in the recording."""

    def require_clean(self, outcome: Outcome) -> None:
        """Raises CannotJudge unless a run with no fault has gone well."""
        if outcome.status != 0:
            timeout = f"did not end within {self.options.timeout:g} s (--timeout)"
            what = "the server was never ready: it" if outcome.from_server else "the command"
            lines = [f"with no fault at all, {what} {timeout if outcome.status is None else outcome.ending()}"]
            lines += outcome.quoted_output()
            if outcome.refused:
                lines.append(f"refused: {listed(outcome.refused)}")
            raise CannotJudge("\n".join(lines))

    def is_under_test(self, process: Process) -> bool:
        """Whether faults are injected into this process. With a server, they go to the server and not to its client."""
        return process.owner == SERVER or not self.options.serve

    def is_never_failed(self, path: str) -> bool:
        """Whether calls on this path are exempt from faults."""
        return False

    def has_varying_calls(self, path: str) -> bool:
        """Whether calls on this path may rightly differ from run to run."""
        return False

    def is_unjudged(self, path: str) -> bool:
        return self.ignores(path)

    def is_draft(self, path: str) -> bool:
        """Whether the user has declared that nothing reads it after a crash."""
        return False

    def is_output(self, path: str) -> bool:
        """Whether the command prints there, other than through the session."""
        return False

    def saved_elsewhere(self) -> list[str]:
        """Returns the files that the last run left in its separate HOME, where nothing is judged."""
        return []

    def kill_all(self) -> None:
        for process in self.tracer.living():
            self.tracer.signal(process, "kill")

    def note_a_signal(self) -> None:
        """Notes that the run under way has been sent a signal to end."""
        return

    @property
    def recovers(self) -> bool:
        return bool(self.options.recover)

    def record_recovery(self, seconds_to_start: float) -> Recording:
        """Records the recovery of the state in the folder. If there is a server, its start is part of that."""
        options = self.options
        with self.in_use() as session:
            session.watch(recorder := Recorder(session.tracer, self._folder))
            if options.recover:
                session.script(options.recover, options.timeout)
            if options.serve and options.ready:
                session.serve(options.serve, options.ready, seconds_to_start)
                session.stop_server(options.timeout)
            return recorder.finish()

    def recovered(self, tree: Tree) -> Tree:
        """Returns the state after a recovery that is not a shell command, such as a scenario's steps."""
        return tree

    def materialize(self, tree: Tree) -> None:
        self._folder.materialize(tree)

    def read(self) -> Tree:
        return self._folder.read() if os.path.lexists(self.home) else {}

    @property
    def notes(self) -> list[str]:
        """Why reruns could not be forked, if they could not."""
        return [server.note for server in self._fork_servers.values() if server.note][:1]

    def hold(self, owner: str, command: Sequence[str], clock: Clock) -> ForkServer:
        """Starts the command as a fork server, on the state that is in the folder now."""
        return ForkServer()

    def release_command(self) -> None:
        """Closes the fork servers, so that the next forked run starts a new one on the folder's state then."""
        while self._fork_servers:
            self._fork_servers.popitem()[1].close()

    def fork_server(
        self, name: str, owner: str, command: Sequence[str], clock: Clock = lambda tracer: None
    ) -> ForkServer:
        """Returns the fork server of that name, and starts it if need be. Call it before a session begins."""
        if self.options.serve or isinstance(command[0], Function) or os.environ.get(FORKS) == "off":
            return ForkServer()
        if name not in self._fork_servers or not self._fork_servers[name].is_ours:
            self._fork_servers[name] = self.hold(owner, command, clock)
        return self._fork_servers[name]

    def run_once(
        self,
        *watchers: Watcher,
        seconds: float | None = None,
        record: bool = False,
        fork: Generation | None = None,
        sees_stores: bool = False,
        on_recorder: Callable[[Recorder], None] | None = None,
    ) -> CommandRun:
        """Runs the command on the state that is in the folder now.

        Forks of one generation share their process ids, their seeds and their starting time. So a reference run, which
        must show what varies, is never forked, and a next run is of another generation than the run before it.
        """
        options, promises = self.options, list[Promise]()
        seconds = seconds or options.timeout
        fork_server = self.fork_server(fork, "command", options.command) if fork else None
        with self.in_use(for_the_command=True) as session:
            self.tracer = session.tracer
            recorder = self.recorder(session) if record else None
            if recorder and on_recorder:
                on_recorder(recorder)
            mark = recorder.mark if recorder else lambda label: None

            def hear(line: str) -> None:
                if promise := promise_in(line, options.ack):
                    promises.append(promise)
                    mark(promise)

            listener = Listener(lambda path: session.is_output(path) or self.is_output(path), hear)
            if recorder and sees_stores:
                watchers += tuple(recorder.guard_stores())
            if recorder:
                watchers += (recorder,)
            if options.ack:
                watchers += (listener,)
            if options.ack and options.serve and record:
                watchers += (session.client_first,)
            session.watch(*watchers)
            if fork_server:
                session.fork_from("command", fork_server, watchers)
            outcome = session.serve(options.serve, options.ready, seconds) if options.serve and options.ready else None
            outcome = outcome or self.run_command(session, seconds, mark)
            listener.flush()
            if options.durable and outcome.status == 0:
                mark(EXIT)
            server_end = session.stop_server(seconds)
            return CommandRun(
                outcome, promises, server_end, recorder.finish() if recorder else None, session.has_forked
            )

    def recorder(self, session: Session) -> Recorder:
        return Recorder(session.tracer, self._folder, self._unrecorded)

    def command_words(self) -> Sequence[str]:
        return self.options.command

    def words_of(self, beside: str) -> Sequence[str]:
        return script_words(beside)

    def _unrecorded(self, path: str) -> bool:
        """Whether the path is ignored. A journal never is, since its database cannot be read without it."""
        return self.ignores(path) and not path.endswith(SIDECARS)
