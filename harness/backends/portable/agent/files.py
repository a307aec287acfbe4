"""Reports what a program does to files through `open`, `os`, `fcntl` and `msvcrt`."""

from __future__ import annotations

import builtins
import io
import os
import sys

from . import link, paths, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Real = Callable[..., Any]

CHANGING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_BUFFER_BYTES = io.DEFAULT_BUFFER_SIZE


def on_handle(op: str, name: str, handle: int, **fields: Any) -> dict[str, Any] | None:
    """Describes a call on an open file, or returns None if the call is of no interest."""
    if op in link.wanted and link.is_inside(path := paths.of_handle(handle)):
        return {"op": op, "name": name, "path": path, "descriptor": handle, **fields}
    return None


def opening(path: str, flags: int) -> dict[str, Any] | None:
    return {"op": "open", "path": path, "flags": flags} if flags & CHANGING or link.is_inside(path) else None


def _on_descriptor(op: str, name: str, descriptor: Any, action: Callable[[], Any], **fields: Any) -> Any:
    number = descriptor if isinstance(descriptor, int) else descriptor.fileno()
    call = on_handle(op, name, paths.handle_of(number), **fields)
    if call and op in ("read", "copy") and "offset" not in fields:
        call["offset"] = _position(number)
    return link.perform_or_raise(call, action, _count) if call else action()


def _count(value: Any) -> int:
    return len(value) if isinstance(value, bytes) else int(value or 0)


def _position(descriptor: int) -> int:
    try:
        return os.lseek(descriptor, 0, os.SEEK_CUR)
    except OSError:
        return 0


def _write(real: Callable[[Any], Any], descriptor: int, data: Any) -> Any:
    path, length = paths.of_descriptor(descriptor), memoryview(data).nbytes
    if link.is_inside(path):
        call = {"path": path, "offset": _position(descriptor), "data": bytes(data)}
    elif descriptor in (1, 2) and not os.path.isabs(path):
        call = {"path": wire.STREAM}
    else:
        return real(data)
    call |= {"op": "write", "descriptor": paths.handle_of(descriptor), "length": length}
    return link.perform_or_raise(call, lambda: real(data), _count)


class File(io.FileIO):
    def write(self, data: Any, /) -> int:
        written: int = _write(super().write, self.fileno(), data)
        return written

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size < 0:
            return self.readall()
        return _on_descriptor("read", "read", self, lambda: io.FileIO.read(self, size), length=size)  # type: ignore[no-any-return]

    def readall(self) -> bytes:
        return _on_descriptor("read", "read", self, super().readall, length=sys.maxsize)  # type: ignore[no-any-return]

    def readinto(self, into: Any, /) -> Any:
        return _on_descriptor("read", "read", self, lambda: io.FileIO.readinto(self, into), length=len(into))

    def truncate(self, size: int | None = None, /) -> int:
        length = self.tell() if size is None else size
        _on_descriptor("truncate", "ftruncate", self, lambda: io.FileIO.truncate(self, length), length=length)
        return length

    def close(self) -> None:
        if self.closed or not self.closefd:
            return super().close()
        _on_descriptor("close", "close", self, super().close)
        return None


def _open(
    real: Real,
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Any = None,
) -> Any:
    """Builds the same layers as the built-in `open`, on top of a `File`."""
    binary, changing = "b" in mode, bool(set(mode) & set("wax+"))
    is_misuse = (encoding or errors or newline is not None or "t" in mode) if binary else buffering == 0
    is_misuse = is_misuse or sum(map(mode.count, "rwax")) != 1
    if is_misuse or not (changing or opener or link.is_inside(paths.of_name(file))):
        return real(file, mode, buffering, encoding, errors, newline, closefd, opener)
    name = file if isinstance(file, int) else os.fspath(file)
    opener = opener or (lambda path, flags: os.open(path, flags, 0o666))
    raw = link.quietly(lambda: File(name, mode.replace("t", ""), closefd, opener))
    if buffering == 0:
        return raw
    kind: Any = io.BufferedRandom if "+" in mode else io.BufferedWriter if changing else io.BufferedReader
    buffered = kind(raw, buffering if buffering > 1 else _BUFFER_BYTES)
    if binary:
        return buffered
    text = io.TextIOWrapper(buffered, encoding, errors, newline, line_buffering=buffering == 1)
    text.mode = mode  # type: ignore[misc]
    return text


