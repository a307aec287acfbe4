"""What differs between systems in starting, finding and ending the processes of one case."""

import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from harness.backends.portable.events import Member, Opened
from harness.errors import CannotJudge


class Family(ABC):
    @abstractmethod
    def __init__(self, secret: str) -> None: ...

    @abstractmethod
    def start(
        self, owner: str, command: Sequence[str], cwd: Path, environment: Mapping[str, str], stdio: Sequence[int]
    ) -> "subprocess.Popen[bytes]": ...

    @abstractmethod
    def newcomers(self, known: Mapping[int, Member]) -> dict[int, str]:
        """Returns the owner of each living descendant that is not in `known`, even if its parent has gone."""

    @abstractmethod
    def has_ended(self, process: psutil.Process) -> bool: ...

    @abstractmethod
    def is_running(self, process: psutil.Process) -> bool:
        """Whether it is known to want a processor now."""

    @abstractmethod
    def suspend(self, process: psutil.Process) -> None: ...

    @abstractmethod
    def ask_to_stop(self, process: Member, relatives: Sequence[Member]) -> None: ...

    @abstractmethod
    def pipe(self, size: int) -> tuple[int, int]: ...

    @abstractmethod
    def read(self, reader: int, size: int) -> bytes:
        """Raises BlockingIOError if nothing is there yet."""

    @abstractmethod
    def close(self) -> None:
        """Returns once all its processes have ended. They end too if the harness is killed."""

    def files_of(self, process: psutil.Process) -> dict[int, Opened]:
        """Returns the open files, by descriptor, of a process that has no agent to report them."""
        with suppress(psutil.Error):
            return {file.fd: Opened(file.path, getattr(file, "flags", os.O_RDWR)) for file in process.open_files()}
        return {}

    def give_handle(self, process: Member, path: Path, share: int) -> None:
        raise CannotJudge("only Windows has share modes")

    def lift_handles(self) -> None:  # noqa: B027
        """Takes back the handles that were given, so that the harness can read and change their files."""

    def restore_handles(self) -> None:  # noqa: B027
        pass
