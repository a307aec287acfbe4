"""Lets the user act while all else stands still, so that each change is known to be the user's or the target's."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from harness.backends.events import Process
from harness.engine.stage import Stage
from harness.errors import CannotJudge
from harness.history import Trouble
from harness.programs import repositories
from harness.programs.git import git
from harness.state.backups import kept_copies

SIGNAL_SECONDS = 30


@contextmanager
def user_edit(stage: Stage, still_owed: Iterable[str] = (), *, runs_a_program: bool = False) -> Iterator[None]:
    """Accepts what changes inside the block as the user's edit. Any harm that the edit hides is recorded first."""
    world, inventory = stage.setting.world, stage.inventory
    with stage.actors.still(), _all_paused(stage) if runs_a_program else nullcontext():
        is_mid_command = any(not command.verb.serves for command in stage.commands.running())
        head, before = repositories.head(world.checkout), inventory.listing()
        harm = list(inventory.audit(stage.history))
        copies = {profile: kept_copies(home) for profile, home in world.homes.items()}
        yield
        changed = inventory.accept_edits(before, harm, still_owed, at=stage.history.length)
        for gone in harm:
            if gone.path in map(world.name_of, changed):
                # A command that is still running might yet have put it right.
                doubt = f"a step changed {gone.path}, which a running command had changed too: {gone.detail}"
                stage.history.add(Trouble(text=doubt) if is_mid_command else gone)
        for profile, database in stage.setting.databases.items():
            if is_mid_command and changed.get(database.resolve()):
                raise CannotJudge(f"a step changed the rows of {world.name_of(database)} while a command was running")
            removed = {copy.folder.name for copy in set(copies[profile]) - set(kept_copies(world.homes[profile]))}
            for window in stage.monitor.windows[profile]:
                window.snapshots = [name for name in window.snapshots if name not in removed]
        if world.checkout and world.origin and repositories.head(world.checkout) not in (head, ""):
            # The origin needs this commit to work out what an update brings. No branch there leads to it.
            git(world.origin, "fetch", "--no-write-fetch-head", "--no-auto-gc", os.fspath(world.checkout), "HEAD")


def obstacle_made_by_hand(stage: Stage) -> str:
    """Returns why advice to try again is futile: the user caused the failure, and there is no fault to lift."""
    is_curable = stage.inventory.is_disturbed or stage.loop.tracer.living()
    return "what the user did by hand stays" if stage.inventory.is_changed_by_hand and not is_curable else ""


@contextmanager
def _all_paused(stage: Stage) -> Iterator[None]:
    """Pauses every process. Unlike a freeze, this lets a process that is launched inside the block run."""
    tracer = stage.loop.tracer
    already = {process for process in tracer.living() if process.stopped}
    paused: list[Process] = []

    def all_are_paused() -> bool:
        for process in tracer.living():
            if process not in already and process not in paused:
                tracer.signal(process, "pause")
                paused.append(process)
        return have_taken_the_signal(stage, paused, stopped=True)

    if not tracer.run_until(all_are_paused, SIGNAL_SECONDS) and tracer.living():
        raise CannotJudge("the case's processes could not be paused")
    tracer.freeze()
    while tracer.living() and tracer.step(block=False):
        pass  # This finishes the calls that were under way.
    yield
    for process in paused:
        tracer.signal(process, "resume")
    tracer.run_until(lambda: have_taken_the_signal(stage, paused, stopped=False), SIGNAL_SECONDS)


def have_taken_the_signal(stage: Stage, processes: Sequence[Process], *, stopped: bool) -> bool:
    """Whether each process has stopped or resumed. One that a trigger holds is skipped, since it cannot do so yet."""
    free = stage.loop.tracer.unheld()
    return all(each.stopped == stopped or each.status is not None for each in processes if each in free)
