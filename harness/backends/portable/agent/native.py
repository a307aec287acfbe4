"""Reports calls that C code makes through a pointer which can be replaced: SQLite's, and those of `ctypes`."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import ctypes
import gc
import sys
import time

from . import link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

if sys.platform == "win32":
    from .win32 import Win32Convention as Convention
else:
    from .libc import LibcConvention as Convention

_SET_SYSTEM_CALL, _GET_SYSTEM_CALL = 16, 17
_RETRY_SECONDS = 0.005

_kept: list[object] = []
_hooked: set[int] = set()


class _Vfs(ctypes.Structure):
    _fields_ = (("numbers", ctypes.c_int * 3), ("pointers", ctypes.c_void_p * 19))


def _intercept(name: str, address: int) -> int:
    """Returns the address of a function that reports the call and then makes it."""
    result_type, argument_types, describe = Convention.CALLS[name]
    prototype = Convention.prototype(result_type, *argument_types)
    real = prototype(address)

    def hook(*arguments: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()  # Collecting a connection here would enter SQLite again, under its own mutex.
        try:
            call = describe(*arguments) if link.wanted else None
            return _perform(name, call, lambda: real(*arguments)) if call else real(*arguments)
        finally:
            if collecting:
                gc.enable()

    _kept.append(pointer := prototype(hook))
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0


def _perform(name: str, call: dict[str, Any], real: Any) -> Any:
    failure = Convention.failure(name)
    code = 0

    def action() -> Any:
        nonlocal code
        value, code = real(), Convention.last_error()
        if value == failure:
            raise OSError(Convention.errno_of(call, code), "")
        return value

    try:
        return link.perform(call, action, lambda value: Convention.result_of(call, value))
    except link.Answered as answered:
        code = Convention.code_of(-answered.result)
        return failure if answered.result < 0 else Convention.success(name)
    except OSError:
        return failure
    finally:
        Convention.set_last_error(code)


def _give_up_on_use(module: Any) -> None:
    """Gives up only if apsw opens a connection, since every actor imports it and never uses it."""
    reason = f"the SQLite in its module {module.__name__} hides its functions, so its calls are unseen"
    if hasattr(module, "connect"):
        link.give_up(reason)
    else:
        module.Connection = type(
            "Connection", (module.Connection,), {"__init__": lambda *_, **__: link.give_up(reason)}
        )


def watch_sqlite(module: Any) -> None:
    try:
        find = Convention.library_of(module).sqlite3_vfs_find
    except (OSError, AttributeError):
        return _give_up_on_use(module)
    find.restype, find.argtypes = ctypes.c_void_p, [ctypes.c_char_p]
    if (vfs := find(None)) in _hooked:
        return None
    _hooked.add(vfs)
    methods, address = _Vfs.from_address(vfs).pointers, ctypes.c_void_p
    get = ctypes.CFUNCTYPE(address, address, ctypes.c_char_p)(methods[_GET_SYSTEM_CALL])
    put = ctypes.CFUNCTYPE(ctypes.c_int, address, ctypes.c_char_p, address)(methods[_SET_SYSTEM_CALL])
    for name in Convention.CALLS:
        costly = {"read", "write"} - link.wanted
        if not any(op in name.lower() for op in costly) and (real := get(vfs, name.encode())):
            put(vfs, name.encode(), _intercept(name, real))
    link.at_end(lambda: put(vfs, None, None))
    return None


def _look_up(real: Any, library: Any, name: Any) -> Any:
    function = real(library, name)
    if name in Convention.THROUGH_CTYPES:
        return library._FuncPtr(_intercept(name, ctypes.cast(function, ctypes.c_void_p).value or 0))
    return function


class _Handler:
    """Wraps a signal handler.

    `ctypes` drops an exception that is raised in a hook, so there the signal is sent again later.
    """

    def __init__(self, handler: Any) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: FrameType | None) -> None:
        caller = frame
        while caller and (caller.f_code.co_name != "hook" or caller.f_globals is not globals()):
            caller = caller.f_back
        if caller:
            _thread.start_new_thread(_send_again, (number,))
        else:
            self.handler(number, frame)


def _send_again(number: Any) -> None:
    time.sleep(_RETRY_SECONDS)
    if sys.platform == "win32":
        _signal.raise_signal(number)
    else:
        _signal.pthread_kill(_main_thread, number)  # Unlike a simulated one, it also ends a wait.


def _bare(handler: Any) -> Any:
    return handler.handler if isinstance(handler, _Handler) else handler


_main_thread = _thread.get_ident()


def install() -> None:
    look_up = ctypes.CDLL.__getitem__
    ctypes.CDLL.__getitem__ = lambda library, name: _look_up(look_up, library, name)  # type: ignore[method-assign]
    link.replace(_signal, "signal", lambda real, n, to: _bare(real(n, _Handler(to) if callable(to) else to)))
    link.replace(_signal, "getsignal", lambda real, number: _bare(real(number)))
