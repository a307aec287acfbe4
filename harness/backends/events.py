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
    "inquire", "access",
]  # fmt: skip
"""An `access` is no system call, but a load or a store through a mapping that is guarded."""


DELETED = " (deleted)"
"""Ends the path of an open file that has lost its name."""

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
        """A path that reaches the file even if it has no name."""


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
    """None while it lives; then its exit code, or minus the signal that ended it."""
    stopped: bool = False
    """Whether a stop signal has taken effect."""

    @abstractmethod
    def open_files(self) -> Iterator[OpenFile]:
        """As they are now. Nothing is tracked, so `dup` and `fork` cannot mislead."""

    @abstractmethod
    def mapped_files(self) -> set[str]: ...

    @abstractmethod
    def peak_memory(self) -> int: ...

    def command(self) -> tuple[str, ...]:
        """The file that it runs, and then its arguments. Empty where they cannot be read."""
        return ()

    def handles_stop(self) -> bool:
        """Whether it would live through being asked to end, with a handler or by ignoring that."""
        return False

    @abstractmethod
    def expose_clock_calls(self) -> None:
        """Call it from `Watcher.executed`, and each reading of a clock becomes a call."""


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
    """Absolute, links resolved as the call resolves them. A pipe or a socket has a name with no `/` first."""
    other: str = ""
    """The new name of a `rename` or `link`, the text of a `symlink`, the source of a `copy`."""
    descriptor: int = -1
    flags: int = 0
    """Open flags, rename flags, the mode of an `allocate`, the number of a `signal`."""
    offset: int | None = None
    """None where the call uses the descriptor's own position."""
    length: int = 0
    """Bytes asked for, or the new size of a `truncate`."""
    result: int | None = None
    """None until the call returns; minus errno on failure."""
    answered: bool = False
    """Whether a watcher gave the result, and the kernel never made the call."""

    @abstractmethod
    def file(self, descriptor: int | None = None) -> OpenFile:
        """The file that the call acts on, or another that its thread has open."""

    @abstractmethod
    def is_on_descriptor(self) -> bool:
        """Whether it follows no path."""

    @abstractmethod
    def position(self) -> int:
        """Where a `read` starts."""

    @abstractmethod
    def placement(self, size: int) -> tuple[int, bool]:
        """Where a `write` or `copy` will start in a file of this size, and whether it syncs itself."""

    @abstractmethod
    def written(self) -> bytes:
        """The bytes that a `write` offers or, once it has returned, the ones that it wrote."""

    @abstractmethod
    def lock(self) -> Lock: ...

    @abstractmethod
    def command_line(self) -> list[str]:
        """The first arguments of an `exec` that has not happened yet."""

    @abstractmethod
    def resolve(self, name: str) -> str:
        """The absolute path that a name means to the calling thread."""

    @abstractmethod
    def concerns(self) -> int | None:
        """The process that a `signal` is for, or that an `open` or a `stat` asks about."""

    @abstractmethod
    def asks_time_of_day(self) -> bool: ...

    @abstractmethod
    def tell_time(self, nanoseconds: int) -> "Answer":
        """Stores the time where a `clock` call wants it."""

    @abstractmethod
    def exit_instead(self, status: int) -> None:
        """Ends the process in place of the call."""

    def stack(self) -> list[StackFrame]:
        """The innermost frame first, or none where they cannot be read. It takes milliseconds."""
        return []

    def covers_shared_file(self) -> bool:
        """Whether the memory of a `protect` call may hold part of a file that is mapped shared."""
        return True

    @abstractmethod
    def await_result(self) -> None:
        """For a call that is running, and whose result a watcher wants. It stays None if the thread dies in it."""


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
    """The watcher has put another call in this one's place. When that returns, `finish` has the first one made anew."""

    finish: Callable[[], None]


Decision = Answer | Hold | Shorten | Detour | None


class Watcher:
    """Sees the calls whose op is in `ops`. The calling thread is stopped while a method runs."""

    ops: frozenset[Op] = frozenset()
    names: frozenset[str] = frozenset()
    """Single system calls to see, where a whole op would stop too often."""
    dates_only = False
    """Of the calls that name a clock, it needs only those for the time of day. The others are far more."""
    order = 50
    """Lower goes first: confinement is 0, and what only observes comes after the faults."""

    def skims(self, thread: int, name: str, arguments: tuple[int, ...]) -> bool:
        """Asked of a call's only watcher. True lets the call go undecoded, which saves much of a stop's cost."""
        return False

    def before(self, call: Call) -> Decision:
        """The first watcher that decides wins; later ones do not see the call, until a hold is released."""
        return None

    def wants_result(self, call: Call) -> bool:
        """A result costs a second stop, so ask only where it matters."""
        return False

    def after(self, call: Call) -> Hold | None:
        """The call has returned, or was answered by a watcher."""
        return None

    def interrupted(self, call: Call) -> None:
        """In place of `after`: a signal or a freeze cut the call short, with nothing done. It may be made anew."""

    def lets_pass(self, past: Sequence[Call]) -> int:
        """How many of these calls a forked run may have behind it. By default, none that this watcher would see.

        They are a start's execs, its writes to its output, and its calls on the case's folder, which change nothing.
        """
        return next((index for index, call in enumerate(past) if call.op in self.ops), len(past))

    def join(self, past: Sequence[Call]) -> None:
        """The run is forked from a program that has made these calls, all of which `lets_pass` has allowed."""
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
