"""The two versions of a program, each ready to run."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.cache import copy_tree, kept
from harness.compare.trials import SHELL
from harness.errors import CannotJudge, UsageError
from harness.programs.checkouts import earlier_program, fork_point, program_from_checkout
from harness.programs.releases import Program
from harness.targets.choice import target_file
from harness.targets.load import TARGETS
from harness.targets.model import TargetFile
from harness.targets.patterns import fill
from harness.targets.target import Target
from harness.world.model import World

PROBE = Path(__file__).with_name("probe")


@dataclass(frozen=True)
class ProgramVersion:
    target: Target
    source: Path
    """The commit's files."""
    tree: Path
    """Where it runs from: the same, or a copy in which it was built."""

    @property
    def program(self) -> Program:
        assert self.target.program
        return self.target.program

    def command(self, driver: str = "") -> list[str]:
        """With no driver, the program's own."""
        file = self.target.file
        if driver == SHELL:
            return ["/bin/sh", "-ec"]
        words = file.compare.drivers[driver].command if driver else file.command or (file.program,)
        try:
            first, *rest = fill(words, {"python": str(self.program.python), "tree": str(self.tree)})
        except KeyError as error:
            raise UsageError(f"the target {file.name} has the placeholder {error}, which `compare` lacks") from None
        # A program of the same name elsewhere on PATH would be compared with itself.
        own = os.pathsep.join(map(str, (self.program.bin, self.tree, self.tree / "bin")))
        if not (found := shutil.which(first, path=own if words == (file.program,) else self._path(own))):
            raise UsageError(f"{first}: the tree has no such script or executable; give `command` in a target file")
        return [found, *rest]

    def _path(self, own: str) -> str:
        return os.pathsep.join([own, os.environ.get("PATH", os.defpath)])

    def script(self, driver: str = "") -> list[str] | None:
        """The command without its interpreter, if it is a script that this version's Python runs."""
        first, *rest = self.command(driver)
        if Path(first).name in dict(self.program.scripts) and Path(first).parent == self.program.bin:
            return [first, *rest]
        return rest if first == str(self.program.python) and rest and rest[0].endswith(".py") else None

    def environment(self, world: World) -> dict[str, str]:
        own = {"PYTHONPATH": str(PROBE), "HERMES_HARNESS_TREE": str(self.tree), "PYTHONDONTWRITEBYTECODE": "1"}
        return self.target.environment(world) | own


class VersionPair(NamedTuple):
    base: ProgramVersion
    new: ProgramVersion
    base_commit: str


def prepare(checkout: Path, base: str, target: str | None, python: Path | None) -> VersionPair:
    commit, file = fork_point(checkout, base), target_file(target) if target else None
    new = program_from_checkout(checkout, python=python, from_ref=commit, name=file.program if file else None)
    file = file or _target_for(new)
    old = earlier_program(new, python=python)
    return VersionPair(_version(file, old), _version(file, new), commit)


def _target_for(program: Program) -> TargetFile:
    """A pack's, if one is for this project. Otherwise it is the project's script with the shortest name."""
    for file in map(target_file, TARGETS):
        if file.requirement and canonicalize_name(Requirement(file.requirement).name) == canonicalize_name(
            program.name
        ):
            return file
    if not program.scripts:
        raise UsageError(f"{program.name} declares no script; give a target file with a `command`")
    script = min(dict(program.scripts), key=len)
    return TargetFile(name=program.name, program=script, world="empty")


def _version(file: TargetFile, program: Program) -> ProgramVersion:
    assert program.tree
    source, build = program.tree, file.compare.build
    tree = kept("build", [source, build], partial(_build, source, build)) if build else source
    return ProgramVersion(Target(file=file, program=program), source, tree)


def _build(source: Path, command: str, folder: Path) -> None:
    copy_tree(source, folder)
    done = subprocess.run(
        command, shell=True, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if done.returncode:
        said = "\n".join(done.stdout.decode(errors="replace").splitlines()[-10:])
        raise CannotJudge(f"`{command}` exited {done.returncode}:\n{said}")
