"""The source tree of a world's checkout, before and after the update."""

import json
import re
import shutil
from functools import cache
from pathlib import Path

from packaging.version import Version

from harness.packs.hermes.world.given import Provider
from harness.packs.hermes.world.providers import SHARED_DEPENDENCY, Catalog, other_provider, provider_code
from harness.programs import wheels
from harness.programs.files import under, write_files
from harness.programs.releases import Program, find_distribution

PINS = {"hermes-clock": "2.3.0", SHARED_DEPENDENCY: "1.0.0"}
NEXT_PINS = PINS | {SHARED_DEPENDENCY: "1.1.0"}
_SYNTHETIC_VERSION = "0.22.5"

# A real program's own dependencies are borrowed from its cached environment, where an installer cannot see them.
# Listing them here would send the installer to the network, so the checkout pins only wheels that the world has.
_PYPROJECT = """\
[build-system]
requires = []
build-backend = "offline_backend"
backend-path = [".build"]

[project]
name = "{name}"
version = "{version}"
dependencies = {dependencies}

[project.optional-dependencies]
all = []

[project.scripts]
{scripts}"""


def write_current_source(
    tree: Path, program: Program | None, provider: Provider | None, catalog: Catalog, *, behind: bool
) -> None:
    version = program.version if program else _SYNTHETIC_VERSION
    if program and program.earlier and behind:
        _copy_sources(program.earlier.tree, tree)
        version = program.earlier.version
    else:
        _copy_code(tree, program)
    _describe(tree, program, version, PINS, catalog)
    _bundle_providers(tree, provider, ("bundled", "removed-by-update"))


def write_next_source(tree: Path, program: Program | None, provider: Provider | None, catalog: Catalog) -> None:
    _copy_code(tree, program)
    version = program.version if program else _SYNTHETIC_VERSION
    if not (program and program.earlier):
        version = _raise_version(tree, version)
    _describe(tree, program, version, NEXT_PINS, catalog)
    _bundle_providers(tree, provider, ("bundled",))


def bundles(program: Program, name: str) -> bool:
    return (code_of(program) / "plugins/memory" / name).is_dir()


def code_of(program: Program) -> Path:
    return program.tree or Path(str(find_distribution(program.bin.parent, program.name).locate_file("")))


@cache
def config_version(program: Program, *, behind: bool) -> int | None:
    """That of the code which the case begins with. A home with an older one would be migrated by any update."""
    code = program.earlier.tree if program.earlier and behind else code_of(program)
    texts = (path.read_bytes() for path in sorted(code.glob("hermes_cli/config*.py")))
    return next((int(found[1]) for text in texts if (found := re.search(rb'"_config_version": (\d+),', text))), None)


def _copy_code(tree: Path, program: Program | None) -> None:
    if program is None:
        write_files(tree, {"README.md": "# Hermes Agent\n", ".gitignore": "/venv/\n__pycache__/\n"})
    elif program.tree:
        _copy_sources(program.tree, tree)
    else:
        _copy_release(tree, program)
        write_files(tree, {"README.md": "# Hermes Agent\n"})  # Any checkout has one, for scenarios to edit.


def _copy_sources(original: Path, tree: Path) -> None:
    shutil.copytree(original, tree, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)


def _copy_release(tree: Path, program: Program) -> None:
    environment = program.bin.parent
    for file in find_distribution(environment, program.name).files or []:
        source = Path(file.locate()).resolve()
        if file.parts[0].endswith(".dist-info") or "__pycache__" in file.parts or source.parent == program.bin:
            continue
        # Data that a wheel installs beside `bin` lies at the top of a source tree.
        copy = tree / (source.relative_to(environment) if file.parts[0] == ".." else file)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, copy)


def _raise_version(tree: Path, version: str) -> str:
    current = Version(version)
    raised = f"{current.major}.{current.minor}.{current.micro + 1}"
    for module in tree.glob("*/__init__.py"):
        code = module.read_bytes()
        line = f'__version__ = "{version}"'.encode()
        if line in code and not module.is_symlink():
            # The blank line changes its size, so that its old bytecode cannot pass for current.
            module.write_bytes(code.replace(line, f'__version__ = "{raised}"'.encode()) + b"\n")
    return raised


def _describe(tree: Path, program: Program | None, version: str, pins: dict[str, str], catalog: Catalog) -> None:
    pyproject = _PYPROJECT.format(
        name=program.name if program else "hermes-agent",
        version=version,
        dependencies=json.dumps([f"{name}=={pin}" for name, pin in pins.items()]),
        scripts="".join(f'"{script}" = "{function}"\n' for script, function in (program.scripts if program else ())),
    )
    backend = Path(wheels.__file__).read_text(encoding="utf-8")
    # The scenario decides what the catalog has, whatever a real tree ships.
    shutil.rmtree(tree / "plugin-catalog", ignore_errors=True)
    write_files(tree, {"pyproject.toml": pyproject, ".build/offline_backend.py": backend} | catalog.shipped_files())


def _bundle_providers(tree: Path, provider: Provider | None, bundled_when: tuple[str, ...]) -> None:
    wanted = {other_provider(provider): True} | ({provider.name: provider.code in bundled_when} if provider else {})
    for name, bundled in wanted.items():
        folder = f"plugins/memory/{name}"
        if not bundled:
            shutil.rmtree(tree / folder, ignore_errors=True)
        elif not (tree / folder).exists():
            write_files(tree, under(folder, provider_code(name)))
