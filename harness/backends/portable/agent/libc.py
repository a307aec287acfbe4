"""The C functions of Linux and macOS, as SQLite and `ctypes` call them."""

from __future__ import annotations

import ctypes
import fcntl
import os
import struct
import sys
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_ssize_t, c_void_p

from . import paths
from .files import on_handle, opening

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Call = dict[str, Any] | None

_KINDS = {fcntl.F_RDLCK: "shared", fcntl.F_WRLCK: "exclusive", fcntl.F_UNLCK: "unlock"}
# Apple's ARM convention puts a variadic argument on the stack, which is where a ninth ordinary one goes.
_PADDING = (c_void_p,) * 6 if sys.platform == "darwin" and os.uname().machine == "arm64" else ()


def _lock(descriptor: int, command: int, *more: int) -> Call:
    if command not in (fcntl.F_GETLK, fcntl.F_SETLK, fcntl.F_SETLKW):
        return None
    if sys.platform == "darwin":
        start, length, _, kind = struct.unpack("qqih", ctypes.string_at(more[-1], 22))
    else:
        kind, _, start, length = struct.unpack("hhqq", ctypes.string_at(more[-1], 24))
    named = "query" if command == fcntl.F_GETLK else _KINDS[kind]
    return on_handle("lock", "fcntl", descriptor, lock=(named, start, length, command == fcntl.F_SETLKW))


def _transfer(op: str) -> tuple[Any, ...]:
    def describe(descriptor: int, _: int, length: int, offset: int) -> Call:
        return on_handle(op, f"p{op}64", descriptor, length=length, offset=offset)

    return c_ssize_t, (c_int, c_void_p, c_size_t, c_int64), describe


class LibcConvention:
    CALLS: dict[str, tuple[Any, ...]] = {  # noqa: RUF012
        "open": (c_int, (c_char_p, c_int, c_int), lambda name, flags, _: opening(paths.of_name(name), flags)),
        "close": (c_int, (c_int,), lambda descriptor: on_handle("close", "close", descriptor)),
        "unlink": (c_int, (c_char_p,), lambda name: {"op": "unlink", "path": paths.of_name(name, follow=False)}),
        "ftruncate": (
            c_int,
            (c_int, c_int64),
            lambda file, size: on_handle("truncate", "ftruncate", file, length=size),
        ),
        "fcntl": (c_int, (c_int, c_int, *_PADDING, c_void_p), _lock),
        "kill": (c_int, (c_int, c_int), lambda pid, number: {"op": "signal", "pid": pid, "flags": number}),
        **{f"p{op}{width}": _transfer(op) for op in ("read", "write") for width in ("", "64")},
    }
    """Maps each function's name to its result type, its argument types, and a function that describes a call."""
    THROUGH_CTYPES = ("kill",)

    last_error = staticmethod(ctypes.get_errno)
    set_last_error = staticmethod(ctypes.set_errno)

    @staticmethod
    def prototype(*types: Any) -> Any:
        return ctypes.CFUNCTYPE(*types, use_errno=True)

    @staticmethod
    def library_of(module: Any) -> Any:
        return ctypes.CDLL(getattr(module, "__file__", None))

    @staticmethod
    def failure(name: str) -> int:
        return -1

    @staticmethod
    def success(name: str) -> int:
        return 0

    @staticmethod
    def result_of(call: dict[str, Any], value: int) -> int:
        return value

    @staticmethod
    def errno_of(call: dict[str, Any], code: int) -> int:
        return code

    @staticmethod
    def code_of(errno: int) -> int:
        return errno
