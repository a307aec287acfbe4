"""Finds a memory provider by its files. Plugin code is never imported."""

from enum import Enum
from pathlib import Path

from hermes_core import config, files
from hermes_core.errors import Failure
from hermes_core.home import Home
from hermes_core.install import environment
from hermes_core.plugins import needs, sources

_BUILT_IN = {"", "default", "builtin", "built-in", "none"}
_ENTRY_POINT_GROUP = "hermes_agent.memory_providers"
_SNIFF_BYTES = 8192


class Found(Enum):
    BUNDLED = "bundled"
    USER = "user plugin"
    ENTRY_POINT = "entry point"
    DISABLED = "disabled"
    INCOMPATIBLE = "needs another version of Hermes"
    NOWHERE = "not found"
    UNKNOWN = "cannot be looked up"

    @property
    def active(self) -> bool:
        return self in (Found.BUNDLED, Found.USER, Found.ENTRY_POINT)


def configured(settings: config.Settings) -> str | None:
    """Returns the configured provider's name, or None for the built-in store."""
    memory, value = settings.get("memory"), config.get(settings, "memory.provider")
    if isinstance(value, dict | list) or not isinstance(memory, dict | None):
        raise Failure("memory.provider in config.yaml must be a name")
    name = str(value or "").strip()
    return None if name.lower() in _BUILT_IN else name


def locate(home: Home, name: str, settings: config.Settings) -> Found:
    if name in config.get_list(settings, "plugins.disabled"):
        return Found.DISABLED
    if not sources.NAME.fullmatch(name):
        return Found.NOWHERE
    if files.exists(home.checkout / "plugins" / "memory" / name / "__init__.py"):
        return Found.BUNDLED
    if is_provider(home.path / "plugins" / name):
        try:
            needs.require_compatible(home, home.path / "plugins" / name)
        except needs.Incompatible:
            return Found.INCOMPATIBLE
        return Found.USER
    if any(_declares(folder, name) for folder in environment.distributions(home.checkout)):
        return Found.ENTRY_POINT
    # A pip install keeps its bundled providers somewhere that we do not know.
    return Found.NOWHERE if files.is_folder(home.checkout) else Found.UNKNOWN


def is_provider(folder: Path) -> bool:
    start = files.read(folder / "__init__.py", _SNIFF_BYTES) or b""
    return b"MemoryProvider" in start or b"register_memory_provider" in start


def choose_another(home: Home) -> str:
    clear = home.command("config", "set", "memory.provider", "")
    return f"Choose another provider, or use the built-in memory: run `{clear}`."


def _declares(distribution: Path, name: str) -> bool:
    if _ENTRY_POINT_GROUP.encode() not in (files.read(distribution / "entry_points.txt") or b""):
        return False
    from importlib.metadata import PathDistribution

    return bool(PathDistribution(distribution).entry_points.select(group=_ENTRY_POINT_GROUP, name=name))
