"""Thin virtual environments: a dozen files that work wherever they are copied, and borrow their dependencies."""

import json
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from harness.backends import layout
from harness.errors import UsageError
from harness.programs.files import backdate, write_files

_DESCRIBE = """
import json, os, platform, site, sys, sysconfig
print(json.dumps({
    "base": os.path.realpath(sys._base_executable),
    "version": platform.python_version(),
    "site_packages": os.path.relpath(sysconfig.get_path("purelib", "venv"), sys.prefix),
    "libraries": [folder for folder in site.getsitepackages() if os.path.isdir(folder)],
}))
"""
# Both a shell script and a Python one, since a `#!` line can hold neither a relative path nor a space.
_LAUNCHER = """\
#!/bin/sh
'''exec' "${{0%/*}}/python" "$0" "$@"
' '''
import sys
from {module} import {name}
if __name__ == "__main__":
    sys.exit({function}())
"""


@dataclass(frozen=True, kw_only=True)
class Interpreter:
    base: str
    version: str
    site_packages: str
    """Relative to an environment."""
    libraries: list[str]


def describe(python: Path) -> Interpreter:
    try:
        done = subprocess.run(
            [python, "-I", "-B", "-c", _DESCRIBE], stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
        return Interpreter(**json.loads(done.stdout))
    except (OSError, subprocess.CalledProcessError, ValueError) as error:
        raise UsageError(f"{python} is not a working interpreter of Python 3.11 or later") from error


def create_venv(venv: Path, interpreter: Interpreter, *, borrow: bool) -> Path:
    """Returns its site-packages. With `borrow`, it imports what the interpreter can, after anything of its own."""
    site_packages = venv / interpreter.site_packages
    site_packages.mkdir(parents=True)
    layout.place_interpreter(venv, Path(interpreter.base))
    settings = f"home = {Path(interpreter.base).parent}\ninclude-system-site-packages = false\n"
    write_files(venv, {"pyvenv.cfg": f"{settings}version = {interpreter.version}\n"})
    if borrow:
        borrowed = "".join(f"import site; site.addsitedir({folder!a})\n" for folder in interpreter.libraries)
        write_files(site_packages, {"zz_borrowed.pth": borrowed})
    return site_packages


def install_wheel(site_packages: Path, wheel: Path) -> None:
    with ZipFile(wheel) as archive:
        for member in archive.namelist():
            backdate(Path(archive.extract(member, site_packages)))


def write_launchers(venv: Path, scripts: Mapping[str, str]) -> None:
    """`scripts` maps each command to its `module:function`."""
    for script, entry_point in scripts.items():
        module, _, function = (part.strip() for part in entry_point.partition("[")[0].partition(":"))
        launcher = _LAUNCHER.format(module=module, name=function.partition(".")[0], function=function)
        write_files(venv / layout.SCRIPTS, {script: launcher}, mode=0o755)
