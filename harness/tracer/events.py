"""What the tracer hands to the rest of the harness: resolved calls, and the decisions that it takes back."""

from dataclasses import dataclass
from typing import Literal

Op = Literal[
    "open", "close", "read", "write", "copy", "truncate", "allocate", "sync", "sync-all", "map", "lock",
    "rename", "link", "symlink", "unlink", "mkdir", "rmdir", "mknod", "attributes", "stat", "list",
    "exec", "signal", "connect", "bind", "sleep", "timed-wait", "clock", "random",
]  # fmt: skip


@dataclass(slots=True, eq=False)
class Process:
    """A traced process. Its threads share this record."""

    pid: int
    owner: str
    """The name that it, or its ancestor, was launched under."""
    parent: "Process | None" = None
    status: int | None = None
    """None while it lives; then its exit code, or minus the signal that ended it."""
    stopped: bool = False
    """Whether a stop signal has taken effect."""


@dataclass(slots=True, eq=False)
class Call:
    """One system call, with descriptors and relative paths resolved. The many spellings of a call share one `op`."""

    process: Process
    thread: int
    op: Op
    name: str
    """The system call itself, such as `pwrite64`."""
    arguments: tuple[int, ...]
    path: str = ""
    """Absolute, links resolved as the call resolves them. For a descriptor, what /proc shows, such as `pipe:[7]`."""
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


@dataclass(frozen=True, slots=True)
class Answer:
    """Skip the call and return this: minus errno for a failure."""

    result: int


@dataclass(frozen=True, slots=True)
class Hold:
    """Keep the thread stopped, until `Tracer.release`."""


Decision = Answer | Hold | None


class Watcher:
    """Sees the calls whose op is in `ops`. The calling thread is stopped while a method runs."""

    ops: frozenset[Op] = frozenset()
    names: frozenset[str] = frozenset()
    """Single system calls to see, where a whole op would stop too often."""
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

    def idle(self) -> None:
        """A tick has interrupted the tracer's wait."""

    def executed(self, process: Process) -> None:
        """The process has loaded a new program, and has not yet run it."""

    def exited(self, process: Process) -> None:
        """The process has ended, and its descriptors are closed."""


def ops(*names: Op) -> frozenset[Op]:
    return frozenset(names)
