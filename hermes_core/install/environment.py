"""The checkout's virtual environment, and what its `pyproject.toml` asks of it."""

import re
import sys
import time
from pathlib import Path
from typing import Any

from hermes_core import documents, files
from hermes_core.errors import Failure
from hermes_core.system import native, owners, syncing

_PIN = re.compile(r"([\w.-]+)\s*(?:\[.*\])?\s*==\s*([\d.]+)")
# uv has one exit status for every failure. A clash is told by its reasoning; a package that it cannot find is not one.
_CONFLICT = re.compile(
    r"No solution found(?!.*(?:not found|no version of|network)).*(?:depends? on|and you require|you require \S+ and)"
)

Stamp = dict[Path, tuple[int, int]]


class Conflict(Failure):
    """A plugin needs a version that core's pins rule out, so trying again cannot help."""


def project(checkout: Path) -> dict[str, Any]:
    path = checkout / "pyproject.toml"
    document = documents.read_toml(path)
    if document is None:
        raise Failure(f"{path} is missing")
    if not isinstance(document.get("project"), dict):
        # An empty file, as a power cut leaves one, must not pass for a project that needs nothing.
        raise Failure(f"{path} has no [project] table; restore it with git, or clone the checkout again")
    return dict(document["project"])


def version(checkout: Path) -> str:
    return str(project(checkout).get("version", "unknown"))


def requirements(checkout: Path) -> list[str]:
    return [str(requirement) for requirement in project(checkout).get("dependencies", [])]


def distributions(checkout: Path) -> list[Path]:
    """Returns the `.dist-info` folder of everything installed."""
    sites = native.site_folders(checkout / "venv", files.names_in)
    return [site / name for site in sites for name in files.names_in(site) if name.endswith(".dist-info")]


def unmet_pins(checkout: Path) -> list[str]:
    """Returns the exact pins whose version is not installed. Ranges and markers are left to uv."""
    # A removal that failed half way leaves the folder, without what is in it.
    whole = [each for each in distributions(checkout) if {"METADATA", "RECORD"} <= set(files.names_in(each))]
    installed = {_identity(*folder.stem.partition("-")[::2]) for folder in whole}
    pins = filter(None, (_PIN.fullmatch(requirement.strip()) for requirement in requirements(checkout)))
    return [pin[0] for pin in pins if _identity(pin[1], pin[2]) not in installed]


def stamp(checkout: Path) -> Stamp:
    """
    Returns a value that changes when an installer writes or removes a file, but not when Python or uv merely runs.
    """
    paths = files.walk(checkout / "venv", lambda path: path.name in ("__pycache__", ".lock"))
    return {path: (found.st_size, found.st_mtime_ns) for path in paths if (found := files.status(path))}


def install(checkout: Path, extra: list[str], *, afresh: bool = False) -> None:
    """Installs the extra packages together with core's requirements, so that they cannot move one of its pins."""
    from hermes_core.install import children, distribution

    venv, began = checkout / "venv", time.time()
    if not (files.exists(venv / native.venv_python) and files.size(venv / "pyvenv.cfg")):
        children.uv(checkout, "venv", "--no-project", "--allow-existing", "--python", sys.executable, str(venv))
    if wanted := [*requirements(checkout), *extra]:
        options = ["--python", str(venv / native.venv_python), *(["--reinstall"] if afresh else [])]
        # uv takes a package for installed once its metadata is there, even if an install was cut short after that.
        broken = (folder for folder in distributions(checkout) if not afresh and not distribution.is_whole(folder))
        options += [f"--reinstall-package={folder.stem.partition('-')[0]}" for folder in broken]
        try:
            children.uv(checkout, "pip", "install", *options, "--", *wanted)
        except Failure as error:
            if extra and _CONFLICT.search(str(error)):
                raise Conflict(str(error)) from error
            raise
        finally:
            owners.hand_over_tree(venv)
    if unmet := unmet_pins(checkout):
        raise Failure(f"uv reported success, but {', '.join(unmet)} is not installed")
    # uv syncs nothing, and what it installs is about to be announced.
    files.sync_tree(venv, since=began)
    syncing.sync_folder(checkout)


def _identity(name: str, version: str) -> tuple[str, str]:
    return re.sub(r"[-_.]+", "_", name).lower(), re.sub(r"(\.0)*(\+.*)?$", "", version)
