"""Requires the target to touch a file that is held open, since otherwise the case would test nothing."""

from collections.abc import Callable, Collection
from pathlib import Path

from harness.backends.events import Call, Decision, Process, Watcher, ops
from harness.engine.stage import Stage
from harness.history import Fired


class _HeldFileWatcher(Watcher):
    ops = ops("open", "truncate", "rename", "unlink")
    order = 15  # It comes before any watcher that may hold or refuse the call.

    def __init__(self, stage: Stage, what: str, held: Callable[[Call], Collection[str]], *, optional: bool) -> None:
        self._stage, self._held, self._is_armed = stage, held, False
        self._since = stage.history.length
        name = f"reach/{self._since}"
        self._requirement = stage.setting.requirement(name, f"a call of the target's on {what}", optional=optional)
        stage.loop.tracer.watch(self)

    def arm(self) -> None:
        if not self._is_armed:
            self._is_armed = True
            self._stage.history.add(self._requirement)

    def before(self, call: Call) -> Decision:
        stage = self._stage
        is_near = call.path.startswith(stage.setting.world.folder.as_posix())
        if is_near and stage.loop.is_target(call.process) and (held := self._held(call)):
            self.arm()
            # Renaming a folder affects every file in it.
            is_above = call.op == "rename" and any(path.startswith(f"{call.path}/") for path in held)
            if is_above or call.path in held or call.other in held:
                self._fire()
        return None

    def exited(self, process: Process) -> None:
        """Also counts a report of the holder, since a careful program finds it without touching the file."""
        claims, command = self._stage.setting.target.file.claims, self._stage.commands.by_name.get(process.owner)
        said = (each for each in command.claimed if each.at > self._since) if command else ()
        if any(claims[each.claim].fact == "database-held" for each in said):
            self._fire()

    def _fire(self) -> None:
        self._stage.history.add(Fired(name=self._requirement.name, text="the target came to it"))
        self._stage.loop.tracer.unwatch(self)


def require_call_on_held_file(stage: Stage, holder: str, path: Path, *, optional: bool) -> None:
    player, names = stage.actors.by_name[holder], {path.as_posix(), path.resolve().as_posix()}
    what = f"{stage.setting.world.name_of(path)} while {holder} held it"
    _HeldFileWatcher(stage, what, lambda call: names if player.is_alive else (), optional=optional).arm()


def require_call_on_any_held_file(stage: Stage, *, optional: bool) -> None:
    """Requires a call on some held file, but only if another process ever holds one."""
    inside = f"{stage.setting.world.root.as_posix()}/"

    def held(call: Call) -> set[str]:
        others = (process for process in stage.loop.tracer.living() if process.owner != call.process.owner)
        return {file.path for process in others for file in process.open_files() if file.path.startswith(inside)}

    _HeldFileWatcher(stage, "a file that another process held", held, optional=optional)
