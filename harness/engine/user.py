"""What a scenario's user does to the home by hand: a file, a link, a commit, a shell command."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from harness.backends.events import Answer, Call, Decision, Watcher, ops
from harness.backends.layout import find_program, remove_tree
from harness.engine.stage import Stage
from harness.engine.user_edits import user_edit
from harness.errors import CannotJudge
from harness.history import Expected
from harness.programs.files import write_files
from harness.programs.git import git
from harness.scenario import steps
from harness.scenario.calls import starts_program
from harness.state.sidecars import ALL_PARTS
from harness.world.model import World

_OWNER = "the shell"
_LAST_BYTES = 300
_NOT_RUN = (126, 127)


def _inside(world: World, written: str) -> Path:
    path = world.place_of(written)
    if not Path(os.path.realpath(path)).is_relative_to(world.folder):
        raise CannotJudge(f"{written} leads out of the case, through a link")
    return path


@contextmanager
def _failing_as(deed: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotJudge(f"the user could not {deed}: {error.strerror}") from error


def put(step: steps.Put, stage: Stage) -> None:
    with user_edit(stage), _failing_as(f"write {step.put}"):
        path = _inside(stage.setting.world, step.put)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(step.text, encoding="utf-8")


def link(step: steps.Link, stage: Stage) -> None:
    world = stage.setting.world
    with user_edit(stage), _failing_as(f"link {step.link} to {step.to}"):
        path, real = _inside(world, step.link), _inside(world, step.to)
        is_there, is_taken = os.path.lexists(path), os.path.lexists(real)
        if real.is_relative_to(path) or any(home.is_relative_to(path) for home in world.homes.values()):
            raise CannotJudge(f"{step.link} cannot be made a link: it holds a home, or where the link leads")
        if is_taken and (is_there or step.dangling):
            raise CannotJudge(f"{step.link} cannot be moved to {step.to}, since something is there")
        if not (is_there or is_taken or step.dangling):
            raise CannotJudge(f"there is neither {step.link} nor {step.to}; if that is meant, say `dangling: true`")
        for folder in (path.parent, real.parent):
            folder.mkdir(parents=True, exist_ok=True)
        for part in ALL_PARTS:
            source = Path(f"{path}{part}")
            if os.path.lexists(source) and not step.dangling:
                source.rename(f"{real}{part}")
            elif source.is_dir() and not source.is_symlink():
                remove_tree(source)
            else:
                source.unlink(missing_ok=True)
        path.symlink_to(real, target_is_directory=real.is_dir())
        world.links[path] = Path(os.path.realpath(real))


def commit(step: steps.Commit, stage: Stage) -> None:
    world = stage.setting.world
    checkout, origin = world.checkout, world.origin
    if not checkout or not origin:
        raise CannotJudge("a step makes a commit, and this world has no checkout")
    if any(command.verb.updates_checkout for command in stage.commands.running()):
        raise CannotJudge("a step makes a commit while an update runs, so what is up to date is in doubt")
    names = {}
    for written in (*step.files, *step.removes):
        if not (path := _inside(world, written)).is_relative_to(checkout):
            raise CannotJudge(f"{written} is not in the checkout, which is {world.name_of(checkout)}")
        names[written] = path.relative_to(checkout).as_posix()
    with user_edit(stage), TemporaryDirectory(dir=stage.setting.private) as scratch, _failing_as("commit"):
        tree, folder = (checkout, checkout / ".git") if step.repository == "checkout" else (Path(scratch, "t"), origin)
        tree.mkdir(exist_ok=True)
        # These run unconfined, so they take no hook from the case.
        place = ["-c", f"core.hooksPath={os.devnull}", f"--git-dir={folder}", f"--work-tree={tree}"]
        variables = {"GIT_LITERAL_PATHSPECS": "1"}
        if step.repository == "origin":
            variables["GIT_INDEX_FILE"] = os.path.join(scratch, "index")
            git(tree, *place, "read-tree", "HEAD", environment=variables)
        if step.removes:
            git(tree, *place, "rm", "-rfq", "--", *(names[each] for each in step.removes), environment=variables)
        if step.files:
            write_files(tree, {names[written]: text for written, text in step.files.items()})
            git(tree, *place, "add", "--force", "--", *(names[each] for each in step.files), environment=variables)
        git(tree, *place, "commit", "--allow-empty", f"--message={step.commit}", environment=variables)


def shell(step: steps.Shell, stage: Stage) -> None:
    with user_edit(stage, step.still_owed, runs_a_program=True):
        status, last_words = _run(step.shell, stage, step.timeout)
    if status:
        raise CannotJudge(f"`{step.shell.strip()}` exited {status}. {last_words}".strip())


def check(text: str, stage: Stage) -> None:
    with user_edit(stage, runs_a_program=True):
        status, last_words = _run(text, stage, None)
    if status in _NOT_RUN:
        raise CannotJudge(f"`{text.strip()}` could not be run. {last_words}")
    if status:
        evidence = {"nonsense": f"`{text.strip()}` exited {status}. {last_words}".strip()}
        stage.history.add(Expected(command="", fact="shell-succeeds", values={}, evidence=evidence))


class _TargetKeptOut(Watcher):
    """Stops a user's shell step from running the target, whose changes would pass for the user's own."""

    ops = ops("exec")

    def __init__(self, program: str) -> None:
        self.was_tried = False
        self._program = program

    def before(self, call: Call) -> Decision:
        if call.process.owner != _OWNER or not starts_program(call, self._program):
            return None
        self.was_tried = True
        return Answer(-errno.EACCES)


def _run(text: str, stage: Stage, seconds: float | None) -> tuple[int, str]:
    """Runs a shell command until its last process ends, and returns its status and its last line."""
    setting, tracer = stage.setting, stage.loop.tracer
    if not (program := find_program("sh", setting.environment["PATH"])):
        raise CannotJudge("a step needs `sh`, which is not on PATH")
    guard, seconds = _TargetKeptOut(setting.target.file.program), seconds or setting.target.file.timeout
    with open(os.devnull, "rb") as nothing, TemporaryFile(dir=setting.private) as output, tracer.watchers_aside():
        tracer.watch(stage.fence, guard, *stage.loop.recorders)
        stdio = (nothing.fileno(), output.fileno(), output.fileno())
        process = tracer.run(
            _OWNER, [program, "-ec", text], cwd=setting.world.root, environment=setting.environment, stdio=stdio
        )
        if not tracer.run_until(lambda: not tracer.living(_OWNER), seconds):
            raise CannotJudge(f"`{text.strip()}`, or a process that it started, had not ended after {seconds:g} s")
        output.seek(max(0, output.seek(0, os.SEEK_END) - _LAST_BYTES))
        last_line = output.read().decode(errors="replace").strip().rpartition("\n")[2]
    if guard.was_tried:
        raise CannotJudge(f"a shell command starts {setting.target.file.program}, which is judged only in a `run` step")
    return process.status or 0, last_line.replace(str(setting.world.user_home), "~")
