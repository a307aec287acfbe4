"""Thin bindings for the system calls that Python lacks: ptrace, prctl, and another process's memory."""

import ctypes
import errno
import os
import platform
import struct
from collections.abc import Callable, Sequence

libc = ctypes.CDLL(None, use_errno=True)
MACHINE = platform.machine()

CONT, SINGLE_STEP, SYSCALL, LISTEN, INTERRUPT = 7, 9, 24, 0x4208, 0x4207
EVENT_FORK, EVENT_VFORK, EVENT_CLONE, EVENT_EXEC, EVENT_VFORK_DONE, EVENT_SECCOMP, EVENT_STOP = 1, 2, 3, 4, 5, 7, 128
SYSCALL_STOP = 0x85
SET_PARENT_DEATH_SIGNAL, SET_SECCOMP, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVILEGES = 1, 22, 36, 38

_POKE_USER, _GET_EVENT_MESSAGE, _GET_REGISTERS, _SET_REGISTERS = 6, 0x4201, 0x4204, 0x4205
_SEIZE, _GET_SIGNAL_MASK, _SET_SIGNAL_MASK, _GET_SYSCALL_INFO = 0x4206, 0x420A, 0x420B, 0x420E
_GET_SIGNAL_INFO, _NOT_PERMITTED = 0x4202, 2
_AT_EXIT = b"\2"
_GET_ROBUST_LIST = 274 if MACHINE == "x86_64" else 100
_TGKILL = 234 if MACHINE == "x86_64" else 131
# TRACESYSGOOD, the fork, vfork, clone, exec and vfork-done events, TRACESECCOMP and EXITKILL.
_OPTIONS = 0x3F | 0x80 | 0x100000
WAIT_FOR_THREADS_TOO = 0x40000000
_CAPABILITIES_VERSION_3 = 0x20080522
_PAGE = 4096
_GENERAL_REGISTERS, _AARCH64_CALL_NUMBER = 1, 0x404
ARGUMENT_REGISTERS = (14, 13, 12, 7, 9, 8)  # On x86-64: rdi, rsi, rdx, r10, r8 and r9.
_PATH_MAX = 4096

_Registers = ctypes.c_long * (27 if MACHINE == "x86_64" else 34)
_info = ctypes.create_string_buffer(128)
_info_address = ctypes.addressof(_info)
_status = ctypes.c_int()
_status_pointer = ctypes.byref(_status)
_memory: dict[int, int] = {}
"""The open memory file of the thread that was read last, which is usually the next to be read too."""
_ENTRY = struct.Struct("4xI16x7Q")
_RESULT = struct.Struct("24xq")

if hasattr(libc, "prctl"):
    libc.ptrace.argtypes = [ctypes.c_long] * 4
    libc.ptrace.restype = ctypes.c_long
    libc.prctl.argtypes = [ctypes.c_int] + [ctypes.c_ulong] * 4


def checked(result: int) -> int:
    if result == -1:
        raise _error(ctypes.get_errno())
    return result


def ptrace(request: int, thread: int, address: int = 0, data: int = 0) -> None:
    """Raises ProcessLookupError if the thread was killed meanwhile, which can happen at any time."""
    if libc.ptrace(request, thread, address, data) == -1:
        checked(-1)


def prctl(option: int, first: int, second: int = 0) -> None:
    checked(libc.prctl(option, first, second, 0, 0))


def drop_capabilities() -> None:
    checked(libc.capset(struct.pack("Ii", _CAPABILITIES_VERSION_3, 0), bytes(24)))


def seize(pid: int) -> None:
    ptrace(_SEIZE, pid, 0, _OPTIONS)


def wait(*, block: bool = True) -> tuple[int, int]:
    """Returns the next thread to stop or end, and its status.

    After a signal it returns thread 0, unlike `os.waitpid`.
    """
    thread = libc.waitpid(-1, _status_pointer, WAIT_FOR_THREADS_TOO | (0 if block else os.WNOHANG))
    if thread == -1 and ctypes.get_errno() == errno.EINTR:
        return 0, 0
    return checked(thread), _status.value


def entry(thread: int) -> tuple[int, ...]:
    """Returns the architecture, the number and the six arguments of the call that the thread is about to make."""
    ptrace(_GET_SYSCALL_INFO, thread, 88, _info_address)
    return _ENTRY.unpack_from(_info)


def result(thread: int) -> int:
    ptrace(_GET_SYSCALL_INFO, thread, 88, _info_address)
    return int(_RESULT.unpack_from(_info)[0])


def is_returning(thread: int) -> bool:
    ptrace(_GET_SYSCALL_INFO, thread, 88, _info_address)
    return _info.raw[:1] == _AT_EXIT


def stack_pointer(thread: int) -> int:
    ptrace(_GET_SYSCALL_INFO, thread, 88, _info_address)
    return int(struct.unpack_from("16xQ", _info)[0])


def faulted_address(thread: int) -> int | None:
    """Returns the protected address that a thread at SIGSEGV tried to use, or None if the fault has another cause."""
    ptrace(_GET_SIGNAL_INFO, thread, 0, _info_address)
    code, address = struct.unpack_from("8xi4xQ", _info)
    return address if code == _NOT_PERMITTED else None


def event_message(thread: int) -> int:
    message = ctypes.c_ulong()
    ptrace(_GET_EVENT_MESSAGE, thread, 0, ctypes.addressof(message))
    return message.value


