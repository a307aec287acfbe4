"""Answers the agents, and shows each call that they report to the watchers."""

import copy
import os
import secrets
import select
import selectors
import socket
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from harness.backends.base import Supervisor, Timekeeper
from harness.backends.events import Answer, Call, Decision, Hold, Op, Process, Watcher, ops
from harness.backends.portable import programs
from harness.backends.portable.agent import wire
from harness.backends.portable.events import Member, Opened, ReportedCall, identity
from harness.backends.portable.family import Family
from harness.backends.portable.fence import AgentFence
from harness.backends.portable.members import SITE, Members, command_of
from harness.errors import CannotJudge

SEEN = ops("open", "close", "read", "write", "copy", "truncate", "allocate", "lock", "exec") | ops(
    "rename", "link", "unlink", "mkdir", "rmdir"
)
_PARTLY_SEEN = ops("sync", "symlink", "attributes", "signal", "connect", "bind")
"""These calls are seen well enough for a fence or a shortcut, but not for a fault."""
_TRACKED = ops("open", "close", "lock", "rename", "exec")
"""The supervisor itself needs these calls' results, to know who has which file open."""
_FIELDS = ("path", "other", "descriptor", "flags", "offset", "length")
_RECEIVE_BYTES = 2**14  # A larger buffer costs more to make than a call does.
_RESULT_SECONDS = 1
_ENDING_SECONDS = 0.005
_TICK_SECONDS_MIN = 0.1  # Each tick asks the system about every process and pipe.


@dataclass(slots=True, eq=False)
class _Link:
    """One connection. It carries one call at a time, and so stands for a thread."""

    socket: socket.socket
    process: Member = field(init=False)
    received: bytes = b""
    call: ReportedCall | None = None
    watchers: Sequence[Watcher] = ()
    still_to_ask: Sequence[Watcher] = ()
    is_held: bool = False


