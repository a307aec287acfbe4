"""What the rest of the harness may ask of a back end."""

import errno
import os
import select
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, TypeVar, get_args

from harness.backends.events import Answer, Call, Op, Process, Watcher
from harness.errors import CannotJudge

T = TypeVar("T")

Ability = Literal[
    "see calls",
    "fail calls",
    "emulate sharing",
    "hide processes",
    "set clocks",
    "record writes",
    "replace open files",
    "see the calls of git and uv",
    "confine a shell",
    "make links",
]
"""What a step may need, beyond starting, freezing and killing processes and reading their output."""


@dataclass(frozen=True)
class Capability:
    """One line of `probe`."""

    name: str
    works: bool
    detail: str
    required: bool = True


class Fence(Watcher):
    """Keeps processes inside one folder, and away from the network and from other processes."""

    refused: dict[str, None]
    """The first things that were refused, in words, since they can explain a target's failure."""


class Timekeeper(Watcher, ABC):
    """Serves clocks, sleeps, random bytes and process ids, so that they depend only on a schedule."""

    elapsed: int
    """The virtual time that has passed, in nanoseconds."""

    @abstractmethod
    def launching(self) -> None: ...

    @abstractmethod
    def sleepers(self) -> list[tuple[int, Call]]:
        """Returns each sleeping call with the nanoseconds that it has left, the first to wake first."""

    @abstractmethod
    def wake(self, call: Call) -> None:
        """Moves the time on to the end of this sleep."""

    @abstractmethod
    def pass_a_call(self) -> None: ...

    @abstractmethod
    def pass_real_wait(self, nanoseconds: int) -> None: ...

    @abstractmethod
    def wake_the_due(self) -> bool:
        """Wakes one sleeper whose time has come, so that two never run together."""

    @abstractmethod
    def skip_to_next_waking(self) -> bool: ...


class MappingGuard(Watcher):
    """Reports each access through a shared mapping as a call. A system call that is given such memory gets EFAULT."""

    ops = frozenset[Op](["map"])
    order = 2000


class FolderEvents(ABC):
    @abstractmethod
    def add(self, folder: str, label: str) -> None:
        """Reports changes directly in the folder from now on, under this relative path."""

    @abstractmethod
    def take(self) -> Iterator[tuple[str, bool]]:
        """Yields each changed path, and whether it may now name another file.

        If events were lost, it yields the top folder.
        """


class Launch(NamedTuple):
    """A program for a fork server to start."""

    start: Callable[[], Process]
    folder: Path
    """The folder that holds everything which may differ from one run to the next."""
    links: Sequence[str]
    """The symbolic links in that folder."""
    output: Path
    seconds: float
    time: Timekeeper | None = None
    """The virtual clock, for runs that have one."""


class Inheritance(NamedTuple):
    """What a fork that loads no program takes over from the harness's caller."""

    descriptors: Mapping[int, str]
    """The caller's open descriptors, with their paths."""
    protected: str
    """A folder that the fork must not reach through any descriptor or mapping of the caller's."""


class ForkServer:
    """Holds a started program, and forks runs from it. This base class holds none, so every run starts afresh.

    A fork has the process ids, the seeds and the starting time of the program that is held.
    """

    note = ""
    """If runs cannot be forked, one line that says why."""

    @property
    def is_ours(self) -> bool:
        """Whether this process holds the program. It is false in a worker that was forked from the one that does."""
        return True

    def fork(self, supervisor: "Supervisor", fence: Fence, watchers: Sequence[Watcher]) -> Process | None:
        """Forks a run, or returns None if it must start afresh. Call it while nothing else runs."""
        return None

    def close(self) -> None:
        """Ends the program that it holds."""


