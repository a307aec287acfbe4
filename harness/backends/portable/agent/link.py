"""The agent's connection to the supervisor."""

from __future__ import annotations

import _socket
import os
from _thread import get_ident

from . import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

settings = os.environ.get(wire.SETTINGS, "||||")
_secret, _port, _ops, _owner, _folder = settings.split("|", 4)

wanted = set(_ops.split(","))
"""The ops that the supervisor asks to see. Emptied when the interpreter starts to shut down."""
reporting: set[int] = set()
"""The threads that are in a call which has been reported, so that the audit hook need not."""

# Each call under way needs its own connection, since threads, signal handlers and finalisers all overlap.
_idle: list[_socket.socket] = []
_undo: list[Callable[[], object]] = []


class Answered(Exception):
    """The supervisor has given the call's result."""

    def __init__(self, result: int) -> None:
        self.result = result


def is_inside(path: str) -> bool:
    return path.startswith(f"{_folder}/")


def connect(beginning: str = "") -> _socket.socket:
    connection = _socket.socket()
    connection.settimeout(None)
    connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    quietly(lambda: connection.connect(("127.0.0.1", int(_port))))
    _exchange(connection, {"owner": _owner, "pid": os.getpid(), "beginning": beginning})
    return connection


def begin(how: str) -> None:
    """Announces this process to the supervisor. `how` is `exec` or `fork`."""
    _idle[:] = [connect(how)]


def quietly(action: Callable[[], Any]) -> Any:
    thread = get_ident()
    if thread in reporting:
        return action()
    reporting.add(thread)
    try:
        return action()
    finally:
        reporting.discard(thread)


def perform(
    call: dict[str, Any], action: Callable[[], Any] | None, result_of: Callable[[Any], int] | None = None
) -> Any:
    """Makes the call if the supervisor lets it, or raises Answered. The supervisor may amend `call`.

    With no `action`, the caller makes the call afterwards, and its result is not seen.
    """
    connection = _take()
    reply = _exchange(connection, call if action else {**call, "unfinished": True})
    call.update(reply)
    if "answer" in reply or not action:
        _idle.append(connection)
        if "answer" in reply:
            raise Answered(reply["answer"])
        return None
    try:
        value = quietly(action)
    except OSError as error:
        _finish(connection, reply, -(error.errno or 1))
        raise
    _finish(connection, reply, result_of(value) if result_of else 0)
    return value


def perform_or_raise(
    call: dict[str, Any], action: Callable[[], Any] | None, result_of: Callable[[Any], int] | None = None, *names: Any
) -> Any:
    """Works like `perform`, but fails as a function of `os` would. `names` are the files that its error mentions."""
    try:
        return perform(call, action, result_of)
    except Answered as answered:
        code = -answered.result
    if code <= 0:
        return None
    error = OSError(code, os.strerror(code))
    for attribute, name in zip(("filename", "filename2"), names):  # noqa: B905
        setattr(error, attribute, os.fspath(name) if isinstance(name, os.PathLike) else name)
    raise error


def give_up(reason: str) -> None:
    """Reports that the program is about to do what the agent cannot see.

    The supervisor ends the case, and never answers.
    """
    _exchange(_take(), {"trouble": reason})


def _finish(connection: _socket.socket, reply: dict[str, Any], result: int) -> None:
    if reply["tell"]:
        _exchange(connection, {"result": result})
    _idle.append(connection)


def _take() -> _socket.socket:
    try:
        connection = _idle.pop()
    except IndexError:
        return connect()
    try:
        if os.name == "nt" or connection.getpeername()[1] == int(_port):
            return connection
    except (OSError, IndexError):
        pass
    connection.detach()  # A daemon has closed all its descriptors, and this number may be a file's by now.
    return connect()


def _exchange(connection: _socket.socket, message: dict[str, Any]) -> dict[str, Any]:
    received = b""
    try:
        connection.sendall(wire.pack(_secret, message))
        while part := connection.recv(4096):
            received += part
            if (reply := wire.unpack(_secret, received)) is not None:
                return reply
    except ConnectionError:
        pass
    os._exit(125)  # The supervisor has gone, and the fence with it.


class Replacement:
    """Stands in for a built-in function. Unlike a plain function, it does not turn into a method in a class."""

    def __init__(self, real: Any, wrapper: Callable[..., Any]) -> None:
        self.__wrapped__, self._wrapper = real, wrapper

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        if wanted:
            return self._wrapper(self.__wrapped__, *arguments, **options)
        return self.__wrapped__(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> Any:
        return self.__wrapped__.__reduce__()


def replace(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Wraps a function. `wrapper` gets the real one as its first argument. A name that this system lacks is skipped."""
    if real := getattr(owner, name, None):
        replacement = Replacement(real, wrapper)
        setattr(owner, name, replacement)
        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if real in abilities:
                abilities.add(replacement)
        at_end(lambda: setattr(owner, name, real))


def at_end(undo: Callable[[], object]) -> None:
    _undo.append(undo)


def end() -> None:
    """Stops reporting, since the interpreter is about to take modules apart, the agent's among them."""
    wanted.clear()
    for undo in _undo:
        undo()
    for connection in _idle:
        connection.detach()  # It closes when the process ends, which wakes the supervisor.
