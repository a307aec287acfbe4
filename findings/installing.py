"""Puts a recipe's packages in a folder of the harness's cache, with each registry's own client."""

import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from uv import find_uv_bin

from findings.recipe import Registry
from harness.cache import cached
from harness.errors import CannotJudge

# Each runs in the folder, with the packages as its arguments.
_INSTALL: dict[Registry, str] = {
    "pypi": '"$uv" venv -q --python "$python" venv && "$uv" pip install -q --compile-bytecode --python venv "$@"',
    "npm": 'npm install --prefix . --ignore-scripts --no-audit --no-fund --loglevel error "$@"',
    "debian": 'apt-get -q download "$@" && for each in *.deb; do dpkg-deb -x "$each" . && rm "$each" || exit; done',
    "conda": 'micromamba create -q -y -p "$PWD/conda" --override-channels -c conda-forge "$@"',
}
_PROGRAM_FOLDERS = ("venv/bin", "node_modules/.bin", "conda/bin", "usr/bin", "usr/sbin", "bin")


@contextmanager
def installed(packages: Mapping[Registry, list[str]]) -> Iterator[dict[str, str]]:
    """The variables with which they are found."""
    with cached("program", packages, partial(_install, packages)) as prefix:
        libraries = [prefix / top / sysconfig.get_config_var("MULTIARCH") for top in ("usr/lib", "lib")]
        found = {
            "PATH": [*(prefix / each for each in _PROGRAM_FOLDERS)],
            "LD_LIBRARY_PATH": [*libraries, prefix / "usr/lib"],
            "NODE_PATH": [prefix / "node_modules"],
            "PREFIX": [prefix],
        }
        yield {name: text for name, paths in found.items() if (text := ":".join(map(str, filter(Path.exists, paths))))}


def _install(packages: Mapping[Registry, list[str]], prefix: Path) -> None:
    for registry, names in packages.items():
        script = f"uv=$1 python=$2; shift 2; {_INSTALL[registry]}"
        words = ["sh", "-c", script, "install", find_uv_bin(), sys.executable, *names]
        ran = subprocess.run(words, cwd=prefix, capture_output=True, text=True)
        if ran.returncode:
            raise CannotJudge(f"cannot install {' '.join(names)}: {ran.stderr.strip()}")
