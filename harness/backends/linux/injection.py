"""Has a stopped process make calls that its program never asked for, such as a fork. For x86-64 only."""

import errno
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from harness.backends.linux import kernel
from harness.backends.linux.isolation import next_process_id

_SIGACTION, _CLONE, _WAIT4, _SETSID, _PRCTL, _EXIT_GROUP = 13, 56, 61, 112, 157, 231
_RAX, _ORIG_RAX, _RIP, _RSP, _INSTRUCTION_SIZE = 10, 15, 16, 19, 2
_CLONE_PARENT, _SET_DUMPABLE, _EVERY_SIGNAL = 0x8000, 4, 2**64 - 1


class Ended(ProcessLookupError):
    """The process died while we controlled it, and we have consumed the status that its tracer waits for."""

    def __init__(self, pid: int, status: int) -> None:
        super().__init__(errno.ESRCH, os.strerror(errno.ESRCH))
        self.event = pid, status


class StoppedProcess:
    """A single thread that is stopped in a call. It gets no signal until `rewind`, and then makes that call again."""

    def __init__(self, pid: int, registers: list[int], mask: int) -> None:
        self.pid, self._registers, self._mask = pid, registers, mask

    @classmethod
    def at_call(cls, pid: int) -> Self:
        registers = kernel.registers(pid)
        registers[_RAX], registers[_ORIG_RAX] = registers[_ORIG_RAX], -1
        registers[_RIP] -= _INSTRUCTION_SIZE
        mask = kernel.signal_mask(pid)
        kernel.set_signal_mask(pid, _EVERY_SIGNAL)
        return cls(pid, registers, mask)

    @classmethod
    def interrupted(cls, pid: int) -> Self:
        """Stops a process that is blocked in a call."""
        kernel.ptrace(kernel.INTERRUPT, pid)
        if next_stop(pid) >> 16 != kernel.EVENT_STOP:
            raise InterruptedError(errno.EINTR, "the process has stopped waiting")
        return cls.at_call(pid)

    def rewind(self) -> None:
        kernel.set_registers(self.pid, self._registers)
        kernel.set_signal_mask(self.pid, self._mask)

    def call(self, number: int, *arguments: int) -> int:
        registers = self._registers.copy()
        registers[_RAX] = number
        for index, value in zip(kernel.ARGUMENT_REGISTERS, (*arguments, 0, 0, 0, 0, 0, 0), strict=False):
            registers[index] = value
        kernel.set_registers(self.pid, registers)
        has_entered = False  # The first stop may be the end of the call that it was stopped in.
        while True:
            kernel.ptrace(kernel.SYSCALL, self.pid)
            if os.WSTOPSIG(next_stop(self.pid)) == kernel.SYSCALL_STOP:
                if not kernel.is_returning(self.pid):
                    has_entered = True
                elif has_entered:
                    break
        if (result := kernel.result(self.pid)) < 0:
            raise OSError(-result, os.strerror(-result))
        return result

    @contextmanager
    def memory(self, data: bytes) -> Iterator[int]:
        """Puts the data on the process's stack, and gives its address.

        That is safe, since none of its own code runs.
        """
        address = self._registers[_RSP]
        borrowed = kernel.read_memory(self.pid, address, len(data))
        kernel.write_memory(self.pid, address, data)
        try:
            yield address
        finally:
            kernel.write_memory(self.pid, address, borrowed)

    def ask(self, number: int, what: int, size: int) -> bytes:
        """Makes a call that stores its answer where its second argument points, and returns that answer."""
        with self.memory(bytes(size)) as address:
            self.call(number, what, address)
            return kernel.read_memory(self.pid, address, size)

    def copy(self, *, leads: bool, pid: int | None = None) -> Self:
        """Returns a stopped fork that is the tracer's child.

        It is in a new session, and `leads` it if this one leads its own.
        """
        if leads:
            copy = self._fork(_CLONE_PARENT | signal.SIGCHLD, pid)
            copy.call(_SETSID)
            return copy
        between = self._fork(0, None)
        try:
            between.call(_SETSID)
            return between._fork(signal.SIGCHLD, pid)
        finally:
            between.kill()
            self.call(_WAIT4, between.pid, 0, kernel.WAIT_FOR_THREADS_TOO)

    def lose_child(self, pid: int, status: int) -> None:
        """Gives the process a child with this id that has already ended with this wait status."""
        child = self._fork(signal.SIGCHLD, pid)
        with suppress(Ended):
            if os.WIFEXITED(status):
                child.call(_EXIT_GROUP, os.WEXITSTATUS(status))
            if (number := os.WTERMSIG(status)) != signal.SIGKILL:
                child.call(_PRCTL, _SET_DUMPABLE, 0)
                with child.memory(bytes(32)) as default_action:
                    child.call(_SIGACTION, number, default_action, 0, 8)
            kernel.set_signal_mask(pid, _EVERY_SIGNAL ^ 1 << number - 1)
            os.kill(pid, number)
            while True:
                with suppress(ProcessLookupError):
                    kernel.ptrace(kernel.CONT, pid, 0, number)
                next_stop(pid)

    def kill(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self.pid, signal.SIGKILL)
            while True:
                next_stop(self.pid)

    def _fork(self, flags: int, pid: int | None) -> Self:
        with next_process_id(pid):
            child = type(self)(self.call(_CLONE, flags), self._registers, self._mask)
        next_stop(child.pid)
        if pid not in (None, child.pid):
            child.kill()
            raise OSError(errno.EBUSY, "its process id is taken")
        return child


def next_stop(pid: int) -> int:
    status = os.waitpid(pid, kernel.WAIT_FOR_THREADS_TOO)[1]
    if not os.WIFSTOPPED(status):
        kernel.forget_memory()
        raise Ended(pid, status)
    return status
