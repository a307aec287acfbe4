"""The workspace of the `sweep` command: a confined copy of the user's folder."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from stat import S_ISLNK

from harness.backends import backend
from harness.backends.base import ForkServer
from harness.backends.events import Answer, Call, Decision, Watcher, ops
from harness.errors import CannotJudge, UsageError
from harness.state.content import content_of
from harness.state.tree import Tree, scan
from harness.sweep.disk.folder import StateFolder
from harness.sweep.disk.recorder import Recorder
from harness.sweep.functions import Caller, Function
from harness.sweep.options import Options
from harness.sweep.session import Outcome, Session
from harness.sweep.workspace import Clock, Workspace


class _InstantSyncs(Watcher):
    """Answers syncs at once. The disk model says what a sync saves, so a real one would only slow each rerun."""

    order = Recorder.order + 1
    ops = ops("sync", "sync-all")

    def __init__(self, folder: Path) -> None:
        self._inside = f"{folder}/"

    def before(self, call: Call) -> Decision:
        return Answer(0) if call.op == "sync-all" or call.path.startswith(self._inside) else None


class CopiedHome(Workspace):
    can_record_anew = True

    def __init__(self, options: Options, scratch: Path) -> None:
        home, original = scratch / "case/home", options.home
        elsewhere = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR")
        environment = {name: value for name, value in os.environ.items() if name not in elsewhere} | {
            "HERMES_HOME": str(home),
            "PWD": str(home),
            "HOME": str(scratch / "case/user"),
            "TMPDIR": str(scratch / "case/tmp"),
            # Python ignores a failure to write bytecode in the home, which would look like unfinished work.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        super().__init__(options, home, scratch, environment)
        self._folder = StateFolder(home, sees_every_run=True)
        self._caller = Caller(original) if options.has_functions else None
        self.reached_from_home = [original]
        """The original home, and what its links lead to. If a change there is refused, the run cannot be judged."""
        try:
            self.before = before = scan(original)
        except OSError as error:
            raise UsageError(f"cannot copy {error.filename or original}: {error.strerror}") from error
        for path, node in before.items():
            if node.kind == "link":
                text = self._link_text(original, path, os.fsdecode(bytes(node.content)))
                before[path] = node._replace(content=content_of(os.fsencode(text)))

    def _link_text(self, original: str, path: str, text: str) -> str:
        """Returns a link's target for the copy.

        A link into the home leads into the copy, and any other stays as it was.
        """
        if not os.path.isabs(text) and os.path.normpath(Path(path).parent / text).split("/")[0] != "..":
            return text
        target = Path(os.path.realpath(Path(original, path)))
        if target.is_relative_to(original):
            return str(self.home / target.relative_to(original))
        self.reached_from_home.append(str(target))
        return str(Path(original, path).parent / text)

    def materialize(self, tree: Tree) -> None:
        """Writes a state into the home, with an empty HOME and TMPDIR beside it."""
        self.home.parent.mkdir(exist_ok=True)
        started = time.monotonic()
        super().materialize(tree)
        self.copying_seconds = self.copying_seconds or time.monotonic() - started
        for other in self.home.parent.iterdir():
            if other != self.home:
                if other.is_symlink():
                    other.unlink()
                else:
                    StateFolder(other).remove()
        for name in ("HOME", "TMPDIR"):
            os.mkdir(self.environment[name])

    def require_clean(self, outcome: Outcome) -> None:
        for refusal in outcome.refused:
            path = Path(refusal.partition(" ")[2])
            if any(map(path.is_relative_to, self.reached_from_home)):
                raise CannotJudge(
                    f"the command tried to change {path}, which is outside the copy, and was refused;"
                    " it must reach its files through the working directory or $HERMES_HOME, and not by a link out"
                )
        super().require_clean(outcome)

    def saved_elsewhere(self) -> list[str]:
        user = Path(self.environment["HOME"])
        return sorted(f"~/{path.relative_to(user)}" for path in user.rglob("*") if path.is_file())

    def require_program(self, name: str) -> None:
        if isinstance(name, Function):
            return
        search = os.pathsep.join(str(self.home / each) for each in os.get_exec_path(self.variables))
        if not shutil.which(self.home / name if "/" in name else name, path=search):
            hint = "; a relative path starts from --home" if "/" in name and not os.path.isabs(name) else ""
            raise UsageError(f"{name}: no such program, or not executable{hint}")

    @contextmanager
    def session(self, *, for_the_command: bool = False) -> Iterator[Session]:
        with backend().supervisor([_InstantSyncs(self.home.parent)]) as tracer:
            tracer.watch(fence := tracer.fence(self.home.parent), *filter(None, [self._caller]))
            with Session(tracer, fence, self.home, self.home.parent, self.variables, self._caller) as session:
                yield session

    def hold(self, owner: str, command: Sequence[str], clock: Clock) -> ForkServer:
        links = [f"{self.home}/{path}" for path, status in self._folder.statuses.items() if S_ISLNK(status.st_mode)]
        with self.session() as session:
            return session.hold(owner, command, links, self.options.timeout, clock(session.tracer))

    def run_command(self, session: Session, seconds: float, mark: Callable[[object], None]) -> Outcome:
        return session.run("command", self.options.command, seconds)
