"""The plugin catalog and its kill list: the files in the checkout, and Hermes's cache of the published copy."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any

from hermes_core import documents, files
from hermes_core.errors import Failure
from hermes_core.home import Home
from hermes_core.plugins import sources
from hermes_core.plugins.sources import Source

NAME = re.compile(r"[a-z0-9_-]{1,64}")


class Blocked(Failure):
    """The plugin is on the kill list, so trying again cannot help."""


def find(home: Home, name: str) -> Source | None:
    """Looks a plugin up. It returns None only if the catalog was read and has no such entry."""
    if not NAME.fullmatch(name) or name == "removed":
        return None
    published, path = _published(home), home.checkout / "plugin-catalog" / f"{name}.yaml"
    cached = next(
        (each for each in _items(published, "entries", "the cached catalog") if each.get("name") == name), None
    )
    # An update may bring an entry, or a pin, that the cache is too old to have.
    shipped_at = found.st_mtime if (found := files.status(path)) else None
    if cached and (shipped_at is None or shipped_at <= _published_at(home, published)):
        return _source(cached, name, "the cached catalog")
    shipped = documents.read_yaml(path)
    return None if shipped is None else _source(shipped, name, str(path))


def refuse_if_removed(home: Home, name: str, url: str = "") -> None:
    """Raises if the plugin is on the kill list, or if that list cannot be read."""
    path = home.checkout / "plugin-catalog" / "removed.yaml"
    shipped = _items(documents.read_yaml(path) or {}, "removed", str(path))
    for item in shipped + _items(_published(home), "removed", "the cached catalog"):
        same_name = str(item.get("name")).lower() == name.lower()
        if same_name or (url and sources.same_repository(str(item.get("repo")), url)):
            raise Blocked(
                f"Plugin '{name}' was removed from the Hermes plugin catalog and is blocked from installation: "
                + str(item.get("reason") or "no reason given").strip().rstrip(".")
            )


def _cache(home: Home) -> Path:
    return home.path / "cache" / "plugin-catalog.json"


def _published(home: Home) -> dict[str, Any]:
    return documents.read_json(_cache(home)) or {}


def _published_at(home: Home, published: dict[str, Any]) -> float:
    """Returns when the cached copy was generated, which may be long before it was fetched."""
    try:
        return datetime.fromisoformat(str(published.get("generated_at"))).timestamp()
    except ValueError:
        return _cache(home).stat().st_mtime


def _items(document: dict[str, Any], key: str, where: str) -> list[dict[str, Any]]:
    items = document.get(key) or []
    if (document and key not in document and key == "removed" and "entries" not in document) or not (
        isinstance(items, list) and all(isinstance(item, dict) for item in items)
    ):
        raise Failure(f"{where}: '{key}' must be a list of entries")
    return items


def _source(entry: dict[str, Any], name: str, where: str) -> Source:
    repo, sha = str(entry.get("repo", "")).strip(), str(entry.get("sha", "")).strip().lower()
    if entry.get("name") != name:
        raise Failure(f"{where}: 'name' must be {name}")
    if not repo.startswith("https://"):
        raise Failure(f"{where}: 'repo' must be an https:// address")
    if not re.fullmatch(r"[0-9a-f]{40}", sha):
        raise Failure(f"{where}: 'sha' must be a commit of 40 hex digits")
    subdir = str(entry.get("subdir") or "")
    subdir = "" if subdir in ("null", "~") else sources.checked_subdir(subdir)
    return Source(
        repo, subdir, sha, name, str(entry.get("tier") or "community"), str(entry.get("requires_hermes") or "")
    )
