"""What each system must provide. The methods that look at processes work on any, and Linux has faster ones."""

import os
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import psutil

POLL_SECONDS = 0.1

Wait = Callable[[float | None], None]


class Holder(NamedTuple):
    pid: int
    deleted: bool
    """Whether the file that it holds has since been deleted."""


class System(ABC):
    binary: int
    """The flag without which `os.open` would translate line endings."""
    stop_signals: tuple[signal.Signals, ...]
    detached: dict[str, Any]
    """What `Popen` needs for a child that outlives the terminal."""
    passes_descriptors: bool
    sees_deleted_files = False
    """Whether `holders` can find a process that has a deleted file open."""
    venv_python: str

    @abstractmethod
    def default_home(self) -> Path: ...

    @abstractmethod
    def site_folders(self, venv: Path, names_in: Callable[[Path], list[str]]) -> list[Path]: ...

    @abstractmethod
    def is_plain_name(self, name: str) -> bool:
        """Whether one part of a path means a file of just that name."""

    @abstractmethod
    def shell_line(self, words: list[str]) -> str: ...

    @abstractmethod
    def write_terminal(self, descriptor: int, data: bytes) -> int:
        """Writes UTF-8 to the terminal."""

    @abstractmethod
    def is_interactive(self, descriptor: int) -> bool:
        """Whether it is a terminal that understands escape codes."""

    @abstractmethod
    def open_lock_file(self, path: Path) -> int:
        """Opens or creates a lock file, in such a way that it can be removed while it is open."""

    @abstractmethod
    def lock_whole_file(self, descriptor: int, *, shared: bool = False) -> bool:
        """Tries once for the lock that Hermes takes on this system. Closing the file releases it."""

    @abstractmethod
    def lock_attributed(self, descriptor: int) -> bool: ...

    @abstractmethod
    def range_owner(self, descriptor: int) -> int | None:
        """
        Returns the pid of another process with a byte-range lock on the file, or 0 if the system does not say whose.
        """

    @abstractmethod
    def write_at_start(self, descriptor: int, data: bytes) -> None: ...

    @abstractmethod
    def flush(self, descriptor: int) -> None: ...

    @abstractmethod
    def open_to_flush(self, path: Path) -> int | None:
        """Opens a file or a folder for syncing, or returns None if the system cannot sync it."""

    @abstractmethod
    def keep_owner(self, draft: Path, old: os.stat_result) -> None: ...

    def other_owner(self, home: Path) -> int | None:
        """Returns the home's owner, if that is another user and we can give files away."""
        return None

    def give(self, path: Path, folder: os.stat_result) -> None:
        raise NotImplementedError

    def is_writable(self, path: Path, home: Path) -> bool:
        """Whether the home's owner can write to it, without the powers of an administrator."""
        path.stat()  # What is not there raises, and does not pass for read-only.
        return os.access(path, os.W_OK)

    @abstractmethod
    def remove_tree(self, folder: Path) -> None: ...

    @abstractmethod
    def ask_to_stop(self, pid: int) -> None: ...

    def terminate(self, pid: int, seconds: float) -> bool:
        started = self.start_time(pid)
        with suppress(ProcessLookupError):
            self.ask_to_stop(pid)
        for _ in range(int(seconds / POLL_SECONDS)):
            if started is None or self.start_time(pid) != started:
                return True
            time.sleep(POLL_SECONDS)
        return False

    def retry_clock(self) -> float:
        """Measures the time that a failed attempt takes, where that counts as waiting."""
        return 0

    def waiter(self, folder: Path) -> Wait:
        """Returns a function that sleeps until a file may have arrived in the folder, or a request to stop has."""
        return lambda seconds: time.sleep(seconds or POLL_SECONDS)

    def holders(self, paths: Collection[Path]) -> set[Holder]:
        import psutil

        watched = {os.path.normcase(path) for path in paths}
        found = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                files = process.open_files() if process.pid != os.getpid() else []
                if watched & {os.path.normcase(file.path) for file in files}:
                    found.add(Holder(process.pid, False))
        return found

    def exists(self, pid: int) -> bool:
        import psutil

        return psutil.pid_exists(pid)

    def start_time(self, pid: int) -> int | None:
        """Returns the process's start time, in the unit that Hermes records on this system."""
        with suppress(OSError, ValueError), _inspecting(pid) as process:
            return None if process.status() == "zombie" else round(process.create_time() * 100)
        return None

    def command_line(self, pid: int) -> list[str]:
        with _inspecting(pid) as process:
            return process.cmdline()

    def working_folder(self, pid: int) -> str:
        with _inspecting(pid) as process:
            return process.cwd()

    def runs_for(self, pid: int, spawned: int) -> bool:
        """Whether `pid` is the program that was started as `spawned`."""
        return pid == spawned


@contextmanager
def _inspecting(pid: int) -> "Iterator[psutil.Process]":
    import psutil

    try:
        yield psutil.Process(pid)
    except psutil.Error as error:
        raise OSError(f"process {pid} cannot be inspected") from error
