"""Turns a stopped call's raw arguments into paths, sizes and data."""

import os
import re
import struct
from collections.abc import Callable
from functools import partial

from harness.backends.events import Call, Lock
from harness.backends.linux import kernel, procfs, syscalls

AT_CWD, _AT_NO_FOLLOW, _AT_REMOVE_DIRECTORY, _AT_FOLLOW = -100, 0x100, 0x200, 0x400
_VECTORS_MAX, _LINKS_MAX = 1024, 40
_RESOLVE_IN_ROOT = 0x10
_WRITE_SYNCED, _WRITE_APPENDS, _WRITE_DOES_NOT_APPEND = 0x6, 0x10, 0x20
_LOCK_SHARED, _LOCK_EXCLUSIVE, _LOCK_NO_WAIT = 1, 2, 4
# These names mean something else in the tracer than in the process that uses them.
_OWN = re.compile(r"/(?:proc/(?:thread-)?self|dev/(fd)|dev/std(in|out|err))(?=/|$)")
_NOT_NAMES = ("", ".", "..")
_STANDARD_STREAMS = {"in": 0, "out": 1, "err": 2}


def signed(value: int, bits: int = 32) -> int:
    value &= (1 << bits) - 1
    return value - (1 << bits) if value >> (bits - 1) else value


def descriptor_path(thread: int, descriptor: int) -> str:
    try:
        return os.readlink(f"/proc/{thread}/fd/{descriptor}")
    except FileNotFoundError:
        return ""


