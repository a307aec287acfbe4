"""The copy of the home, and confined runs in it. Every run uses the same path, so files that name it agree."""

import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.backends import backend
from harness.backends.base import Supervisor
from harness.backends.events import Answer, Call, Decision, Watcher, ops
from harness.errors import UsageError
from harness.sweep.disk.content import content_of
from harness.sweep.disk.recorder import Recorder
from harness.sweep.disk.stage import Showcase
from harness.sweep.disk.tree import Tree, scan

BACKGROUND_SECONDS = 10.0
_OUTPUT_KEPT, _OUTPUT_MAX = 2_000, 1 << 20
_LINES_SHOWN = 5


class Outcome(NamedTuple):
    status: int | None
    """None if it ran out of time."""
    output: str
    left_running: bool
    refused: list[str]
    recorder: Recorder | None

    def last_lines(self) -> list[str]:
        return [line for line in self.output.splitlines() if line.strip()][-_LINES_SHOWN:]

    def ending(self) -> str:
        if self.status is None:
            return "did not end in time"
        return f"exited {self.status}" if self.status >= 0 else f"died of signal {-self.status}"


class _InstantSyncs(Watcher):
    """The model says what a sync saves. Making it real would only keep every rerun waiting for the disk."""

    order = Recorder.order + 1
    ops = ops("sync", "sync-all")

    def __init__(self, folder: Path) -> None:
        self._inside = f"{folder}/"

    def before(self, call: Call) -> Decision:
        return Answer(0) if call.op == "sync-all" or call.path.startswith(self._inside) else None


class Workspace:
    def __init__(self, original: str, scratch: Path) -> None:
        self.scratch = scratch
        self.home = scratch / "case/home"
        self.home.parent.mkdir()
        self._stage = Showcase(self.home)
        self.reached_from_home = [original]
        """The home itself, and what its links lead to. A change that is refused there is one that we cannot judge."""
        try:
            self.before = scan(original)
        except OSError as error:
            raise UsageError(f"cannot copy {error.filename or original}: {error.strerror}") from error
        for path, node in self.before.items():
            if node.kind == "link":
                text = self._link_text(original, path, os.fsdecode(bytes(node.content)))
                self.before[path] = node._replace(content=content_of(os.fsencode(text)))
        elsewhere = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR")
        self._environment = {name: value for name, value in os.environ.items() if name not in elsewhere} | {
            "HERMES_HOME": str(self.home),
            "PWD": str(self.home),
            "HOME": str(scratch / "case/user"),
            "TMPDIR": str(scratch / "case/tmp"),
            # Python shrugs off a failure to cache a module from the home, which would look like unfinished work.
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    def _link_text(self, original: str, path: str, text: str) -> str:
        """A link into the home leads into the copy, and a link out of it still leads where it did."""
        if not os.path.isabs(text) and os.path.normpath(Path(path).parent / text).split("/")[0] != "..":
            return text
        target = Path(os.path.realpath(Path(original, path)))
        if target.is_relative_to(original):
            return str(self.home / target.relative_to(original))
        self.reached_from_home.append(str(target))
        return str(Path(original, path).parent / text)

    def show(self, tree: Tree) -> None:
        """Puts a state in the home, with an empty HOME and TMPDIR beside it."""
        self._stage.show(tree)
        for other in self.home.parent.iterdir():
            if other != self.home:
                other.unlink() if other.is_symlink() else Showcase(other).remove()
        for name in ("HOME", "TMPDIR"):
            os.mkdir(self._environment[name])

    def read(self) -> Tree:
        return self._stage.read() if os.path.lexists(self.home) else {}

    def require_program(self, name: str) -> None:
        search = os.pathsep.join(str(self.home / each) for each in os.get_exec_path(self._environment))
        if not shutil.which(self.home / name if "/" in name else name, path=search):
            hint = "; a relative path starts from --home" if "/" in name and not os.path.isabs(name) else ""
            raise UsageError(f"{name}: no such program, or not executable{hint}")

    def run(
        self,
        command: Sequence[str],
        seconds: float,
        *watchers: Watcher,
        recording: Callable[[str], bool] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> Outcome:
        """Waits for background children too. With `recording`, an ignore predicate, the run is recorded."""
        with (
            open(os.devnull, "rb") as nothing,
            open(self.scratch / "output", "a+b", buffering=0) as file,
            backend().supervisor([*watchers, _InstantSyncs(self.home.parent)]) as tracer,
        ):
            output = file.fileno()
            os.ftruncate(output, 0)
            confinement = tracer.fence(self.home.parent)
            recorder = Recorder(tracer, self.home, recording) if recording else None
            tracer.watch(confinement, *[recorder] if recorder else [])
            process = tracer.run(
                "command",
                command,
                cwd=self.home,
                environment={**self._environment, **(variables or {})},
                stdio=(nothing.fileno(), output, output),
            )
            _wait(tracer, lambda: process.status is not None, seconds, output)
            status = process.status
            if status is not None:
                _wait(tracer, lambda: False, min(seconds, BACKGROUND_SECONDS), output)
            tail = os.pread(output, _OUTPUT_KEPT, max(os.fstat(output).st_size - _OUTPUT_KEPT, 0))
            text = tail.decode(errors="replace").replace(f"{self.home}/", "")
            return Outcome(status, text, bool(tracer.living()), list(confinement.refused), recorder)


def _wait(tracer: Supervisor, done: Callable[[], bool], seconds: float, output: int) -> None:
    deadline = time.monotonic() + seconds
    while not tracer.run_until(done, 0.05) and tracer.living() and time.monotonic() < deadline:
        if os.fstat(output).st_size > _OUTPUT_MAX:
            os.ftruncate(output, 0)  # A program that prints without end must not fill the disk.
