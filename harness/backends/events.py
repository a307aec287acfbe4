"""What a back end hands to the rest of the harness: processes and calls, and the decisions that it takes back."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Op = Literal[
    "open", "close", "read", "write", "copy", "truncate", "allocate", "sync", "sync-all", "map", "lock",
    "rename", "link", "symlink", "unlink", "mkdir", "rmdir", "mknod", "attributes", "stat", "list",
    "exec", "signal", "connect", "bind", "listen", "sleep", "timed-wait", "clock", "random", "protect", "mount",
    "inquire", "poll-child", "access",
]  # fmt: skip
"""An `access` is no system call, but a load or a store through a mapping that is guarded."""


DELETED = " (deleted)"
"""This suffix ends the path of an open file that has been deleted."""

INTERPRETER = re.compile(r"(python|pypy|perl|ruby|node|php|lua|tclsh|(|ba|da|z|k|a)sh)[\d.]*")
"""The names of the programs that run a script."""


class StackFrame(NamedTuple):
    """A line of source in the stack of a call."""

    file: str
    line: int
    function: str
    is_python: bool = False
    end: tuple[int, int] = (0, 0)
    """The line and the column at which the running expression ends. Python knows them from 3.11 on."""
    variables: Mapping[str, str] = {}
    """Each local variable's value, in short."""


@dataclass(frozen=True, slots=True)
class OpenFile(ABC):
    pid: int
    descriptor: int
    path: str

    @abstractmethod
    def flags(self) -> int: ...

    @abstractmethod
    def is_locked(self) -> bool:
        """Whether a lock is held through this descriptor."""

    @abstractmethod
    def source(self) -> str:
        """Returns a path that reaches the file even if it has been deleted."""


@dataclass(frozen=True, slots=True)
class Lock:
    kind: str
    """`shared`, `exclusive`, `unlock`, or `query` for a call that only asks."""
    start: int
    length: int
    waits: bool


@dataclass(slots=True, eq=False)
class Process(ABC):
    """A watched process. Its threads share this record."""

    pid: int
    owner: str
    """The name that it, or its ancestor, was launched under."""
    parent: "Process | None" = None
    status: int | None = None
    """It is None while the process lives, and then its exit code, or minus the signal that ended it."""
    stopped: bool = False
    """Whether a stop signal has taken effect."""

    @abstractmethod
    def open_files(self) -> Iterator[OpenFile]:
        """Yields the files that it has open now. The system is asked each time, so `dup` and `fork` cannot mislead."""

    @abstractmethod
    def mapped_files(self) -> set[str]: ...

    @abstractmethod
    def peak_memory(self) -> int: ...

    def command(self) -> tuple[str, ...]:
        """Returns the file that it runs, and then its arguments, or nothing if they cannot be read."""
        return ()

    def handles_stop(self) -> bool:
        """Whether it would survive a request to end, because it handles or ignores that signal."""
        return False

    @abstractmethod
    def expose_clock_calls(self) -> None:
        """Makes each reading of a clock a visible call. Call it from `Watcher.executed`."""


