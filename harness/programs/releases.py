"""Installs a published release once, into a cached environment."""

import os
import platform
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from harness.backends import layout
from harness.cache import kept
from harness.errors import CannotJudge, UsageError


@dataclass(frozen=True, kw_only=True)
class Source:
    tree: Path
    version: str


@dataclass(frozen=True, kw_only=True)
class Program:
    """A program that is ready to run. Its folders are shared by all cases, which only read them."""

    python: Path
    """An interpreter that can import the program and its dependencies."""
    bin: Path
    """The folder with its launchers."""
    version: str
    name: str
    """The name of its distribution."""
    scripts: tuple[tuple[str, str], ...] = ()
    """Each launcher's name, with its `module:function`."""
    tree: Path | None = None
    """A frozen copy of the source tree under test. A release has none of these last three."""
    lender: Path | None = None
    """The interpreter whose packages `python` borrows."""
    earlier: Source | None = None
    """What an update starts from, if that is not `tree`."""


def install_release(requirement: str) -> Program:
    """Takes a requirement such as `hermes-agent==0.19.0`. One with no version keeps the first that it resolved to."""
    try:
        parsed = Requirement(requirement)
    except InvalidRequirement as error:
        raise UsageError(f"{requirement!r} is not a requirement; write it like hermes-agent==0.19.0") from error
    environment = environment_with([str(parsed)])
    installed = find_distribution(environment, parsed.name)
    # uv heeds a release's lower bound on Python, but not its upper one.
    if not suits(platform.python_version(), python_required_by(installed)):
        environment = environment_with([f"{installed.name}=={installed.version}"], python_required_by(installed))
        installed = find_distribution(environment, parsed.name)
    return Program(
        python=environment / layout.PYTHON,
        bin=environment / layout.SCRIPTS,
        version=installed.version,
        name=installed.name,
        scripts=tuple(console_scripts(installed).items()),
    )


def console_scripts(distribution: Distribution) -> dict[str, str]:
    return {script.name: script.value for script in distribution.entry_points.select(group="console_scripts")}


def python_required_by(distribution: Distribution) -> str:
    return next(iter(distribution.metadata.get_all("Requires-Python") or ()), "")


def suits(version: str, required: str) -> bool:
    return SpecifierSet(required).contains(version.rstrip("+"), prereleases=True)


def environment_with(requirements: list[str], python: str = "") -> Path:
    """A cached, byte-compiled virtual environment, on our own interpreter unless `python` rules its version out."""
    is_ours = suits(platform.python_version(), python)
    interpreter = os.path.realpath(sys.executable) if is_ours else _find_python(python)
    # An update may run pip, and would otherwise spend seconds of each case on bootstrapping it.
    packages = sorted([*requirements, "pip"]) if requirements else []

    def build(folder: Path) -> None:
        what = ", ".join(requirements)
        _uv("venv", "--no-project", "--python", interpreter, folder, installing=what)
        if packages:
            options = ["--link-mode=copy", f"--python={folder / layout.PYTHON}"]
            _uv("pip", "install", *options, "--", *packages, installing=what)

    return kept("environment", [packages, interpreter, sys.version], build)


def _find_python(required: str) -> str:
    command = [find_uv_bin(), "--project=/", "python", "find", "--system", "--no-project", "--", required]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise CannotJudge(
            f"the program requires Python {required}; this is {platform.python_version()}, and no other was found. "
            f"Install one, for instance with `uv python install '{required}'`"
        )
    return os.path.realpath(os.fsdecode(done.stdout).strip())


def find_distribution(environment: Path, name: str) -> Distribution:
    site_packages = [str(path) for path in environment.glob(layout.SITE_PACKAGES)]
    for distribution in Distribution.discover(name=name, path=site_packages):
        return distribution
    raise UsageError(f"{name} was not installed: its requirement does not apply to this interpreter")


def _uv(*arguments: str | Path, installing: str) -> None:
    # No settings from the project that we were started in. A relative UV_CACHE_DIR still needs our working folder.
    done = subprocess.run(
        [find_uv_bin(), "--color=never", "--project=/", *arguments],
        env={"UV_COMPILE_BYTECODE": "1", **os.environ},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode == 0:
        return
    reason = " ".join(line.strip() for line in done.stderr.splitlines() if not line.startswith("Using "))
    if "No solution found" in reason and "network was disabled" not in reason:
        raise UsageError(f"cannot install {installing}: no such release, or none for this Python. uv says: {reason}")
    raise CannotJudge(f"cannot install {installing}; the first use needs the network and disk space. uv says: {reason}")
