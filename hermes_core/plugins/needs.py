"""What a plugin asks of its install: packages, and a version of Hermes."""

import re
from pathlib import Path

from hermes_core import documents, files
from hermes_core.errors import Failure
from hermes_core.home import Home
from hermes_core.install import environment
from hermes_core.plugins import installed

MANIFEST_VERSIONS = ("1", "2")
_HERMES = re.compile(r"(?i)hermes[-_.]agent(?![\w.-])\s*(?:\[[^\]]*\])?([^;@]*).*")


class Incompatible(Failure):
    """The plugin is for another version of Hermes, so trying again cannot help."""


def dependencies(plugin: Path) -> list[str]:
    """Returns the plugin's dependencies without Hermes, which must never be installed over the checkout."""
    return [requirement for requirement in _declared(plugin) if not _HERMES.fullmatch(requirement)]


def require_compatible(home: Home, plugin: Path) -> None:
    manifest = installed.manifest(plugin)
    if (version := str(manifest.get("manifest_version") or "1")) not in MANIFEST_VERSIONS:
        raise Incompatible(
            f"plugin.yaml has manifest_version {version}; only {' and '.join(MANIFEST_VERSIONS)} are known"
        )
    pins = (match[1].strip(" ()") for match in map(_HERMES.fullmatch, _declared(plugin)) if match)
    for versions in (str(manifest.get("requires_hermes") or ""), *pins):
        require_hermes(home, versions)


def require_hermes(home: Home, versions: str) -> None:
    """Raises unless the checkout's version fits. A bare version is a minimum. With no checkout, anything fits."""
    if versions.strip() in ("", "null", "~") or not files.is_folder(home.checkout):
        return
    from packaging.specifiers import InvalidSpecifier, SpecifierSet
    from packaging.version import InvalidVersion, Version

    version = environment.version(home.checkout)
    try:
        fits = SpecifierSet(re.sub(r"^\s*(?=\d)", ">=", versions)).contains(Version(version), prereleases=True)
    except (InvalidSpecifier, InvalidVersion):
        raise Incompatible(f"it requires Hermes {versions!r}, which cannot be compared with {version}") from None
    if not fits:
        raise Incompatible(f"it requires Hermes {versions}, and this is {version}")


def _declared(plugin: Path) -> list[str]:
    manifest, project = (
        installed.manifest(plugin),
        (documents.read_toml(plugin / "pyproject.toml") or {}).get("project"),
    )
    lists = {f"{key} in plugin.yaml": manifest.get(key) for key in ("pip_dependencies", "python_dependencies")}
    lists["dependencies in pyproject.toml"] = project.get("dependencies") if isinstance(project, dict) else None
    declared: list[str] = []
    for where, wanted in ((where, wanted) for where, wanted in lists.items() if wanted):
        if not isinstance(wanted, list) or not all(
            isinstance(one, str) and one.strip()[:1].isalnum() for one in wanted
        ):
            raise Failure(f"{where} must be a list of requirements")
        declared += map(str.strip, wanted)
    return list(dict.fromkeys(declared))
