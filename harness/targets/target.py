"""A target file bound to a program that is ready to run."""

import os
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from harness.backends import layout
from harness.errors import UsageError
from harness.programs.releases import Program
from harness.scenario.library import LIBRARIES
from harness.targets.model import TargetFile
from harness.targets.patterns import fill
from harness.world.model import DEFAULT_PROFILE, World

_ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONUNBUFFERED": "1",
    "NO_COLOR": "1",
    "TERM": "dumb",
    "COLUMNS": "1000",
}
# Without these, an interpreter or a launcher that works for the user might not start.
_INHERITED = ("LD_LIBRARY_PATH", "PYENV_ROOT")


@dataclass(frozen=True, kw_only=True)
class Target:
    file: TargetFile
    program: Program | None = None
    """It is None for a program that is installed beside the harness, or is on PATH."""
    executable: Path | None = None
    """If it is set, this runs in the program's place."""
    mutants: tuple[str, ...] = ()

    def lacks(self, verb: str) -> bool:
        if verb not in self.file.verbs:
            return True
        if "{python}" in (self.file.verbs[verb].command or ()) and (self.executable or not self.program):
            return True
        try:
            since = self.file.verbs[verb].since
            return bool(since and self.program and Version(self.program.version) < Version(since))
        except InvalidVersion:
            return False

    def command(self, world: World, verb: str | None = None) -> list[str]:
        if verb and (own := self.file.verbs[verb].command):
            installed = {"python": str(world.executable.parents[1] / layout.PYTHON)} if world.executable else {}
            return self._filled(own, world, DEFAULT_PROFILE, **installed)
        if self.executable:
            return [str(self.executable)]
        if self.mutants and self.file.mutant_command:
            library = str(LIBRARIES[self.file.library])
            return self._filled(
                self.file.mutant_command, world, DEFAULT_PROFILE, mutants=",".join(self.mutants), library=library
            )
        if world.executable:
            return [str(world.executable)]
        return self._filled(self.file.command or (self.file.program,), world, DEFAULT_PROFILE)

    def arguments(
        self, verb: str, profile: str, values: Mapping[str, str], *, flag: str = "unless-default"
    ) -> list[str]:
        is_named = flag == "always" or (flag != "never" and profile != DEFAULT_PROFILE)
        chooser = self.file.profile_arguments if is_named else ()
        try:
            return fill([*chooser, *self.file.arguments_of(verb), *self.options(verb)], {**values, "profile": profile})
        except KeyError as error:
            raise UsageError(f"the verb `{verb}` needs a value for {error}; give it with `with`") from None

    def options(self, verb: str) -> list[str]:
        """Returns the verb's extra options for the source tree that a case begins with."""
        tree = self.program and (self.program.earlier or self.program).tree
        options = self.file.verbs[verb].options_if_tree_has
        return [word for name, words in options.items() if tree and (tree / name).exists() for word in words]

    def writer(self, world: World, profile: str, role: str) -> list[str] | None:
        """Returns the command of the target's own writer, or None if it has none or no interpreter for it."""
        words = self.file.writer
        if not words or (self.file.requirement and not self.program and "{python}" in words):
            return None
        return self._filled(words, world, profile, role=role)

    def client(self, world: World, verb: str, profile: str) -> list[str] | None:
        words = self.file.verbs[verb].client
        return self._filled(words, world, profile) if words else None

    def search_path(self) -> str:
        own = self.program.bin if self.program else sysconfig.get_path("scripts")
        return os.pathsep.join([str(own), os.environ.get("PATH", os.defpath)])

    def environment(self, world: World) -> dict[str, str]:
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        own = {name: value.replace("{home}", str(world.root)) for name, value in self.file.environment.items()}
        return {"PATH": self.search_path(), **_ENVIRONMENT, **inherited, **world.environment, **own}

    def require_program(self) -> None:
        first = (self.file.command or (self.file.program,))[0]
        if not self.executable and first != "{python}" and not layout.find_program(first, self.search_path()):
            raise UsageError(f"the target {self.file.name} runs {first}, which is not on PATH; give it with --exe")

    def _filled(self, words: tuple[str, ...], world: World, profile: str, **more: str) -> list[str]:
        home = world.homes[profile]
        python = self.program.python if self.program else sys.executable
        try:
            return fill(
                words, {"python": str(python), "home": str(home), "database": str(home / self.file.database), **more}
            )
        except KeyError as error:
            raise UsageError(f"the target {self.file.name} has the unknown placeholder {error}") from None