def _os_open(real: Real, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> Any:
    def action() -> Any:
        return real(path, flags, mode, dir_fd=dir_fd)

    call = opening(paths.of_name(path, dir_fd), flags)
    return link.perform_or_raise(call, action, paths.handle_of, path) if call else action()


def _on_name(op: str) -> Real:
    def wrapper(real: Real, path: Any, *more: Any, **options: Any) -> Any:
        call = {"op": op, "path": paths.of_name(path, options.get("dir_fd"), follow=False)}
        return link.perform_or_raise(call, lambda: real(path, *more, **options), None, path)

    return wrapper


def _on_two_names(op: str) -> Real:
    def wrapper(real: Real, src: Any, dst: Any, **options: Any) -> Any:
        old = paths.of_name(src, options.get("src_dir_fd"), follow=False)
        call = {"op": op, "path": old, "other": paths.of_name(dst, options.get("dst_dir_fd"), follow=False)}
        return link.perform_or_raise(call, lambda: real(src, dst, **options), None, src, dst)

    return wrapper


def _truncate(real: Real, path: Any, length: int) -> Any:
    if isinstance(path, int):
        return _on_descriptor("truncate", "ftruncate", path, lambda: real(path, length), length=length)
    call = {"op": "truncate", "path": paths.of_name(path), "length": length}
    return link.perform_or_raise(call, lambda: real(path, length), None, path)


def _lock(
    name: str, descriptor: Any, action: Callable[[], Any], kind: str, start: int, length: int, waits: bool
) -> Any:
    return _on_descriptor("lock", name, descriptor, action, lock=(kind, start, length, waits))


def _install_locks() -> None:
    if sys.platform == "win32":
        import msvcrt

        def locking(real: Real, descriptor: int, mode: int, length: int) -> Any:
            kind, waits = "unlock" if mode == msvcrt.LK_UNLCK else "exclusive", mode in (msvcrt.LK_LOCK, msvcrt.LK_RLCK)
            start = _position(descriptor)
            return _lock("locking", descriptor, lambda: real(descriptor, mode, length), kind, start, length, waits)

        link.replace(msvcrt, "locking", locking)
    else:
        import fcntl

        def locker(name: str) -> Real:
            def wrapper(real: Real, descriptor: Any, how: int, *extent: int) -> Any:
                kind = "unlock" if how & fcntl.LOCK_UN else "shared" if how & fcntl.LOCK_SH else "exclusive"
                length, start = (*extent, 0, 0)[:2]
                waits = not how & (fcntl.LOCK_NB | fcntl.LOCK_UN)
                return _lock(name, descriptor, lambda: real(descriptor, how, *extent), kind, start, length, waits)

            return wrapper

        link.replace(fcntl, "flock", locker("flock"))
        link.replace(fcntl, "lockf", locker("fcntl"))


def _install_streams() -> None:
    for number, name in ((1, "stdout"), (2, "stderr")):
        if old := getattr(sys, name):
            raw = File(number, "w", closefd=False)
            raw.name = f"<{name}>"
            below: Any = raw if old.write_through else io.BufferedWriter(raw)
            new = io.TextIOWrapper(below, old.encoding, old.errors, None, old.line_buffering, old.write_through)
            new.mode = "w"  # type: ignore[misc]
            setattr(sys, name, new)
            setattr(sys, f"__{name}__", new)


def _copy(real: Real, target: int, source: int, *more: Any, **options: Any) -> Any:
    def action() -> Any:
        return real(target, source, *more, **options)

    length = options.get("count") or more[1]
    return _on_descriptor("copy", "sendfile", target, action, other=paths.of_descriptor(source), length=length)


def install() -> None:
    wrappers: dict[str, Real] = {
        "open": _os_open,
        "close": lambda real, fd: _on_descriptor("close", "close", fd, lambda: real(fd)),
        "read": lambda real, fd, size: _on_descriptor("read", "read", fd, lambda: real(fd, size), length=size),
        "write": lambda real, fd, data: _write(lambda part: real(fd, part), fd, data),
        "pread": lambda real, fd, size, at: _on_descriptor(
            "read", "pread64", fd, lambda: real(fd, size, at), length=size, offset=at
        ),
        "pwrite": lambda real, fd, data, at: _on_descriptor(
            "write", "pwrite64", fd, lambda: real(fd, data, at), length=len(data), offset=at
        ),
        "fsync": lambda real, fd: _on_descriptor("sync", "fsync", fd, lambda: real(fd)),
        "sendfile": _copy,
        "truncate": _truncate,
        "ftruncate": _truncate,
        "remove": _on_name("unlink"),
        "replace": _on_two_names("rename"),
        **{op: _on_name(op) for op in ("unlink", "mkdir", "rmdir")},
        **{op: _on_two_names(op) for op in ("rename", "link")},
    }
    for name, wrapper in wrappers.items():
        link.replace(os, name, wrapper)
    link.replace(io, "open", _open)
    builtins.open = io.open
    # These copy with no call that can be seen. Without them `shutil` reads and writes.
    for module, name in ((os, "copy_file_range"), (sys.modules[os.name], "_fcopyfile")):
        vars(module).pop(name, None)
    _install_locks()
    _install_streams()
    for name in ("write", "read", "readall", "readinto", "truncate", "close"):
        link.at_end(lambda name=name: delattr(File, name))  # type: ignore[misc]
