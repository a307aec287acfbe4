"""A recipe's scratch home. What runs in it has no network, its own process table and none of the user's variables."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from findings.recipe import Recipe, Work
from harness.errors import CannotJudge

_CONFINED = ("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child")
# A shell's `&` and nohup leave signals ignored, and a recipe that sends one would then do no harm.
_DEFAULT_SIGNALS = ("env", "--default-signal")
_HARNESS = (sys.executable, "-m", "harness")
_ORDER = Path(__file__).with_name("order.sh")
_SECONDS = 120
_HARMED, _UNHARMED = 90, 91

# The script runs on a copy of the home, and the test of harm follows in the same namespaces.
_TRIAL = f"""
script=$1 harm=$2 free=$3
if [ "$free" ]; then mount -t tmpfs -o size=8m none "$PWD" && cd "$PWD" || exit; fi
cp -a "$BEFORE/." . || exit
if [ "$free" ]; then cat /dev/zero > .filler 2> /dev/null; truncate -s "-$free" .filler; fi
sh -c "$script" > "$OUTPUT" 2>&1
export STATUS=$?
rm -f .filler
tail -n 12 "$OUTPUT"; echo "exit $STATUS"
if sh -c "$harm"; then exit {_HARMED}; else exit {_UNHARMED}; fi
"""


class Sandbox:
    def __init__(self, recipe: Recipe, programs: Mapping[str, str], scratch: Path) -> None:
        self._scratch, self._before, self._home = scratch, scratch / "before", scratch / "home"
        self._env = {name: value.replace("$PREFIX", programs["PREFIX"]) for name, value in recipe.env.items()}
        path = ":".join(filter(None, [programs.get("PATH"), os.environ["PATH"]]))
        self._base = {**programs, "PATH": path, "LANG": "C.UTF-8", "USER": "user", "HOME": str(scratch / "user")}
        ran = self._run("sh", "-ec", recipe.setup)
        if ran.returncode:
            raise CannotJudge(f"the set-up exited {ran.returncode}: {ran.stdout.strip()}")
        self._home.rename(self._before)

    def _run(self, *words: str) -> subprocess.CompletedProcess[str]:
        """In an empty home."""
        for folder in (self._home, self._scratch / "user", self._scratch / "tmp"):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        variables = {
            **self._base,
            "TMPDIR": str(self._scratch / "tmp"),
            "HERMES_HOME": str(self._home),
            "BEFORE": str(self._before),
            "OUTPUT": str(self._scratch / "output"),
            **{name: value.replace("$HERMES_HOME", str(self._home)) for name, value in self._env.items()},
        }
        try:
            return _captured([*_CONFINED, *_DEFAULT_SIGNALS, *words], self._home, variables, _SECONDS)
        except subprocess.TimeoutExpired as error:
            raise CannotJudge(f"a plain run did not end within {_SECONDS} s") from error

    def trial(self, script: str, harm: str, free_bytes: int | None = None) -> tuple[bool, str]:
        """Whether the harm is there after the script, and what was printed. The harness has no part in it."""
        free = "" if free_bytes is None else str(free_bytes)
        ran = self._run("sh", "-c", _TRIAL, "trial", f". {shlex.quote(str(_ORDER))}\n{script}", harm, free)
        if ran.returncode not in (_HARMED, _UNHARMED):
            raise CannotJudge(f"cannot prepare the home: {ran.stdout.strip()}")
        return ran.returncode == _HARMED, ran.stdout

    def sweep(self, work: Work, out: Path, *more: str) -> subprocess.CompletedProcess[str]:
        env = [word for name, value in self._env.items() for word in ("--env", f"{name}={value}")]
        options = ["--home", str(self._before), "--out", str(out), *env, *shlex.split(work.options), *more]
        return self.harness("sweep", *options, "--", *shlex.split(work.command))

    def harness(self, *words: str) -> subprocess.CompletedProcess[str]:
        """It confines what it runs by itself."""
        own = {name: value for name, value in os.environ.items() if name.startswith(("HERMES_HARNESS_", "TMPDIR"))}
        return _captured([*_HARNESS, *words], self._scratch, self._base | own, None)


def _captured(
    words: list[str], folder: Path, variables: Mapping[str, str], seconds: float | None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        words,
        cwd=folder,
        env=variables,
        timeout=seconds,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
