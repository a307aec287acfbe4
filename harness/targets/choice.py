"""From the command line's `--target`, `--exe`, `--checkout` and `--mutant` to a target that is ready to run."""

import compileall
import os
import shutil
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from packaging.requirements import InvalidRequirement, Requirement

from harness.errors import UsageError
from harness.model import unknown
from harness.programs.releases import Program, install_release
from harness.scenario.library import LIBRARIES, mutant_files
from harness.scenario.references import Vocabulary
from harness.targets.load import TARGETS, built_in_target, find_target_file, load_target_file
from harness.targets.model import TargetFile
from harness.targets.target import Target
from harness.targets.unlisted import verbs_spelt_out


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The target that the user chose. It holds only text, so that it can go to a worker or into a plan."""

    target: str = "reference"
    exe: str | None = None
    checkout: str | None = None
    from_ref: str | None = None
    python: str | None = None
    mutants: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "mutants", tuple(self.mutants))  # JSON brings it back as a list.

    def anchored(self) -> Self:
        """Returns a copy whose paths mean the same in any folder."""
        name, equals, version = self.target.partition("==")
        is_built_in = name.strip().lower() in TARGETS
        exe = self.exe and (
            self.exe if os.sep in self.exe or os.path.isfile(self.exe) else shutil.which(self.exe) or self.exe
        )
        return replace(
            self,
            target=(name.strip().lower() if is_built_in else str(find_target_file(name).absolute()))
            + equals
            + version.strip(),
            exe=exe and os.path.abspath(exe),
            checkout=self.checkout and os.path.abspath(self.checkout),
            python=self.python and os.path.abspath(self.python),
        )

    def arguments(self) -> list[str]:
        options = {"--exe": self.exe, "--checkout": self.checkout, "--from": self.from_ref, "--python": self.python}
        pairs = [("--target", self.target)] if self.target != "reference" else []
        pairs += [(option, value) for option, value in options.items() if value]
        return [word for pair in [*pairs, *(("--mutant", name) for name in self.mutants)] for word in pair]


@cache
def target_file(target: str) -> TargetFile:
    name = target.partition("==")[0]
    return built_in_target(name) if name in TARGETS else load_target_file(find_target_file(name))


def vocabulary(choice: Choice) -> Vocabulary:
    own = target_file(choice.target)
    files, library = [own, built_in_target(own.library)], LIBRARIES[own.library]
    return Vocabulary(
        program=own.program,
        spelt_out=partial(verbs_spelt_out, own),
        verbs={verb for file in files for verb in file.verbs},
        values={verb: own.values_used_by(verb) for verb in own.verbs},
        features={feature for file in files for feature in file.features},
        mutants=mutant_files(library),
        library=library,
        world=own.world,
        library_world=files[1].world,
    )


def resolve(choice: Choice) -> Target:
    file = target_file(choice.target)
    known = mutant_files(LIBRARIES[file.library])
    for name in choice.mutants:
        if name not in known:
            raise UsageError(unknown("mutant", name, known))
    if choice.mutants and (choice.exe or not file.mutant_command):
        raise UsageError("--mutant changes the reference, so it cannot go with --exe or another target")
    return replace(_resolve(replace(choice, mutants=())), mutants=choice.mutants)


@cache
def _resolve(choice: Choice) -> Target:
    file = target_file(choice.target)
    if choice.exe and not (os.path.isfile(choice.exe) and os.access(choice.exe, os.X_OK)):
        raise UsageError(f"--exe {choice.exe}: there is no such executable file")
    if not choice.checkout and (choice.from_ref or choice.python):
        raise UsageError("--from and --python go with --checkout")
    target = Target(file=file, program=_program(choice, file), executable=Path(choice.exe) if choice.exe else None)
    target.require_program()
    if not target.program:
        _compile(file)
    return target


def _program(choice: Choice, file: TargetFile) -> Program | None:
    version = choice.target.partition("==")[2]
    if choice.checkout:
        from harness.programs.checkouts import program_from_checkout

        if version or choice.exe:
            raise UsageError("--checkout is the code to test, so it cannot go with --exe or a version")
        python = Path(choice.python) if choice.python else None
        return program_from_checkout(Path(choice.checkout), python=python, from_ref=choice.from_ref)
    if not file.requirement:
        if version:
            raise UsageError(f"the target {file.name} names no `requirement`, so it has no releases to choose from")
        return None
    try:
        package = Requirement(file.requirement).name
    except InvalidRequirement:
        raise UsageError(f"the target {file.name} has the bad requirement {file.requirement!r}") from None
    if version:
        return install_release(f"{package}=={version}")
    return None if choice.exe else install_release(file.requirement)


def _compile(file: TargetFile) -> None:
    """Compiles the target's packages, since a confined program cannot save bytecode and would do so at every start."""
    specs = filter(None, map(find_spec, file.precompile))
    folders = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    for folder in folders + ([str(LIBRARIES[file.library])] if file.mutant_command else []):
        if os.access(folder, os.W_OK):
            compileall.compile_dir(folder, quiet=2)
