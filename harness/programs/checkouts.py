"""Makes a runnable program of a source tree, which it only reads."""

import hashlib
import os
import re
import shutil
import subprocess
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import Distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version
from pydantic import BaseModel, Field, ValidationError

from harness.backends import layout
from harness.cache import kept, recipe_digest
from harness.errors import CannotJudge, UsageError
from harness.programs import bytecode, venvs, wheels
from harness.programs.bytecode import compile_tree
from harness.programs.git import git
from harness.programs.releases import Program, Source, console_scripts, environment_with, python_required_by, suits
from harness.registry import Registry

_BUILDERS = (Path(__file__), Path(bytecode.__file__), Path(venvs.__file__), Path(wheels.__file__))
# Inside a git hook these would point at the hook's repository.
_ELSEWHERE = (
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
)
_SUBMODULE_MODE = "160000"
_SOURCE_TREES = Registry[Callable[[Path], object]]("source_trees")


class _Declared(BaseModel):
    """What one place says about a tree. Each of these may be left for the next place to say."""

    name: str | None = None
    version: str | None = None
    dependencies: list[str] | None = None
    scripts: dict[str, str] | None = None
    dynamic: list[str] = []
    python: str | None = Field(default=None, alias="requires-python")
    unused: list[str] = []
    """Files and folders at its top that the program runs without. Only a pack can know them."""


@dataclass(frozen=True, kw_only=True)
class _Project:
    name: str
    version: str
    dependencies: list[str] | None
    """None if only a build could tell."""
    scripts: dict[str, str]
    python: str
    unused: list[str]


def program_from_checkout(tree: Path, *, python: Path | None, from_ref: str | None, name: str | None = None) -> Program:
    """Takes the files as they are now, untracked ones too, but none that git ignores. Later edits change nothing.

    With a `name`, the tree need not be a Python project.
    """
    if not tree.is_dir():
        raise UsageError(f"--checkout {tree}: there is no such folder")
    tree = tree.resolve()
    listed = _ask_for_files(tree)
    earlier_ids = {} if from_ref is None else dict(_tree_ids(tree, from_ref))
    project = _read_project(tree, name)
    names = sorted(set(_files_among(tree, [name for name in listed if name.partition("/")[0] not in project.unused])))
    if not names:
        # The program would come from the interpreter's own packages, and pass in the tree's place.
        raise UsageError(f"--checkout {tree}: the repository around it ignores all of it; run `git init` in it")
    lender, interpreter = _interpreter_for(tree, project, python)
    compiler = [interpreter.base, interpreter.version, recipe_digest(*_BUILDERS)]

    def freeze(folder: Path) -> None:
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(tree / name, folder / name, follow_symlinks=False)
        compile_tree(folder, interpreter.base, kind="tree")

    def export(folder: Path) -> None:
        for repository, tree_id in earlier_ids.items():
            _export(repository, tree_id, folder / repository.relative_to(tree))
        for path in (folder / name for name in project.unused):
            if path.is_dir() and not path.is_symlink():
                layout.remove_tree(path)
            else:
                path.unlink(missing_ok=True)
        compile_tree(folder, interpreter.base, kind="tree")

    earlier_key = [(repository.relative_to(tree), tree_id) for repository, tree_id in earlier_ids.items()]
    frozen = kept("tree", [_digest(tree, names), compiler], freeze)
    earlier = kept("tree", [earlier_key, project.unused, compiler], export) if earlier_ids else None
    source = Source(tree=earlier, version=_read_project(earlier, name).version) if earlier else None
    return replace(_runnable(frozen, project, lender, interpreter), earlier=source)


def earlier_program(program: Program, *, python: Path | None) -> Program:
    """The one at `from_ref`, with the dependencies that it had then."""
    assert program.earlier
    tree = program.earlier.tree
    project = _read_project(tree, program.name)
    return _runnable(tree, project, *_interpreter_for(tree, project, python))