class AgentSupervisor(Supervisor):
    def __init__(self, family: type[Family], watchers: Iterable[Watcher], ops: frozenset[Op], tick: float) -> None:
        self.unseen: dict[str, None] = {}
        self._ops, self._tick, self._secret = ops, max(tick, _TICK_SECONDS_MIN), secrets.token_hex(16)
        self._watchers: list[Watcher] = []
        self.watch(*watchers)
        self._members = Members(family(self._secret))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._links: dict[int, _Link] = {}
        self._ready: deque[_Link | None] = deque()
        self._in_a_call: deque[_Link] = deque()
        self._folder = ""
        self._streams: dict[str, str] = {}
        self._pipes: dict[int, str] = {}
        self._readers: set[int] = set()
        self._next_look = self._expect_an_end_until = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._members.close()
        for link in list(self._links.values()):
            self._drop(link)
        for reader in self._readers:
            os.close(reader)
        self._selector.close()
        self._listener.close()

    def watch(self, *watchers: Watcher) -> None:
        if any(watcher.ops - SEEN - _PARTLY_SEEN for watcher in watchers):
            raise CannotJudge("this needs calls that only the tracer sees, and the portable back end is running")
        self._watchers = sorted([*self._watchers, *watchers], key=lambda watcher: watcher.order)

    def unwatch(self, watcher: Watcher) -> None:
        self._watchers = [other for other in self._watchers if other is not watcher]

    @contextmanager
    def watchers_aside(self) -> Iterator[None]:
        watchers, self._watchers = self._watchers, []
        try:
            yield
        finally:
            self._watchers = watchers

    def launch(self, owner: str, body: Callable[[], None], *, cwd: Path, stdio: Sequence[int]) -> Process:
        command, environment = command_of(body)
        if programs.kind_of(command[0], command) != "python":
            if not programs.is_unfenced():
                raise CannotJudge(programs.refusal(command[0]))
            if self._ops:
                raise CannotJudge(f"this case acts on calls, and those of {Path(command[0]).name} cannot be seen")
            self.unseen[programs.name_of(command[0])] = None
        wanted = self._ops.union(_TRACKED, *(watcher.ops for watcher in self._watchers))
        port, folder = self._listener.getsockname()[1], self._folder or cwd.resolve().as_posix()
        environment[wire.SETTINGS] = "|".join([self._secret, str(port), ",".join(wanted), owner, folder])
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SITE), environment.get("PYTHONPATH")]))
        self._streams[owner] = self._pipes.pop(stdio[1], wire.STREAM)
        return self._members.start(owner, command, cwd, environment, stdio)

    def living(self, owner: str | None = None) -> list[Process]:
        return [*self._members.living(owner)]

    @property
    def alone(self) -> bool:
        return False  # Threads are not seen.

    def process_of(self, thread: int) -> Process | None:
        if thread not in self._members.by_pid:
            self._members.discover()
        return self._members.by_pid.get(thread)

    def unheld(self) -> set[Process]:
        return set(self.living()) - {link.process for link in self._links.values() if link.is_held}

    def at_rest(self, owner: str | None = None) -> bool:
        free = self.unheld()
        return all([self._members.rests(each) for each in self._members.living(owner) if each in free])  # noqa: C419

    def path_of(self, thread: int, descriptor: int) -> str:
        opened = self._members.by_pid[thread].files.get(descriptor)
        return opened.path if opened else ""

    def signal(self, process: Process, what: str, at: Call | None = None) -> None:
        assert isinstance(process, Member)
        self._members.signal(process, what)
        self._expect_an_end_until = time.monotonic() + self._tick

    def pipe(self, size: int) -> tuple[int, int, str]:
        reader, writer = self._members.family.pipe(size)
        self._readers.add(reader)
        self._pipes[writer] = f"pipe:[{secrets.token_hex(4)}]"
        return reader, writer, self._pipes[writer]

    def read(self, reader: int, size: int) -> bytes:
        if not (data := self._members.family.read(reader, size)):
            self._readers.discard(reader)
        return data

    def give_handle(self, process: Process, path: Path, share: int) -> None:
        assert isinstance(process, Member)
        self._members.family.give_handle(process, path, share)

    def fence(self, folder: Path) -> AgentFence:
        self._folder = folder.resolve().as_posix()
        return AgentFence(self, folder)

    def timekeeper(self, seed: int, epoch: float, *, dates_only: bool = False) -> Timekeeper:
        raise CannotJudge("a schedule needs the tracer, and the portable back end is running this case")

    def is_held(self, call: Call) -> bool:
        return any(link.call is call and link.is_held for link in self._links.values())

    def release(self, call: Call, answer: Answer | None = None) -> None:
        for link in list(self._links.values()):
            if link.call is call and link.is_held:
                link.is_held = False
                if call.result is None:
                    self._decide(link, link.call, link.still_to_ask, answer)
                else:
                    self._let_go(link, link.call)

    def run_until(self, done: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not done():
            if not self.living() or time.monotonic() > deadline:
                return False
            self.step()
        return True

    def freeze(self) -> None:
        self._members.freeze()

    def step(self, *, block: bool = True) -> bool:
        self._members.thaw()
        if self._await_result():
            return True
        if time.monotonic() >= self._next_look and self._notice_ends():
            return True
        if not self._ready:
            ending = time.monotonic() < self._expect_an_end_until
            timeout = (_ENDING_SECONDS if ending else self._tick) if block else 0
            self._ready.extend(key.data for key, _ in self._selector.select(timeout))
        if self._ready:
            link = self._ready.popleft()
            if link:
                self._hear(link)
            else:
                self._accept()
            return True
        if self._notice_ends():
            return True
        for watcher in self._watchers:
            watcher.idle()
        return False

    def _await_result(self) -> bool:
        """Waits for a call that changes who holds a file, handling nothing else, so that its order is known."""
        while self._in_a_call:
            link = self._in_a_call.popleft()
            is_live = link.socket.fileno() >= 0 and not link.process.stopped
            if is_live and select.select([link.socket], [], [], _RESULT_SECONDS)[0]:
                self._hear(link)
                return True
        return False

    def _notice_ends(self) -> bool:
        self._next_look = time.monotonic() + self._tick
        ended = False
        for member in self._members.ended():
            ended = True
            for watcher in self._watchers:
                watcher.exited(member)
        return ended

    def _accept(self) -> None:
        link = _Link(self._listener.accept()[0])
        link.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._links[link.socket.fileno()] = link
        self._selector.register(link.socket, selectors.EVENT_READ, link)

    def _drop(self, link: _Link) -> None:
        if self._links.pop(link.socket.fileno(), None):
            self._selector.unregister(link.socket)
            link.socket.close()
            self._expect_an_end_until = time.monotonic() + self._tick

    def _send(self, link: _Link, message: dict[str, Any]) -> None:
        with suppress(OSError):  # It was killed, and its exit is the next event that we will get for it.
            link.socket.sendall(wire.pack(self._secret, message))

    def _hear(self, link: _Link) -> None:
        self._ready = deque(other for other in self._ready if other is not link)
        try:
            if not (part := link.socket.recv(_RECEIVE_BYTES)):
                raise ConnectionError
            link.received += part
            message = wire.unpack(self._secret, link.received)
        except OSError:
            return self._drop(link)
        if message is None:
            return None
        link.received = b""
        if "owner" in message:
            return self._greet(link, message)
        self._members.stirred(link.process)
        if "trouble" in message:
            raise CannotJudge(f"{link.process.owner} cannot be watched: {message['trouble']}")
        if link.process.status is not None:
            return self._drop(link)
        return self._returned(link, link.call, message["result"]) if link.call else self._entered(link, message)

    def _greet(self, link: _Link, hello: dict[str, Any]) -> None:
        if not (member := self._members.adopt(hello["pid"], hello["owner"])):
            return self._drop(link)
        link.process = member
        self._members.greet(member)
        if hello["beginning"] == "exec":
            member.files = {}
            for watcher in self._watchers:
                watcher.executed(member)
        elif hello["beginning"] == "fork" and isinstance(member.parent, Member):
            member.files = copy.deepcopy(member.parent.files)
            for opened in member.files.values():
                opened.locks.pop("fcntl", None)
        return self._send(link, {})

    def _entered(self, link: _Link, report: dict[str, Any]) -> None:
        process, op = link.process, report["op"]
        fields = {name: report[name] for name in _FIELDS if name in report}
        call = ReportedCall(process, process.pid, op, report.get("name", op), (), report=report, **fields)
        if call.name == "write":
            self._notice_ends()  # A line may be about a process that has just ended.
            if call.path == wire.STREAM:
                call.path = self._streams[process.owner]
        link.call = call
        link.watchers = [each for each in self._watchers if op in each.ops or call.name in each.names]
        self._decide(link, call, link.watchers, None)

    def _decide(self, link: _Link, call: ReportedCall, to_ask: Sequence[Watcher], decision: Decision) -> None:
        if decision is None:
            for index, watcher in enumerate(to_ask):
                decision = watcher.before(call)
                if isinstance(decision, Hold):
                    link.is_held, link.still_to_ask = True, to_ask[index + 1 :]
                    return None
                if decision:
                    break
        link.watchers = [watcher for watcher in link.watchers if watcher.wants_result(call)]
        if not decision and call.report.get("what") and (other := self.process_of(call.report["pid"])):
            self.signal(other, call.report["what"])
            decision = Answer(0)
        if isinstance(decision, Answer):
            call.answered = True
            return self._returned(link, call, decision.result)
        if call.op == "exec" and "exit" not in call.reply:
            self._note_unseen(call)
        tell = bool(link.watchers or call.op in _TRACKED) and not call.report.get("unfinished")
        if not tell:
            link.call = None
        elif call.op in _TRACKED and not (call.op == "lock" and call.lock().waits):
            self._in_a_call.append(link)
        return self._send(link, {"tell": tell, **call.reply})

    def _note_unseen(self, call: ReportedCall) -> None:
        if programs.kind_of(call.path, call.command_line()) in ("tool", "other"):
            self.unseen[programs.name_of(call.path)] = None

    def _returned(self, link: _Link, call: ReportedCall, result: int) -> None:
        call.result = result
        if result >= 0 and not call.answered:
            self._track(call, result)
        link.is_held = any([watcher.after(call) for watcher in link.watchers])  # noqa: C419
        if not link.is_held:
            self._let_go(link, call)

    def _let_go(self, link: _Link, call: ReportedCall) -> None:
        link.call = None
        self._send(link, {"answer": call.result} if call.answered else {})

    def _track(self, call: ReportedCall, result: int) -> None:
        files = call.process.files
        if call.op == "exec":
            self._members.adopt(result, call.process.owner)
        elif call.op == "open" and call.path.startswith(f"{self._folder}/" if self._folder else ""):
            files[result] = Opened(call.path, call.flags, identity(call.path))
        elif call.op == "lock" and call.descriptor in files and call.lock().kind != "query":
            files[call.descriptor].note_lock(call.name, call.lock())
        elif call.op == "close" and (closed := files.pop(call.descriptor, None)):
            # POSIX drops all of a process's locks on a file when it closes any descriptor on it.
            for opened in (opened for opened in files.values() if opened.identity == closed.identity):
                opened.locks.pop("fcntl", None)
        elif call.op == "rename":
            for opened in (opened for member in self._members.living() for opened in member.files.values()):
                if f"{opened.path}/".startswith(f"{call.path}/"):
                    opened.path = call.other + opened.path.removeprefix(call.path)
