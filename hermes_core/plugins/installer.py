"""The one way in which a plugin is installed, by hand or by the migration."""

import os
from pathlib import Path
from typing import Any

from hermes_core import edits, files, terminal
from hermes_core.errors import Failure
from hermes_core.home import Home, shown
from hermes_core.install import children, environment
from hermes_core.plugins import catalog, installed, needs, sources
from hermes_core.plugins.sources import Source
from hermes_core.system import native, owners


def install(home: Home, source: Source, *, enable: bool = True, force: bool = False) -> str:
    """Installs a plugin, and returns its name. Call it holding `installed.locked`."""
    catalog.refuse_if_removed(home, source.catalog_name or source.fallback_name, source.url)
    needs.require_hermes(home, source.requires_hermes)
    with files.partial(installed.folder(home) / "install") as stage:
        revision = _download(source, stage / "clone")
        plugin = _plugin_folder(stage / "clone", source.subdir)
        name = _name(plugin, source)
        catalog.refuse_if_removed(home, name)
        target = installed.folder(home) / name
        if files.exists(target) and not force:
            raise Failure(f"Plugin '{name}' already exists in {shown(target)}; --force replaces it")
        needs.require_compatible(home, plugin)
        _install_dependencies(home, plugin)
        owners.hand_over_tree(stage)
        files.sync_tree(plugin)
        with edits.locked(home):
            installed.record_origin(home, name, _origin(source, revision))
            if enable:
                installed.enable(home, name)
            if files.exists(target):
                terminal.say(f"→ The earlier copy is kept in {shown(installed.retire(home, name))}")
            # This comes last: whatever stops us earlier, the plugin is missing and the next attempt starts again.
            files.rename(plugin, target)
    return name


def _download(source: Source, clone: Path) -> str:
    terminal.progress(f"Cloning {source.url}")
    files.make_folder(clone.parent, synced=False)
    clone.mkdir()
    children.git(clone, "init", "--quiet", "--template=")
    children.git(clone, "fetch", "--quiet", "--depth=1", "--", source.url, source.revision)
    children.git(clone, "checkout", "--quiet", "--detach", "FETCH_HEAD")
    revision = children.git(clone, "rev-parse", "HEAD")
    if source.catalog_name and revision != source.revision:
        raise Failure(f"the repository gave commit {revision}, not the pinned {source.revision}")
    # Git can exit 0 after failing to write a file.
    if children.git(clone, "ls-files", "--modified"):
        raise Failure("git did not write all of the plugin's files")
    native.remove_tree(clone / ".git")
    return revision


def _plugin_folder(clone: Path, subdir: str) -> Path:
    plugin = Path(os.path.realpath(clone / subdir))
    if not plugin.is_relative_to(clone.resolve()):
        raise Failure(f"the subdirectory {subdir!r} would leave the repository")
    if not any(files.exists(plugin / name) for name in ("plugin.yaml", "__init__.py")):
        raise Failure(f"there is no plugin.yaml or __init__.py in {subdir or 'the top folder'} of the repository")
    for path in plugin.rglob("*"):
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(plugin):
            raise Failure(f"{path.relative_to(plugin)} is a link that leaves the plugin")
    return plugin


def _name(plugin: Path, source: Source) -> str:
    manifest = installed.manifest(plugin)
    # The config refers to a catalog plugin by its catalog name.
    name = source.catalog_name or str(manifest.get("name") or source.fallback_name)
    if not sources.NAME.fullmatch(name):
        raise Failure(f"{name!r} is not a plugin name")
    return name


def _install_dependencies(home: Home, plugin: Path) -> None:
    wanted = needs.dependencies(plugin)
    if wanted and not files.is_folder(home.checkout):
        raise Failure(f"it needs {', '.join(wanted)}, and there is no checkout at {home.checkout} to install into")
    if wanted:
        environment.install(home.checkout, wanted)


def _origin(source: Source, revision: str) -> dict[str, Any]:
    origin: dict[str, Any] = {
        "source": f"{source.url}#{source.subdir}" if source.subdir else source.url,
        "revision": revision,
        "pinned": source.catalog_name is not None,
    }
    if source.catalog_name:
        entry = {"name": source.catalog_name, "repo": source.url, "tier": source.tier}
        origin["catalog"] = entry | {"pin": revision, "sha": revision}
    return origin