def _real_path(path: str) -> str:
    """Resolves the path by asking the kernel, which is several times as fast as `os.path.realpath`."""
    descriptor = os.open(path, os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def resolve(thread: int, at: int, text: str, *, follow: bool) -> str:
    if not text.startswith("/"):
        folder = f"/proc/{thread}/cwd" if at == AT_CWD else f"/proc/{thread}/fd/{at}"
        text, follow = (f"{folder}/{text}", follow) if text else (folder, True)
    elif own := _OWN.match(text):
        inside = "/fd" if own[1] else f"/fd/{_STANDARD_STREAMS[own[2]]}" if own[2] else ""
        text = f"/proc/{thread}{inside}{text[own.end() :]}"
    parent, _, name = text.rstrip("/").rpartition("/")
    return _followed(text) if follow or name in _NOT_NAMES else os.path.join(_followed(parent or "/"), name)


def _followed(path: str) -> str:
    """Resolves as much of the path as exists, since many paths end in names that do not."""
    start, missing = path, list[str]()
    while True:
        try:
            return os.path.join(_real_path(start), *missing)
        except OSError:
            parent, _, name = start.rstrip("/").rpartition("/")
            if name in _NOT_NAMES or os.path.islink(f"{parent}/{name}"):
                return os.path.realpath(path)
            start, missing = parent or "/", [name, *missing]


def _resolve_in_root(root: str, text: str, *, follow: bool) -> str:
    """Resolves the path as if `root` were `/`: an absolute path or link starts there, and `..` stops there."""
    waiting, names, links = text.split("/"), list[str](), 0
    while waiting:
        name = waiting.pop(0)
        path = os.path.join(root, *names, name)
        if name == "..":
            del names[-1:]
        elif name in _NOT_NAMES:
            continue
        elif (waiting or follow) and links < _LINKS_MAX and os.path.islink(path):
            target, links = os.readlink(path), links + 1
            waiting[:0] = target.split("/")
            if target.startswith("/"):
                names.clear()
        else:
            names.append(name)
    return os.path.join(root, *names)


def _follows_last_link(call: Call, word: str) -> bool:
    if call.op == "open":
        exclusive = os.O_CREAT | os.O_EXCL
        return not call.flags & os.O_NOFOLLOW and call.flags & exclusive != exclusive
    if call.op == "link":
        return not call.path and bool(call.flags & _AT_FOLLOW)
    return word == "path" and not call.flags & _AT_NO_FOLLOW


def _vectors(call: Call) -> list[tuple[int, int]]:
    count = min(call.arguments[2], _VECTORS_MAX)
    return list(struct.iter_unpack("QQ", kernel.read_memory(call.thread, call.arguments[1], 16 * count)))


_LAYOUTS = {
    call.name: [(index, word) for index, word in enumerate(call.layout.split()) if word != "-"]
    for call in syscalls.SYSCALLS.values()
}
for _layout in _LAYOUTS.values():
    _layout.sort(key=lambda item: item[1] != "flags")  # Flags decide how a path is resolved.


def decode(call: Call) -> None:
    thread, arguments = call.thread, call.arguments
    resolution = 0
    if call.name == "creat":
        call.flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    elif call.name == "openat2":
        call.flags, _, resolution = kernel.read_struct(thread, arguments[2], "QQQ")
    at = AT_CWD
    for index, word in _LAYOUTS[call.name]:
        value = arguments[index]
        if word == "fd":
            call.descriptor = signed(value)
            call.path = descriptor_path(thread, call.descriptor)
        elif word == "length":
            call.length = value
        elif word == "flags":
            call.flags = value & 0xFFFFFFFF
        elif word == "offset":
            call.offset = None if value >> 63 else value
        elif word == "at":
            at = signed(value)
        elif word in ("path", "name"):
            text = kernel.read_text(thread, value) if value else ""
            follow = _follows_last_link(call, word)
            if resolution & _RESOLVE_IN_ROOT:
                path = _resolve_in_root(resolve(thread, at, "", follow=True), text, follow=follow)
            else:
                path = resolve(thread, at, text, follow=follow)
            call.path, call.other = (call.path, path) if call.path else (path, call.other)
        elif word == "text":
            call.other = kernel.read_text(thread, value)
        elif word == "from":
            call.other = descriptor_path(thread, signed(value))
        elif word == "vector":
            call.length = sum(length for _, length in _vectors(call))
        elif word == "address":
            call.path, call.offset = procfs.mapped_at(thread, value)
        elif value:
            (call.offset,) = kernel.read_struct(thread, value, "Q")
    if call.name == "unlinkat" and call.flags & _AT_REMOVE_DIRECTORY:
        call.op = "rmdir"


def written(call: Call) -> bytes:
    length = call.length if call.result is None else max(call.result, 0)
    if call.name in ("write", "pwrite64"):
        return kernel.read_memory(call.thread, call.arguments[1], length)
    return b"".join(kernel.read_memory(call.thread, *vector) for vector in _vectors(call))[:length]


def shorten(call: Call, length: int) -> Callable[[], None]:
    """Shortens the call. Returns a function that undoes that, since the program may reuse its registers."""
    places = {word: index for index, word in _LAYOUTS[call.name]}
    call.length = length
    if "length" in places:
        kernel.set_argument(call.thread, places["length"], length)
        return partial(kernel.set_argument, call.thread, places["length"], call.arguments[places["length"]])
    whole, cut = b"", b""
    for address, size in _vectors(call):
        whole += struct.pack("QQ", address, size)
        cut += struct.pack("QQ", address, min(size, length))
        length -= min(size, length)
    kernel.write_memory(call.thread, call.arguments[1], cut)
    return partial(kernel.write_memory, call.thread, call.arguments[1], whole)


def placement(call: Call, size: int) -> tuple[int, bool]:
    position, flags = procfs.position_and_flags(call.thread, call.descriptor)
    own = call.flags if call.name == "pwritev2" else 0
    # On Linux, O_APPEND overrides even a given offset.
    appends = own & _WRITE_APPENDS or (flags & os.O_APPEND and not own & _WRITE_DOES_NOT_APPEND)
    start = size if appends else position if call.offset is None else call.offset
    return start, bool(flags & os.O_DSYNC or own & _WRITE_SYNCED)


def command_line(call: Call, limit: int = 64) -> list[str]:
    table = call.arguments[1 if call.name == "execve" else 2]
    words: list[str] = []
    while table and len(words) < limit and (address := kernel.read_struct(call.thread, table + 8 * len(words), "Q")[0]):
        words.append(kernel.read_text(call.thread, address))
    return words


def lock_of(call: Call) -> Lock:
    if call.name == "flock":
        kind = "exclusive" if call.flags & _LOCK_EXCLUSIVE else "shared" if call.flags & _LOCK_SHARED else "unlock"
        return Lock(kind, 0, 0, not call.flags & _LOCK_NO_WAIT)
    code, _, start, length = kernel.read_struct(call.thread, call.arguments[2], "hhqq")
    asks = call.flags in (syscalls.F_GETLK, syscalls.F_OFD_GETLK)
    kind = "query" if asks else {0: "shared", 1: "exclusive"}.get(code, "unlock")
    return Lock(kind, start, length, call.flags in (syscalls.F_SETLKW, syscalls.F_OFD_SETLKW))
