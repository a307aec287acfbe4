"""Runs confined processes in a home: the command, its server, and the user's scripts."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.backends.base import Fence, ForkServer, Launch, Supervisor, Timekeeper
from harness.backends.events import Call, Decision, Hold, Process, Watcher, ops
from harness.errors import CannotJudge
from harness.sweep.explain.output import telling_lines
from harness.sweep.functions import Caller, Function

BACKGROUND_SECONDS = 10.0
SERVER = "server"
_RECORDS_MAX = 256 << 20
_LINES_SHOWN = 5
_HEAD_START_SECONDS = 0.5
_READY_PAUSE_SECONDS = 0.02


class Outcome(NamedTuple):
    status: int | None
    """It is None if the process ran out of time."""
    output: str
    left_running: bool = False
    refused: Sequence[str] = ()
    records: bytes = b""
    """Its standard output, if that was kept apart from standard error."""
    from_server: bool = False
    raised: Sequence[str] | None = None
    """It is None for a program. For a function that raised, it has the error's type and then the lines to show."""

    def last_lines(self, count: int = _LINES_SHOWN) -> list[str]:
        return telling_lines(self.output, count)

    def quoted_output(self, count: int | None = None) -> tuple[str, ...]:
        """Returns the last lines of output for a finding.

        With a count, a function's error is given by its first line alone.
        """
        if self.raised:
            return tuple([line for line in self.raised if line.startswith("E ")][:1] if count else self.raised[1:])
        return tuple(f"it said: {line}" for line in self.last_lines(count or _LINES_SHOWN))

    def ending(self) -> str:
        if self.status is None:
            return "did not end in time"
        if self.raised:
            return f"raised {self.raised[0]}"
        if self.raised is not None and not self.status:
            return "returned"
        return f"exited {self.status}" if self.status >= 0 else f"died of signal {-self.status}"


def script_words(text: str) -> Sequence[str]:
    return (text,) if isinstance(text, Function) else ("/bin/sh", "-c", text)


class ClientFirst(Watcher):
    """Holds each of the server's changes until the client waits, which exposes a reply that is sent before the save."""

    ops = ops("write", "sync", "rename", "truncate", "unlink")

    def __init__(self, home: Path) -> None:
        self.held: list[Call] = []
        self._inside = f"{home}/"

    def before(self, call: Call) -> Decision:
        if call.process.owner != SERVER or not f"{call.path}/".startswith(self._inside):
            return None
        self.held.append(call)
        return Hold()


