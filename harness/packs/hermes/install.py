"""Reads an install from its files: the checkout, its environment, the catalog and the memory providers."""

import hashlib
import re
import tomllib
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import Distribution, PackagePath
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.backends import layout
from harness.errors import CannotJudge
from harness.programs.repositories import git
from harness.state.documents import setting
from harness.world.model import World

_BUILT_IN_STORE = ("", "default", "builtin", "built-in", "none")
# These are three quarters of a source tree's files, and no release has them. Without them, an update runs no npm.
_UNUSED = (
    "tests tests-js evals docs website contributors mcp-research-data apps web ui-tui package.json package-lock.json"
)
_PROVIDER_MARKS = (b"MemoryProvider", b"register_memory_provider")


def checkout_of(world: World) -> Path:
    if world.checkout is None:
        raise CannotJudge("a fact needs a checkout, and this world has none; give it an `origin`")
    return world.checkout


def project(checkout: Path) -> dict[str, object]:
    """Reads the checkout's project file, from the commit if an interrupted pull has left it missing or half written."""
    with suppress(OSError, ValueError, KeyError):
        return dict(tomllib.loads((checkout / "pyproject.toml").read_text())["project"])
    with suppress(ValueError, KeyError):
        return dict(tomllib.loads(git(checkout, "show", "HEAD:pyproject.toml"))["project"])
    return {}


def _environment(checkout: Path) -> Path:
    """Returns the environment in use.

    Hermes's package manager builds a new one for each sync, beside the checkout's.
    """
    records = checkout.parent.glob("installs/*/facts.json")
    chosen = (setting(record, "packages.venv.environment") for record in records)
    return next((Path(each) for each in chosen if isinstance(each, str)), checkout / "venv")


def _installed(checkout: Path) -> list[Distribution]:
    folders = _environment(checkout).glob(f"{layout.SITE_PACKAGES}/*.dist-info")
    return [Distribution.at(folder) for folder in folders if (folder / "METADATA").exists()]


def unmet(checkout: Path, requirements: object) -> Iterator[str]:
    found = {canonicalize_name(each.name or ""): each for each in _installed(checkout)}
    versions = {name: each.version for name, each in found.items()}
    for text in requirements if isinstance(requirements, list) else []:
        with suppress(InvalidRequirement):
            requirement = Requirement(str(text))
            if requirement.marker and not requirement.marker.evaluate():
                continue
            version = versions.get(canonicalize_name(requirement.name))
            if not version or not requirement.specifier.contains(version, prereleases=True):
                yield f"{requirement} is required, and {version or 'none'} is installed"
            elif damaged := next(filter(_is_damaged, found[canonicalize_name(requirement.name)].files or []), None):
                yield f"{requirement} is installed, but its {damaged} is not whole"


def _is_damaged(file: PackagePath) -> bool:
    path = Path(file.locate())
    if not file.hash or not path.is_file():
        return bool(file.hash)
    return (
        urlsafe_b64encode(hashlib.new(file.hash.mode, path.read_bytes()).digest()).decode().rstrip("=")
        != file.hash.value
    )


def dependencies_of(plugin: Path) -> list[str]:
    """Returns a plugin's dependencies, without Hermes itself, which the checkout provides."""
    lists = [setting(plugin / "plugin.yaml", "pip_dependencies")]
    with suppress(OSError, ValueError, KeyError):
        lists.append(tomllib.loads((plugin / "pyproject.toml").read_text("utf-8-sig"))["project"]["dependencies"])
    declared = (str(each) for listed in lists if isinstance(listed, list) for each in listed)
    return [each for each in declared if not re.match(r"(?i)hermes[-_.]agent(?![\w.-])", each)]


def version_clash(checkout: Path, plugin: Path) -> str:
    wanted, version = setting(plugin / "plugin.yaml", "requires_hermes"), project(checkout).get("version")
    with suppress(ValueError):
        if wanted and not SpecifierSet(str(wanted)).contains(Version(str(version)), prereleases=True):
            return f"it requires Hermes {wanted}, and this is {version}"
    return ""


def configured_provider(home: Path) -> str:
    name = str(setting(home / "config.yaml", "memory.provider") or "")
    return "" if name.lower() in _BUILT_IN_STORE else name


def find_provider(world: World, home: Path, name: str) -> Path | None:
    """Returns where the provider's code is: bundled, in the home's plugins, or behind an entry point."""
    bundled = [world.checkout / "plugins/memory" / name] if world.checkout else []
    for folder in [*bundled, home / "plugins" / name]:
        with suppress(OSError):
            code = (folder / "__init__.py").read_bytes()[:8192]
            if folder in bundled or any(mark in code for mark in _PROVIDER_MARKS):
                return folder
    for distribution in _installed(world.checkout) if world.checkout else []:
        if distribution.entry_points.select(group="hermes_agent.memory_providers", name=name):
            return Path(str(distribution.locate_file("")))
    return None


def why_provider_is_dead(world: World, home: Path, name: str) -> str:
    """Returns an empty string if it would load.

    With no checkout, the bundled ones cannot be seen, so none is called dead.
    """
    folder = find_provider(world, home, name)
    if world.checkout is None:
        return ""
    if folder is None:
        return "its code is neither bundled nor in the home's plugins"
    if name in (setting(home / "config.yaml", "plugins.disabled") or []):
        return "it is in plugins.disabled"
    if folder.is_relative_to(world.checkout):
        return ""
    return next(unmet(world.checkout, dependencies_of(folder)), "") or version_clash(world.checkout, folder)


def catalog_status(checkout: Path, name: str) -> str:
    removed = setting(checkout / "plugin-catalog/removed.yaml", "removed") or []
    if any(isinstance(item, dict) and item.get("name") == name for item in removed):
        return "kill-listed"
    return "listed" if (checkout / "plugin-catalog" / f"{name}.yaml").is_file() else "missing"


def describe_tree(tree: Path) -> dict[str, object]:
    """Describes a source tree.

    If it has no metadata at all, its dependencies are those of the same version's release.
    """
    module = tree / "hermes_cli/__init__.py"
    if not module.exists():
        return {}
    project: dict[str, object] = {"unused": _UNUSED.split()}
    if found := re.search(r'__version__ = "(.+)"', module.read_text("utf-8", errors="replace")):
        project |= {"name": "hermes-agent", "version": found[1], "scripts": {"hermes": "hermes_cli.main:main"}}
        project |= {"dependencies": [f"hermes-agent=={found[1]}"]}
    return project
