"""The event loop of a case. It runs the processes until a condition holds, and can freeze them for inspection."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.backends.base import Supervisor, Timekeeper
from harness.backends.events import Call, Process, Watcher


class Loop:
    def __init__(self, tracer: Supervisor, folder: Path) -> None:
        self.tracer = tracer
        self.commands: set[str] = set()
        """The names of the target's commands, each of which owns its processes."""
        self.due: deque[Callable[[], None]] = deque()
        """Callbacks to run before any process moves on."""
        self.held: list[Call] = []
        """The calls at which triggers hold a process while their steps run."""
        self.recorders: list[Watcher] = []
        """These watchers also see what the user's shell steps do."""
        self.pump: Callable[[], bool] = tracer.step
        """Lets the case move on a little, and returns False if nothing happened."""
        self.timekeeper: Timekeeper | None = None
        self.on_freeze: Callable[[list[Process]], None] = lambda living: None
        self.is_idle = False
        self._folder, self._began, self._frozen_seconds = folder, time.monotonic(), 0.0
        self._frozen_since: float | None = None

    def launch(self, owner: str, body: Callable[[], None], stdio: Sequence[int]) -> Process:
        if self.timekeeper:
            self.timekeeper.launching()
        return self.tracer.launch(owner, body, cwd=self._folder, stdio=stdio)

    def let_go(self, owner: str) -> None:
        """Releases the owner's held calls, since a process that is to end in good order must be free to run."""
        for call in self.held:
            if call.process.owner == owner:
                self.tracer.release(call)

    def is_target(self, process: Process) -> bool:
        return process.owner in self.commands

    def target_processes(self) -> list[Process]:
        return [process for process in self.tracer.living() if self.is_target(process)]

    def clock(self) -> float:
        """Returns the time without the time spent frozen, so that the harness's own work is never taken for a stall."""
        return time.monotonic() - self._frozen_seconds

    def age(self) -> float:
        """The seconds that reports show. They stand still while the case is frozen, so they never run backwards."""
        return (self._frozen_since or time.monotonic()) - self._frozen_seconds - self._began

    def wait(self, done: Callable[[], object], seconds: float) -> bool:
        """Runs the case until `done` holds. Returns False if time runs out first, or no process is left."""
        deadline = self.clock() + seconds
        while True:
            if self.due:
                began = self.clock()
                self.due.popleft()()
                deadline += self.clock() - began
            elif done():
                return True
            elif self.clock() > deadline or not self.tracer.living():
                return False
            else:
                self.is_idle = not self.pump()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        if self._frozen_since is not None:
            yield
            return
        began = self._frozen_since = time.monotonic()
        try:
            self.tracer.freeze()
            self.on_freeze(self.tracer.living())
            yield
        finally:
            self._frozen_seconds += time.monotonic() - began
            self._frozen_since = None
