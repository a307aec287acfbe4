"""The portable back end, as the rest of the harness sees it. Each system's module completes it."""

import compileall
import errno
import gc
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TypeVar

import psutil

from harness.backends.base import Ability, Backend, Capability
from harness.backends.events import Answer, Call, Decision, Op, Watcher, ops
from harness.backends.portable.family import Family
from harness.backends.portable.supervisor import SEEN, AgentSupervisor
from harness.errors import CannotJudge, UsageError

T = TypeVar("T")

_CHUNK_BYTES = 2**20
_PROBE = "import sqlite3\ntry: sqlite3.connect('probe.db')\nexcept sqlite3.OperationalError: raise SystemExit(7)"


class Portable(Backend):
    name = "portable"
    abilities = frozenset[Ability]({"see calls", "fail calls", "emulate sharing"})
    sees = SEEN
    family: type[Family]

    def probe(self) -> list[Capability]:
        try:
            works, detail = self._fail_one_open() == 7, "SQLite's open went ahead in a real child"
        except CannotJudge as error:
            works, detail = False, str(error)
        return [Capability("agent", works, "it failed SQLite's open in a real Python child" if works else detail)]

    def _fail_one_open(self) -> int | None:
        with tempfile.TemporaryDirectory() as folder, open(os.devnull, "r+b") as null:
            with self.supervisor([_RefuseOpens()]) as supervisor:
                command, stdio = [sys.executable, "-c", _PROBE], [null.fileno()] * 3
                child = supervisor.run("probe", command, cwd=Path(folder), environment={}, stdio=stdio)
                supervisor.run_until(lambda: child.status is not None, 60)
            return child.status

    def isolated(self, function: Callable[[], T]) -> T:
        """Calls the function in this process.

        This supervisor reaps only its own children, so it needs no process to itself.
        """
        try:
            return function()
        except (CannotJudge, UsageError) as error:
            failure = type(error)(str(error))
        except Exception as error:
            failure = CannotJudge(f"the harness failed: {error!r}\n{traceback.format_exc()}")
        finally:
            gc.collect()  # What it left open would keep its folder from being removed.
        raise failure

    def supervisor(
        self, watchers: Iterable[Watcher] = (), *, ops: Iterable[Op] = (), tick: float = 0.05
    ) -> AgentSupervisor:
        if unseen := (wanted := frozenset(ops)) - self.sees:
            raise CannotJudge(f"the portable back end cannot see `{min(unseen)}` calls")
        _compile_agent()
        return AgentSupervisor(self.family, watchers, wanted, tick)

    def offline_prefix(self) -> list[str]:
        return []

    def end_with_parent(self) -> None:
        raise CannotJudge("forked workers need the tracer")

    def peak_memory(self) -> int:
        memory = psutil.Process().memory_info()
        return int(getattr(memory, "peak_wset", memory.rss))

    def suspend_self(self) -> None:
        psutil.Process().suspend()

    def copy(self, reader: int, writer: int) -> None:
        with open(reader, "rb", closefd=False) as source, open(writer, "wb", closefd=False) as copy:
            while chunk := source.read(_CHUNK_BYTES):
                copy.write(chunk)


class _RefuseOpens(Watcher):
    ops = ops("open")

    def before(self, call: Call) -> Decision:
        return Answer(-errno.EROFS)


@cache
def _compile_agent() -> None:
    """Compiles the agent ahead of time, since a case may not write bytecode here."""
    for folder in ("agent", "site"):
        compileall.compile_dir(Path(__file__).with_name(folder), quiet=2)