@dataclass(slots=True, eq=False)
class Call(ABC):
    """One system call, with descriptors and relative paths resolved. The many spellings of a call share one `op`."""

    process: Process
    thread: int
    op: Op
    name: str
    """The system call itself, such as `pwrite64`."""
    arguments: tuple[int, ...]
    path: str = ""
    """The absolute path, with links resolved as the call resolves them. A pipe's or a socket's has no leading `/`."""
    other: str = ""
    """The new name of a `rename` or `link`, the text of a `symlink`, the source of a `copy`."""
    descriptor: int = -1
    flags: int = 0
    """Open flags, rename flags, the mode of an `allocate`, the number of a `signal`."""
    offset: int | None = None
    """It is None if the call uses the descriptor's own position."""
    length: int = 0
    """Bytes asked for, or the new size of a `truncate`."""
    result: int | None = None
    """It is None until the call returns, and minus errno if it fails."""
    answered: bool = False
    """Whether a watcher gave the result, and the kernel never made the call."""

    @abstractmethod
    def file(self, descriptor: int | None = None) -> OpenFile:
        """Returns the file that the call acts on, or another that its thread has open."""

    @abstractmethod
    def is_on_descriptor(self) -> bool:
        """Whether it acts on a descriptor, and so resolves no path."""

    @abstractmethod
    def position(self) -> int:
        """Returns the offset at which a `read` starts."""

    @abstractmethod
    def placement(self, size: int) -> tuple[int, bool]:
        """Returns where a `write` or `copy` will start in a file of this size, and whether it is synchronous."""

    @abstractmethod
    def written(self) -> bytes:
        """Returns the bytes that a `write` offers or, once it has returned, the ones that it wrote."""

    @abstractmethod
    def lock(self) -> Lock: ...

    @abstractmethod
    def command_line(self) -> list[str]:
        """Returns the first arguments of an `exec` that has not happened yet."""

    @abstractmethod
    def resolve(self, name: str) -> str:
        """Returns the absolute path that a name means to the calling thread."""

    @abstractmethod
    def concerns(self) -> int | None:
        """Returns the id of the process that a `signal` is for, or that an `open` or a `stat` asks about."""

    @abstractmethod
    def asks_time_of_day(self) -> bool: ...

    @abstractmethod
    def tell_time(self, nanoseconds: int) -> "Answer":
        """Stores the time where a `clock` call wants it."""

    @abstractmethod
    def exit_instead(self, status: int) -> None:
        """Ends the process in place of the call."""

    def stack(self, *, with_variables: bool = False) -> list[StackFrame]:
        """Returns the stack, innermost frame first, or nothing if it cannot be read.

        This takes milliseconds. In a large process, reading the variables too can take seconds.
        """
        return []

    def covers_shared_file(self) -> bool:
        """Whether the memory of a `protect` call may hold part of a file that is mapped shared."""
        return True

    @abstractmethod
    def await_result(self) -> None:
        """Waits for a running call whose result a watcher wants.

        The result stays None if the thread dies in the call.
        """


@dataclass(frozen=True, slots=True)
class Answer:
    """Skip the call and return this: minus errno for a failure."""

    result: int


@dataclass(frozen=True, slots=True)
class Hold:
    """Keep the thread stopped, until `Supervisor.release`."""


@dataclass(frozen=True, slots=True)
class Shorten:
    """Let a `write` or `copy` take only this many of its bytes. Later watchers still see it."""

    length: int


@dataclass(frozen=True, slots=True)
class Detour:
    """The watcher has replaced this call with another. When that returns, `finish` has the original call made again."""

    finish: Callable[[], None]


Decision = Answer | Hold | Shorten | Detour | None


class Watcher:
    """Sees the calls whose op is in `ops`. The calling thread is stopped while a method runs."""

    ops: frozenset[Op] = frozenset()
    names: frozenset[str] = frozenset()
    """Single system calls to see, where a whole op would stop too often."""
    dates_only = False
    """Whether it needs only the clock calls that ask for the time of day. The others are far more frequent."""
    order = 50
    """Lower numbers go first: confinement is 0, and what only observes comes after the faults."""

    def skims(self, thread: int, name: str, arguments: tuple[int, ...]) -> bool:
        """Lets a call's only watcher handle it undecoded, by returning True. That saves much of a stop's cost."""
        return False

    def before(self, call: Call) -> Decision:
        """The first watcher that decides wins; later ones do not see the call, until a hold is released."""
        return None

    def wants_result(self, call: Call) -> bool:
        """Whether `after` should be called. A result costs a second stop, so ask only where it matters."""
        return False

    def after(self, call: Call) -> Hold | None:
        """The call has returned, or was answered by a watcher."""
        return None

    def interrupted(self, call: Call) -> None:
        """Is called instead of `after` if a signal or a freeze cut the call short with nothing done.

        It may be made again.
        """

    def lets_pass(self, past: Sequence[Call]) -> int:
        """Returns how many of these calls a forked run may skip. By default, it skips none that this watcher would see.

        They are a program's execs, its writes to its output, and its calls on the case's folder that change nothing.
        """
        return next((index for index, call in enumerate(past) if call.op in self.ops), len(past))

    def join(self, past: Sequence[Call]) -> None:
        """Takes note of the calls that a forked run has skipped, all of which `lets_pass` has allowed."""
        for call in past:
            if call.op in self.ops:
                self.before(call)

    def idle(self) -> None:
        """A tick has interrupted the wait for an event."""

    def executed(self, process: Process) -> None:
        """The process has loaded a new program, and has not yet run it."""

    def exited(self, process: Process) -> None:
        """The process has ended, and its descriptors are closed."""


def ops(*names: Op) -> frozenset[Op]:
    return frozenset(names)