class Supervisor(AbstractContextManager["Supervisor"]):
    """Runs processes, and shows their calls to watchers. Leaving it kills whatever is still running."""

    unseen: Collection[str] = ()
    """The programs that ran without their calls being seen."""

    @abstractmethod
    def launch(self, owner: str, body: Callable[[], None], *, cwd: Path, stdio: Sequence[int]) -> Process:
        """Runs `body` in a watched child, whose only descriptors are copies of the three in `stdio`."""

    def run(
        self, owner: str, command: Sequence[str], *, cwd: Path, environment: Mapping[str, str], stdio: Sequence[int]
    ) -> Process:
        return self.launch(owner, partial(execute, command, environment), cwd=cwd, stdio=stdio)

    def call(
        self, owner: str, body: Callable[[], None], *, cwd: Path, stdio: Sequence[int], inheritance: Inheritance
    ) -> Process:
        """Works like `launch`, for a user's function whose objects may hold descriptors.

        None of those can change a file.
        """
        raise CannotJudge("this back end cannot run a function")

    def fork_server(self, fence: Fence, launch: Launch) -> ForkServer:
        """Runs the program until it would change the folder. Leave this supervisor before the first fork."""
        return ForkServer()

    @abstractmethod
    def watch(self, *watchers: Watcher) -> None: ...

    @abstractmethod
    def unwatch(self, watcher: Watcher) -> None: ...

    @abstractmethod
    def watchers_aside(self) -> AbstractContextManager[None]:
        """Removes all watchers for the length of the block."""

    def spare(self, owner: str, watcher: Watcher, ops: Collection[Op]) -> None:
        """Says that the watcher does not need these calls of this owner's, so that they need not stop for it."""

    @abstractmethod
    def step(self, *, block: bool = True) -> bool:
        """Handles one event. Returns False if none came before the next tick."""

    @abstractmethod
    def run_until(self, done: Callable[[], object], seconds: float) -> bool:
        """Handles events until `done` holds. Returns False if time runs out first, or no process is left."""

    @abstractmethod
    def freeze(self) -> None:
        """Returns once no thread can run. The next `step` thaws them."""

    @abstractmethod
    def at_rest(self, owner: str | None = None) -> bool:
        """Whether every thread is waiting, so that nothing more will happen until the harness acts."""

    @abstractmethod
    def is_held(self, call: Call) -> bool: ...

    @abstractmethod
    def release(self, call: Call, answer: Answer | None = None) -> None:
        """Lets a held call go on to the remaining watchers, or answers it."""

    @abstractmethod
    def living(self, owner: str | None = None) -> list[Process]: ...

    @abstractmethod
    def unheld(self) -> set[Process]:
        """Returns the processes that have a thread which the harness is not holding."""

    @property
    @abstractmethod
    def alone(self) -> bool:
        """Whether there is just one thread."""

    @abstractmethod
    def process_of(self, thread: int) -> Process | None: ...

    @abstractmethod
    def path_of(self, thread: int, descriptor: int) -> str: ...

    @abstractmethod
    def signal(
        self, process: Process, what: Literal["kill", "stop", "interrupt", "pause", "resume"], at: Call | None = None
    ) -> None:
        """Sends a signal. `stop` asks the process to end, and `interrupt` is Ctrl-C to its whole process group.

        `at` is a call at which a thread is stopped. Where it can, that thread takes the signal as the call returns.
        """

    @abstractmethod
    def pipe(self, size: int) -> tuple[int, int, str]:
        """Returns a non-blocking end to read, an end to write, and the `path` that calls on the pipe have."""

    def read(self, reader: int, size: int) -> bytes:
        """Reads from a `pipe`. Raises BlockingIOError if it is empty. At its end, the caller must close it."""
        return os.read(reader, size)

    def give_handle(self, process: Process, path: Path, share: int) -> None:
        """Makes the process hold the file for reading, with this Windows share mode, except while all is frozen."""
        raise CannotJudge("only Windows has share modes")

    @abstractmethod
    def fence(self, folder: Path) -> Fence: ...

    def guard_mappings(
        self, wants: Callable[[Process, str], bool], *, stores_only: bool = False
    ) -> MappingGuard | None:
        """Returns a watcher that guards the mappings for which `wants` holds, or None if this system cannot."""
        return None

    def awaits_real_time(self, *, alarms_too: bool = False) -> bool:
        """Whether a thread is in a wait that a timeout will end, or with `alarms_too`, that a timer may."""
        return False

    @contextmanager
    def in_lockstep(self, tick: float) -> Iterator[None]:
        """Prepares for a block in which only one thread runs at a time."""
        yield

    @abstractmethod
    def timekeeper(self, seed: int, epoch: float, *, dates_only: bool = False) -> Timekeeper:
        """Returns a virtual clock. With `dates_only`, the clocks that measure lengths of time stay real."""


