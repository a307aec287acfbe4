"""Thin bindings for elfutils' libdw, which unwinds a native thread and reads the lines from its debug information."""

import ctypes
import os
from collections.abc import Iterator
from ctypes import byref, c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import Any

from harness.backends.events import StackFrame

_FRAMES_MAX = 64
_INLINED_CALL, _FUNCTION, _CALL_FILE, _CALL_LINE, _COMPILED_IN = 0x1D, 0x2E, 0x58, 0x59, 0x1B
_CONTAINERS = (0x02, 0x13, 0x1E, 0x39, _FUNCTION)  # A class, a structure, a module or a namespace may hold functions.
_SYSTEM_LIBRARIES = (b"/lib/", b"/lib64/", b"/usr/lib/", b"/usr/lib64/")
_Entry = c_void_p * 4  # A Dwarf_Die, and a Dwarf_Attribute too, is opaque and no larger than this.
_OnFrame = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
_P = c_void_p
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "dwfl_begin": (_P, _P),
    "dwfl_end": (None, _P),
    "dwfl_linux_proc_report": (c_int, _P, c_int),
    "dwfl_report_end": (c_int, _P, _P, _P),
    "dwfl_linux_proc_attach": (c_int, _P, c_int, c_bool),
    "dwfl_getthread_frames": (c_int, _P, c_int, _OnFrame, _P),
    "dwfl_frame_pc": (c_bool, _P, _P, _P),
    "dwfl_addrmodule": (_P, _P, c_uint64),
    "dwfl_module_info": (c_char_p, *[_P] * 8),
    "dwfl_module_addrdie": (_P, _P, c_uint64, _P),
    "dwarf_getsrc_die": (_P, _P, c_uint64),
    "dwarf_linesrc": (c_char_p, _P, _P, _P),
    "dwarf_lineno": (c_int, _P, _P),
    "dwarf_child": (c_int, _P, _P),
    "dwarf_siblingof": (c_int, _P, _P),
    "dwarf_haspc": (c_int, _P, c_uint64),
    "dwarf_getsrcfiles": (c_int, _P, _P, _P),
    "dwarf_filesrc": (c_char_p, _P, c_size_t, _P, _P),
    "dwarf_tag": (c_int, _P),
    "dwarf_diename": (c_char_p, _P),
    "dwarf_attr": (_P, _P, c_int, _P),
    "dwarf_formudata": (c_int, _P, _P),
    "dwarf_formstring": (c_char_p, _P),
}


@cache
def _libdw() -> ctypes.CDLL:
    """Loads libdw. PyStack is linked with it, so it is there even on a machine that has no elfutils."""
    from pystack import _pystack

    library = ctypes.CDLL(_pystack.__file__)
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def native_frames(thread: int) -> list[StackFrame]:
    """Returns the frames of a stopped thread, without the system's libraries and code that has no line information."""
    dw = _libdw()
    finders = (ctypes.cast(each, _P) for each in (dw.dwfl_linux_proc_find_elf, dw.dwfl_standard_find_debuginfo))
    session = dw.dwfl_begin(callbacks := _Entry(*finders))
    try:
        if dw.dwfl_linux_proc_report(session, thread) or dw.dwfl_report_end(session, None, None):
            return []
        dw.dwfl_linux_proc_attach(session, thread, True)
        return [frame for address in _addresses(session, thread) for frame in _frames_at(session, address)]
    finally:
        dw.dwfl_end(session)
        del callbacks  # They had to stay alive for as long as the session pointed to them.


def _addresses(session: int, thread: int) -> list[int]:
    dw, addresses = _libdw(), list[int]()

    def note(frame: int, _: object) -> bool:
        address = c_uint64()
        if not dw.dwfl_frame_pc(frame, byref(address), None):
            return True
        # Each address follows a call or a system call, and may already belong to the next line.
        addresses.append(address.value - 1)
        return len(addresses) == _FRAMES_MAX

    dw.dwfl_getthread_frames(session, thread, _OnFrame(note), None)
    return addresses


def _frames_at(session: int, address: int) -> Iterator[StackFrame]:
    """Yields the frames at an address. There are several if functions were inlined."""
    dw, bias, number = _libdw(), c_uint64(), c_int()
    module = dw.dwfl_addrmodule(session, address)
    if not module or dw.dwfl_module_info(module, *[None] * 7).startswith(_SYSTEM_LIBRARIES):
        return
    unit = dw.dwfl_module_addrdie(module, address, byref(bias))
    if not unit or not (row := dw.dwarf_getsrc_die(unit, address - bias.value)):
        return
    dw.dwarf_lineno(row, byref(number))
    file, line, files = dw.dwarf_linesrc(row, None, None), number.value, _P()
    folder = dw.dwarf_formstring(dw.dwarf_attr(unit, _COMPILED_IN, _Entry())) or b""
    dw.dwarf_getsrcfiles(unit, byref(files), None)
    for scope in _scopes(unit, address - bias.value):
        if (tag := dw.dwarf_tag(scope)) in (_INLINED_CALL, _FUNCTION):
            if file and line:
                path = os.path.normpath(os.fsdecode(os.path.join(folder, file)))
                yield StackFrame(path, line, os.fsdecode(dw.dwarf_diename(scope) or b""))
            if tag == _FUNCTION:
                return
            file, line = dw.dwarf_filesrc(files, _number(scope, _CALL_FILE), None, None), _number(scope, _CALL_LINE)


def _scopes(parent: Any, address: int) -> list[Any]:
    """Returns the scopes that hold the address, innermost first. libdw's own search does not look into namespaces."""
    dw, entry = _libdw(), _Entry()
    has_ended = dw.dwarf_child(parent, entry)
    while not has_ended:
        if dw.dwarf_haspc(entry, address) > 0:
            return [*_scopes(entry, address), entry]
        if dw.dwarf_tag(entry) in _CONTAINERS and (inner := _scopes(entry, address)):
            return inner
        has_ended = dw.dwarf_siblingof(entry, entry)
    return []


def _number(entry: object, attribute: int) -> int:
    dw, value = _libdw(), c_uint64()
    dw.dwarf_formudata(dw.dwarf_attr(entry, attribute, _Entry()), byref(value))
    return value.value
