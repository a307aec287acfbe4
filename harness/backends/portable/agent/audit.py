"""Reports the calls that Python announces to audit hooks and that no wrapper has reported. Their results are unseen."""

from __future__ import annotations

import os
from _thread import get_ident

from . import files, link, paths, processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Call = dict[str, Any] | None

_listening: list[Callable[[], Any]] = []


def _open(name: Any, _: Any, flags: int) -> Call:
    return files.opening(paths.of_name(name), flags) if flags & files.CHANGING and not isinstance(name, int) else None


def _change(op: str, name: Any, folder: int | None = None, *, follow: bool = True) -> Call:
    return {"op": op, "path": paths.of_name(name, folder, follow=follow)}


def _address(op: str, connection: Any, address: Any) -> Call:
    if isinstance(address, (str, bytes)):
        return {"op": op, "path": paths.of_name(os.fsdecode(address).replace("\0", "/"))}
    if op == "bind" and hasattr(connection, "__weakref__"):
        import weakref

        _listening.append(weakref.ref(connection))
    elif isinstance(address, tuple) and any(_address_of(each()) == address[:2] for each in _listening):
        return None  # This is how Windows makes a pair of sockets.
    return {"op": op, "host": str(address[0]), "port": address[1]} if isinstance(address, tuple) else None


def _address_of(connection: Any) -> Any:
    return connection.getsockname()[:2] if connection and connection.fileno() >= 0 else None


def _start(program: Any, words: Any, environment: Any) -> Call:
    return processes.starting(program, list(words), None, environment)


def _shell(command: Any, *_: Any) -> Call:
    return _start(paths.SHELL, [paths.SHELL, command], None)


def _create_process(program: str | None, line: str, folder: Any) -> Call:
    import shlex

    words = [word.strip('"') for word in shlex.split(line, posix=False)]
    return processes.starting(program or words[0], words, folder, None)


def _registry(*_: Any) -> Call:
    return {"op": "attributes", "path": "/the registry"}


_EVENTS: dict[str, Callable[..., Call]] = {
    "open": _open,
    "os.chmod": lambda name, _, folder: _change("attributes", name, folder),
    "os.chown": lambda name, _, __, folder: _change("attributes", name, folder),
    "os.utime": lambda name, _, __, folder: _change("attributes", name, folder),
    "os.symlink": lambda _, name, folder: _change("symlink", name, folder, follow=False),
    "_winapi.CreateJunction": lambda _, name: _change("symlink", name, follow=False),
    "socket.bind": lambda *given: _address("bind", *given),
    **{f"socket.{name}": lambda *given: _address("connect", *given) for name in ("connect", "sendto", "sendmsg")},
    "os.exec": _start,
    "os.posix_spawn": _start,
    "os.spawn": lambda _, *given: _start(*given),
    "os.system": _shell,
    "os.startfile": _shell,
    "_winapi.CreateProcess": _create_process,
    **{f"winreg.{name}": _registry for name in ("CreateKey", "DeleteKey", "DeleteValue", "SetValue")},
}


def hook(event: str, arguments: tuple[Any, ...], events: Any = _EVENTS, wanted: Any = link.wanted) -> None:
    """The audit hook. It keeps what it needs in default arguments, since it outlasts the module's globals."""
    if wanted and event in events and get_ident() not in link.reporting and (call := events[event](*arguments)):
        link.perform_or_raise(call, None, None, *filter(None, [call.get("path")]))
