"""Reads what processes print, at the very call that prints it."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from harness.backends.base import Supervisor
from harness.backends.events import Call, Hold, Watcher

LineHandler = Callable[[str, Call | None], bool]
"""Takes a line and the call that finished it. If it returns True, the printing thread stays held."""

LINE_BYTES_MAX = 2**20
_PIPE_BYTES = 2**20


class Lines:
    """Splits output into lines, each with its ending. An overlong line is cut just past the limit."""

    def __init__(self, handle: LineHandler) -> None:
        self._handle, self._partial = handle, bytearray()

    def feed(self, data: bytes, call: Call | None) -> bool:
        holds = []
        for piece in data.splitlines(keepends=True):
            if len(self._partial) <= LINE_BYTES_MAX:
                self._partial += piece
            if piece.endswith((b"\n", b"\r")):
                line, self._partial = self._partial.decode(errors="replace"), bytearray()
                holds.append(self._handle(line, call))
        return any(holds)

    def flush(self) -> None:
        if self._partial:
            self.feed(b"\n", None)


@dataclass
class Pipe:
    name: str
    reader: int
    lines: Lines
    is_open: bool = True


class Streams(Watcher):
    names = frozenset({"write", "writev", "sendfile", "splice", "tee"})
    order = 80

    def __init__(self, tracer: Supervisor) -> None:
        self.log_handler: Callable[[Call], LineHandler | None] = lambda call: None
        """Says whether a call writes to a log, and who takes its lines."""
        self._pipes: dict[str, Pipe] = {}
        self._logs: dict[tuple[str, str], Lines] = {}
        self._tracer = tracer

    def open_pipe(self, handle: LineHandler) -> tuple[Pipe, int]:
        """Returns a pipe and its writing end. The caller passes that descriptor to a process, and then closes it."""
        reader, writer, name = self._tracer.pipe(_PIPE_BYTES)
        pipe = Pipe(name, reader, Lines(handle))
        self._pipes[pipe.name] = pipe
        return pipe, writer

    def carries(self, path: str) -> bool:
        return path in self._pipes

    def drain(self, pipe: Pipe, call: Call | None = None) -> bool:
        """Reads once, so that a process which prints without end cannot keep the tracer here."""
        if not pipe.is_open:
            return False
        try:
            data = self._tracer.read(pipe.reader, _PIPE_BYTES)
        except BlockingIOError:
            return False
        if not data:
            pipe.is_open = False
            os.close(self._pipes.pop(pipe.name).reader)
            pipe.lines.flush()
        return pipe.lines.feed(data, call)

    def wants_result(self, call: Call) -> bool:
        return call.path in self._pipes or (call.op == "write" and bool(self.log_handler(call)))

    def after(self, call: Call) -> Hold | None:
        if call.path in self._pipes:
            return Hold() if self.drain(self._pipes[call.path], call) else None
        if os.path.isabs(call.path) and call.result and call.result > 0 and (handle := self.log_handler(call)):
            self._logs.setdefault((call.process.owner, call.path), Lines(handle)).feed(call.written(), call)
        return None

    def idle(self) -> None:
        """Drains the pipes, since a write that is larger than its pipe does not return until we read."""
        for pipe in list(self._pipes.values()):
            self.drain(pipe)
