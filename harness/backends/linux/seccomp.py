"""Builds the filter that stops only the calls of interest, so that the rest run at full speed."""

import ctypes
import errno
import struct
from collections.abc import Iterable

from harness.backends.linux import kernel
from harness.backends.linux.syscalls import UNAVAILABLE, Syscall

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _TRACE, _MISSING = 0x7FFF0000, 0x7FF00000, 0x00050000 | errno.ENOSYS
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_X32_BIT, _SIGN_BIT = 0x40000000, 0x80000000
_NATIVE = ARCHITECTURES.get(kernel.MACHINE, 0)
_MODE_FILTER = 2


def _op(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


def _verdict(call: Syscall) -> list[bytes]:
    program = []
    if call.only:
        argument, values = call.only
        tests = [_op(_IF_EQUAL, value, len(values) - index) for index, value in enumerate(values)]
        program += [_op(_LOAD, _ARGUMENTS + 8 * argument), *tests, _op(_RETURN, _ALLOW)]
    if call.unless_zero:
        argument, bits = call.unless_zero
        program += [_op(_LOAD, _ARGUMENTS + 8 * argument), _op(_IF_ANY_BIT, bits, 1), _op(_RETURN, _ALLOW)]
    return [*program, _op(_RETURN, _TRACE)]


def is_32_bit(architecture: int, number: int) -> bool:
    """Whether the call uses the 32-bit table, in which it would go unseen and unconfined.

    The filter stops each such call.
    """
    return architecture != _NATIVE or bool(number & _X32_BIT)


def compile_filter(calls: Iterable[tuple[int, Syscall]]) -> bytes:
    program = [_op(_LOAD, _ARCHITECTURE), _op(_IF_EQUAL, _NATIVE, 1), _op(_RETURN, _TRACE)]
    program += [_op(_LOAD, _NUMBER), _op(_IF_AT_LEAST, _SIGN_BIT, 0, 1), _op(_RETURN, _MISSING)]
    program += [_op(_IF_AT_LEAST, _X32_BIT, 0, 1), _op(_RETURN, _TRACE)]
    for number in UNAVAILABLE:
        program += [_op(_IF_EQUAL, number, 0, 1), _op(_RETURN, _MISSING)]
    for number, call in calls:
        verdict = _verdict(call)
        program += [_op(_IF_EQUAL, number, 0, len(verdict)), *verdict]
    return b"".join([*program, _op(_RETURN, _ALLOW)])


def install(program: bytes) -> None:
    """Installs the filter for good, in this process and all that it starts."""
    instructions = ctypes.create_string_buffer(program, len(program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program) // 8, ctypes.addressof(instructions)))
    kernel.prctl(kernel.SET_NO_NEW_PRIVILEGES, 1)
    kernel.prctl(kernel.SET_SECCOMP, _MODE_FILTER, ctypes.addressof(header))