def fork_point(tree: Path, ref: str) -> str:
    """The last commit that the tree shares with `ref`. A shallow clone may not show one, and then it is `ref`'s own."""
    if not tree.is_dir():
        raise UsageError(f"--checkout {tree}: there is no such folder")
    refusal = f"--base {ref}: {tree} has no such commit (a shallow clone may need `git fetch origin {ref}`)"
    commit = _ask_git(tree, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", refusal=refusal)
    try:
        return _ask_git(tree, "merge-base", "HEAD", commit, refusal=refusal)
    except UsageError:
        return commit


def _interpreter_for(tree: Path, project: _Project, python: Path | None) -> tuple[Path, venvs.Interpreter]:
    if project.dependencies is None and not python:
        raise UsageError(f"--checkout {tree}: its dependencies are dynamic; install them, and give --python")
    # Not resolved: the link is what makes an interpreter belong to its virtual environment.
    lender = python.absolute() if python else _environment_for(tree, project) / layout.PYTHON
    interpreter = venvs.describe(lender)
    if not suits(interpreter.version, project.python):
        raise UsageError(f"--python {python} is {interpreter.version}, and {tree} requires Python {project.python}")
    return lender, interpreter


def _environment_for(tree: Path, project: _Project) -> Path:
    """Where markers rule out every dependency on our own Python, the one that `.python-version` names is meant."""
    dependencies, pin = project.dependencies or [], tree / ".python-version"
    markers = [Requirement(each).marker for each in dependencies]
    has_none = markers and all(marker and not marker.evaluate() for marker in markers)
    pinned = has_none and pin.is_file() and re.search(r"\d+\.\d+", pin.read_text("utf-8-sig", errors="replace"))
    return environment_with(dependencies, f"=={pinned[0]}.*" if pinned else project.python)


def _runnable(frozen: Path, project: _Project, lender: Path, interpreter: venvs.Interpreter) -> Program:
    venv = kept(
        "launchers",
        [frozen, asdict(interpreter), asdict(project)],
        lambda folder: _install(folder, frozen, project, interpreter),
    )
    return Program(
        python=venv / layout.PYTHON,
        bin=venv / layout.SCRIPTS,
        version=project.version,
        name=project.name,
        scripts=tuple(project.scripts.items()),
        tree=frozen,
        lender=lender,
    )


def repository_folders(tree: Path) -> list[Path]:
    """The folders outside `tree` that git needs in order to read it. There are none if git cannot read it here."""
    try:
        answer = _ask_git(tree, "rev-parse", "--show-toplevel", "--git-common-dir", refusal="")
    except (CannotJudge, UsageError, OSError):
        return []
    top, common = ((tree / line).resolve() for line in answer.split("\n", 1))
    return [*([] if top == tree.resolve() else [top]), *([] if common.is_relative_to(top) else [common])]


def _ask_git(tree: Path, *arguments: str, refusal: str) -> str:
    """With the user's own settings, which say what is ignored and whose repositories are trusted."""
    environment = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE}
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments],
            cwd=tree,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError as error:
        raise CannotJudge("--checkout needs git, which is not on PATH") from error
    if done.returncode:
        raise UsageError(f"{refusal}; git says: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def _ask_for_files(tree: Path) -> list[str]:
    wanted = ("-z", "--cached", "--others", "--exclude-standard")
    listing = _ask_git(tree, "ls-files", *wanted, refusal=f"--checkout {tree}: cannot list its files")
    return list(filter(None, listing.split("\0")))


def _files_among(tree: Path, listed: list[str]) -> Iterator[Path]:
    @cache
    def is_linked(folder: Path) -> bool:
        """The index may still list the files of a folder that has become a link."""
        return bool(folder.name) and (is_linked(folder.parent) or (tree / folder).is_symlink())

    for name in map(Path, listed):
        path = tree / name
        if "__pycache__" in name.parts or is_linked(name.parent):
            continue
        if path.is_symlink() or path.is_file():
            yield name
        elif (path / ".git").exists():
            yield from (name / inner for inner in _files_among(path, _ask_for_files(path)))


def _digest(tree: Path, names: list[Path]) -> str:
    digest = hashlib.sha256()
    for name in names:
        path = tree / name
        try:
            content = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
        except OSError as error:
            raise UsageError(f"--checkout {tree}: cannot read {name}: {error.strerror}") from error
        digest.update(ascii((str(name), path.lstat().st_mode, len(content))).encode() + content)
    return digest.hexdigest()


def _tree_ids(tree: Path, ref: str) -> Iterator[tuple[Path, str]]:
    """The id of `tree` at `ref`, then that of each submodule in it that is checked out now."""
    refusal = f"--from {ref}: {tree} has no such commit (a shallow clone may need `git fetch --unshallow`)"
    commit = _ask_git(tree, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", refusal=refusal)
    tree_id = _ask_git(tree, "rev-parse", "--verify", f"{commit}:./", refusal=f"--from {ref}: it lacks this folder")
    refusal = f"--from {ref}: cannot list its files"
    objects = _ask_git(tree, "rev-list", "--objects", "--missing=print", tree_id, refusal=refusal)
    if re.search(r"^\?", objects, re.MULTILINE):
        raise UsageError(f"--from {ref}: {tree} is a partial clone that lacks some of its files; clone with no filter")
    yield tree, tree_id
    for entry in _ask_git(tree, "ls-tree", "-rz", "--full-tree", tree_id, refusal=refusal).split("\0"):
        details, _, name = entry.partition("\t")
        if details.startswith(_SUBMODULE_MODE) and (tree / name / ".git").exists():
            yield from _tree_ids(tree / name, details.split()[-1])


def _export(tree: Path, tree_id: str, folder: Path) -> None:
    """Through a scratch repository that borrows the objects. `git archive` would leave out `export-ignore` files."""
    objects = _ask_git(tree, "rev-parse", "--git-path", "objects", refusal=f"--checkout {tree}: not a repository")
    with TemporaryDirectory(dir=folder.parent) as scratch:
        git(Path(scratch), "init", "--bare", f"--object-format={'sha256' if len(tree_id) == 64 else 'sha1'}")
        place = {"GIT_DIR": scratch, "GIT_WORK_TREE": str(folder), "GIT_OBJECT_DIRECTORY": str(tree / objects)}
        git(folder, "read-tree", "--reset", "-u", tree_id, environment=place)


def _install(venv: Path, tree: Path, project: _Project, interpreter: venvs.Interpreter) -> None:
    site_packages = venvs.create_venv(venv, interpreter, borrow=True)
    path_file = {"_checkout.pth": wheels.import_lines(tree)}
    with TemporaryDirectory(dir=venv) as scratch:
        wheel = wheels.write_wheel(Path(scratch), project.name, project.version, path_file, scripts=project.scripts)
        venvs.install_wheel(site_packages, wheel)
    venvs.write_launchers(venv, project.scripts)


def _read_project(tree: Path, name: str | None = None) -> _Project:
    places = [_from_pyproject(tree), *map(_from_unpacked_wheel, sorted(tree.glob("*.dist-info")))]
    places += [_Declared.model_validate(describe(tree)) for describe in _SOURCE_TREES.values()]
    name = next((place.name for place in places if place.name), name)
    if name is None:
        raise UsageError(f"--checkout {tree}: it has no pyproject.toml with a [project] name, and no pack knows it")
    unstated: list[str] | None = None if "dependencies" in places[0].dynamic else []
    project = _Project(
        name=name,
        version=next((place.version for place in places if place.version), "0"),
        dependencies=next((place.dependencies for place in places if place.dependencies is not None), unstated),
        scripts=next((place.scripts for place in places if place.scripts), {}),
        python=next((place.python for place in places if place.python), ""),
        unused=[name for place in places[1:] for name in place.unused],
    )
    try:
        Version(project.version)
        SpecifierSet(project.python)
        for dependency in project.dependencies or []:
            Requirement(dependency)
    except (InvalidRequirement, InvalidSpecifier, InvalidVersion) as error:
        raise UsageError(f"--checkout {tree}: a bad version or dependency: {error}") from error
    return project


def _from_pyproject(tree: Path) -> _Declared:
    path = tree / "pyproject.toml"
    if not path.exists():
        return _Declared()
    try:
        return _Declared.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")).get("project", {}))
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{path}: {'.'.join(map(str, ('project', *first['loc'])))}: {first['msg']}") from error
    except (ValueError, OSError) as error:
        raise UsageError(f"{path}: {error}") from error


def _from_unpacked_wheel(info: Path) -> _Declared:
    if not (info / "METADATA").exists():
        return _Declared()
    wheel = Distribution.at(info)
    required = [requirement for requirement in wheel.requires or [] if not re.search(r";.*\bextra\b", requirement)]
    found = {"name": wheel.name, "version": wheel.version, "dependencies": required, "scripts": console_scripts(wheel)}
    return _Declared.model_validate(found | {"requires-python": python_required_by(wheel)})