class Backend(ABC):
    name: str
    abilities: frozenset[Ability]
    sees = frozenset[Op](get_args(Op))
    """The calls that a fault or a trigger can pick out."""
    has_share_modes = False
    """Whether the system itself keeps Windows's sharing rules, so that `give_handle` works."""

    @abstractmethod
    def probe(self) -> list[Capability]:
        """Finds out what this machine supports by trying it."""

    @abstractmethod
    def isolated(self, function: Callable[[], T]) -> T:
        """Calls `function`, perhaps in a process of its own. Nothing outlives it, and its result must pickle."""

    def isolated_worker(self, work: Callable[[], None], folder: Path, own: Path) -> None:
        """Works like `isolated`, but `work` sees `own` in place of `folder`, and has a network of its own.

        Its processes get ids that none of the caller's has had. Raises CannotJudge where that cannot be arranged.
        """
        raise CannotJudge("this back end cannot keep workers apart")

    @abstractmethod
    def supervisor(self, watchers: Iterable[Watcher] = (), *, ops: Iterable[Op] = (), tick: float = 0.05) -> Supervisor:
        """Returns a supervisor, for use inside `isolated`.

        `ops` names the calls that watchers added later will need.
        """

    def open_descriptors(self) -> dict[int, str]:
        """Returns this process's open descriptors, with their paths."""
        return {}

    def folder_events(self) -> FolderEvents | None:
        return None

    @abstractmethod
    def offline_prefix(self) -> list[str]:
        """Returns a command prefix that hides the network and other processes, where that is possible."""

    @abstractmethod
    def end_with_parent(self) -> None: ...

    @abstractmethod
    def peak_memory(self) -> int:
        """Returns this process's peak memory."""

    def await_input(self, seconds: float | None) -> None:
        """Waits on an actor's standard input, which is a pipe. It may consume what arrives."""
        select.select([0], [], [], seconds)

    def suspend_self(self) -> None:
        """Suspends an actor's own process, and returns once the supervisor has resumed it."""
        os.kill(os.getpid(), signal.SIGSTOP)

    @contextmanager
    def locked(self, path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
        """Locks a file or folder, which the holder may remove. Raises FileNotFoundError if an earlier holder has."""
        descriptor = os.open(path, os.O_RDONLY)
        try:
            self.lock(descriptor, shared=shared, wait=wait)
            if not os.path.samestat(os.fstat(descriptor), path.stat()):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
            yield
        finally:
            os.close(descriptor)

    @abstractmethod
    def lock(self, descriptor: int, *, shared: bool = False, wait: bool = True) -> None:
        """Locks a file until it is closed. Without `wait`, raises BlockingIOError if it is taken."""

    @abstractmethod
    def has_read_lock(self, file: BinaryIO, offset: int) -> bool:
        """Whether another process has a shared lock on that byte."""

    @abstractmethod
    def copy(self, reader: int, writer: int) -> None:
        """Copies a whole file, by sharing its blocks where the file system can."""


def execute(command: Sequence[str], environment: Mapping[str, str]) -> None:
    """Replaces this process with the command. It serves as a body for `launch`."""
    try:
        os.execvpe(command[0], list(command), environment)
    except OSError as error:
        os.write(2, os.fsencode(f"{command[0]}: {error.strerror}\n"))
        os._exit(127 if error.errno == errno.ENOENT else 126)