def skip_call(thread: int, answer: int) -> None:
    """Call number -1 makes the kernel skip the call and leave the result register as we set it."""
    if MACHINE == "x86_64":
        orig_rax, rax = 15 * 8, 10 * 8
        ptrace(_POKE_USER, thread, orig_rax, -1)
        ptrace(_POKE_USER, thread, rax, answer)
        return
    _rewrite_aarch64_call(thread, -1, answer)


def exit_instead(thread: int, status: int) -> None:
    """Turns the call that the thread is about to make into `exit_group`."""
    if MACHINE == "x86_64":
        orig_rax, rdi = 15 * 8, 14 * 8
        ptrace(_POKE_USER, thread, orig_rax, 231)
        ptrace(_POKE_USER, thread, rdi, status)
        return
    _rewrite_aarch64_call(thread, 94, status)


def set_argument(thread: int, index: int, value: int) -> None:
    if MACHINE == "x86_64":
        ptrace(_POKE_USER, thread, ARGUMENT_REGISTERS[index] * 8, value)
        return
    values = registers(thread)
    values[index] = value
    set_registers(thread, values)


def replace_call(thread: int, number: int, arguments: Sequence[int]) -> Callable[[], None]:
    """Has the thread make this call instead. Returns a function that, afterwards, sends it back to its own call."""
    saved = registers(thread)
    for index, value in enumerate(arguments):
        set_argument(thread, index, value)
    if MACHINE == "x86_64":
        rax, orig_rax, rip, instruction_size = 10, 15, 16, 2
        ptrace(_POKE_USER, thread, orig_rax * 8, number)
        saved[rax] = saved[orig_rax]
        saved[rip] -= instruction_size
    else:
        pc, instruction_size = 32, 4
        _rewrite_aarch64_call(thread, number, arguments[0])
        saved[pc] -= instruction_size
    return lambda: set_registers(thread, saved)


def registers(thread: int) -> list[int]:
    values = _Registers()
    _register_set(_GET_REGISTERS, thread, _GENERAL_REGISTERS, ctypes.addressof(values), ctypes.sizeof(values))
    return list(values)


def set_registers(thread: int, wanted: Sequence[int]) -> None:
    values = _Registers(*wanted)
    _register_set(_SET_REGISTERS, thread, _GENERAL_REGISTERS, ctypes.addressof(values), ctypes.sizeof(values))


def signal_thread(pid: int, thread: int, number: int) -> None:
    checked(libc.syscall(_TGKILL, pid, thread, number))


def signal_mask(thread: int) -> int:
    mask = ctypes.c_uint64()
    ptrace(_GET_SIGNAL_MASK, thread, 8, ctypes.addressof(mask))
    return mask.value


def set_signal_mask(thread: int, wanted: int) -> None:
    mask = ctypes.c_uint64(wanted)
    ptrace(_SET_SIGNAL_MASK, thread, 8, ctypes.addressof(mask))


def robust_list(thread: int) -> tuple[int, int]:
    """Returns the address and the size of the head of the thread's list of robust mutexes."""
    address, size = ctypes.c_size_t(), ctypes.c_size_t()
    checked(libc.syscall(_GET_ROBUST_LIST, thread, ctypes.byref(address), ctypes.byref(size)))
    return address.value, size.value


def _rewrite_aarch64_call(thread: int, call_number: int, x0: int) -> None:
    """Sets the call's number and x0, which on AArch64 holds both the first argument and the result."""
    number = ctypes.c_int(call_number)
    set_argument(thread, 0, x0)
    _register_set(_SET_REGISTERS, thread, _AARCH64_CALL_NUMBER, ctypes.addressof(number), ctypes.sizeof(number))


def _register_set(request: int, thread: int, which: int, address: int, size: int) -> None:
    vector = (ctypes.c_size_t * 2)(address, size)
    ptrace(request, thread, which, ctypes.addressof(vector))


def _memory_of(thread: int) -> int:
    """Opens the thread's memory through /proc, since Docker before version 23 forbids process_vm_readv."""
    if thread not in _memory:
        forget_memory()
        try:
            _memory[thread] = os.open(f"/proc/{thread}/mem", os.O_RDWR)
        except FileNotFoundError:
            raise _error(errno.ESRCH) from None
    return _memory[thread]


def forget_memory() -> None:
    """Closes the cached memory file.

    Call it when a thread ends or loads a program, since the file keeps the old memory.
    """
    while _memory:
        os.close(_memory.popitem()[1])


def _error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def read_memory(thread: int, address: int, length: int) -> bytes:
    memory = _memory_of(thread)
    try:
        data = os.pread(memory, length, address)
    except (OSError, OverflowError):
        raise _error(errno.EFAULT) from None
    if length and not data:
        raise _error(errno.ESRCH)
    return data


def write_memory(thread: int, address: int, data: bytes) -> None:
    memory = _memory_of(thread)
    try:
        os.pwrite(memory, data, address)
    except (OSError, OverflowError):
        raise _error(errno.EFAULT) from None


def read_struct(thread: int, address: int, layout: str) -> tuple[int, ...]:
    size = struct.calcsize(layout)
    data = read_memory(thread, address, size)
    if len(data) < size:
        raise _error(errno.EFAULT)
    return struct.unpack(layout, data)


def read_text(thread: int, address: int) -> str:
    """Reads a page at a time, since the page after the string's end may not be mapped."""
    text = b""
    while len(text) < _PATH_MAX:
        here = address + len(text)
        piece, end, _ = read_memory(thread, here, _PAGE - here % _PAGE).partition(b"\0")
        text += piece
        if end:
            break
    return os.fsdecode(text)