class Session(ExitStack):
    """`folder` holds the output files. Processes must be able to write there, since `> /dev/stderr` reopens them."""

    output_max = 1 << 20

    def __init__(
        self,
        tracer: Supervisor,
        fence: Fence,
        home: Path,
        folder: Path,
        environment: Mapping[str, str],
        caller: Caller | None = None,
    ) -> None:
        super().__init__()
        self.tracer, self._fence, self._home, self._folder, self._environment = tracer, fence, home, folder, environment
        self.client_first = ClientFirst(home)
        self.has_forked = False
        self._caller = caller
        self._error_files: dict[str, int] = {}
        """The file for a raised error, for each owner whose latest process was a function."""
        self.pump: Callable[[], object] | None = None
        """If a scheduler decides which process runs, this lets the processes go on a little."""
        self._outputs: dict[str, int] = {}
        self._server: Process | None = None
        self._forks: dict[str, Callable[[], Process | None]] = {}
        self.callback(self._kill, SERVER)

    def watch(self, *watchers: Watcher) -> None:
        """Adds the watchers until the session ends."""
        self.tracer.watch(*watchers)
        for watcher in watchers:
            self.callback(self.tracer.unwatch, watcher)

    def hold(
        self, owner: str, command: Sequence[str], links: Sequence[str], seconds: float, time: Timekeeper | None
    ) -> ForkServer:
        """Starts the command as a fork server for later sessions. This session cannot be used afterwards."""
        start, output = partial(self.start, owner, command), self._folder / f".{owner}.out"
        return self.tracer.fork_server(self._fence, Launch(start, self._folder, links, output, seconds, time))

    def fork_from(self, owner: str, server: ForkServer, watchers: Sequence[Watcher]) -> None:
        """Has the command forked from the server, at the latest point of its start that these watchers allow."""
        self._forks[owner] = partial(server.fork, self.tracer, self._fence, watchers)

    def is_output(self, path: str) -> bool:
        return path.startswith((f"{self._folder}/.command", f"{self._folder}/.{SERVER}.")) and path.endswith(".out")

    def run(
        self,
        owner: str,
        command: Sequence[str],
        seconds: float,
        variables: Mapping[str, str] | None = None,
        *,
        keep_records: bool = False,
    ) -> Outcome:
        """Runs a command to its end. It waits for background children too, and kills those that take too long."""
        records = self._output("records") if keep_records else None
        process = self.start(owner, command, variables, records)
        self.wait(lambda: process.status is not None, seconds)
        status = process.status
        if status is not None:
            self.wait(lambda: not self.tracer.living(owner), min(seconds, BACKGROUND_SECONDS))
        outcome = self.end(owner, process)._replace(status=status)
        if records is not None:
            self.limit_output()
            return outcome._replace(records=os.pread(records, os.fstat(records).st_size, 0))
        return outcome

    def end(self, owner: str, process: Process) -> Outcome:
        """Kills the owner's remaining processes, and returns the outcome."""
        outcome = self._outcome(owner, process.status)._replace(left_running=bool(self.tracer.living(owner)))
        self._kill(owner)
        return outcome

    def script(self, text: str, seconds: float, *, finished: bool = False, keep_records: bool = False) -> Outcome:
        variables = {"HERMES_HARNESS_FINISHED": str(int(finished))}
        return self.run("script", script_words(text), seconds, variables, keep_records=keep_records)

    def serve(self, serve: str, ready: str, seconds: float) -> Outcome | None:
        """Starts the server. Returns None once it is ready, or else how it ended, with a status that is never 0."""
        deadline = time.monotonic() + seconds
        self._server = self.start(SERVER, script_words(serve))
        while (probe := self.script(ready, max(deadline - time.monotonic(), 1))).status != 0:
            if not self.tracer.living(SERVER):
                return self._outcome(SERVER, self._server.status or 1)
            if time.monotonic() > deadline or probe.status in (126, 127):
                server = self._outcome(SERVER, probe.status if probe.status in (126, 127) else None)
                return server._replace(output=f"{server.output}\n--ready {probe.ending()}\n{probe.output}")
            self.wait(lambda: False, _READY_PAUSE_SECONDS)
        # Connections that were refused before it listened would only mislead in a later failure's message.
        self._fence.refused = {what: None for what in self._fence.refused if not what.startswith("connection to 127.")}
        return None

    def stop_server(self, seconds: float) -> tuple[int | None, ...]:
        """Asks the server to end. Returns the statuses of its processes, which show whether it ended in good order."""
        processes = self.tracer.living(SERVER)
        for process in processes:
            self.tracer.signal(process, "stop")
        self.wait(lambda: not self.tracer.living(SERVER), min(seconds, BACKGROUND_SECONDS))
        statuses = tuple(dict.fromkeys(process.status for process in processes))
        self._kill(SERVER)
        return statuses

    def wait(self, done: Callable[[], object], seconds: float) -> None:
        deadline, held = time.monotonic() + seconds, self.client_first.held
        while not done() and self.tracer.living() and (left := deadline - time.monotonic()) > 0:
            if self.pump:
                self.pump()
            else:
                self.tracer.run_until(lambda: held or done(), min(left, 0.05))
            self.let_catch_up("command")
            self.limit_output()

    def let_catch_up(self, client: str) -> bool:
        """Releases the server's held calls once the client waits. Returns False if none was held."""
        if not self.client_first.held:
            return False
        deadline = time.monotonic() + _HEAD_START_SECONDS
        while not self.tracer.at_rest(client) and time.monotonic() < deadline:
            if not self.tracer.step(block=False):
                os.sched_yield()
        while self.client_first.held:
            self.tracer.release(self.client_first.held.pop(0))
        return True

    def limit_output(self) -> None:
        for name, output in self._outputs.items():
            size = os.fstat(output).st_size
            if name == "records" and size > _RECORDS_MAX:
                raise CannotJudge(f"--view printed more than {_RECORDS_MAX >> 20} MB")
            if name != "records" and size > self.output_max:
                os.ftruncate(output, 0)  # A program that prints without end must not fill the disk.
                os.write(output, b"(the earlier output was too long to keep)\n")

    def _output(self, name: str) -> int:
        if name not in self._outputs:
            self._outputs[name] = os.open(self._folder / f".{name}.out", os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
            self.callback(os.close, self._outputs[name])
        os.ftruncate(self._outputs[name], 0)
        return self._outputs[name]

    def start(
        self, owner: str, command: Sequence[str], variables: Mapping[str, str] | None = None, records: int | None = None
    ) -> Process:
        output, environment = self._output(owner), {**self._environment, **(variables or {})}
        if owner in self._forks and (forked := self._forks[owner]()):
            self.has_forked = True
            return forked
        with open(os.devnull, "rb") as nothing:
            stdio = nothing.fileno(), output if records is None else records, output
            self._error_files.pop(owner, None)
            if not isinstance(function := command[0], Function):
                return self.tracer.run(owner, command, cwd=self._home, environment=environment, stdio=stdio)
            assert self._caller
            self._error_files[owner] = self._output(name := f"error-of-{owner}")
            body = partial(self._caller.call, function, self._home, environment, self._folder / f".{name}.out")
            return self.tracer.call(owner, body, cwd=self._home, stdio=stdio, inheritance=self._caller.inheritance)

    def _outcome(self, owner: str, status: int | None) -> Outcome:
        output = self._text_in(self._outputs[owner])
        outcome = Outcome(status, output, refused=list(self._fence.refused), from_server=owner == SERVER)
        if owner in self._error_files:
            return outcome._replace(raised=self._text_in(self._error_files[owner]).splitlines())
        return outcome

    def _text_in(self, output: int) -> str:
        size = os.fstat(output).st_size
        printed = os.pread(output, min(size, self.output_max), max(size - self.output_max, 0))
        return printed.decode(errors="replace").replace(f"{self._home}/", "")

    def _kill(self, owner: str) -> None:
        while living := self.tracer.living(owner):
            for process in living:
                self.tracer.signal(process, "kill")
            self.tracer.step()
