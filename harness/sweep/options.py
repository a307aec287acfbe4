"""Everything that decides a sweep. A plan is these options as JSON, narrowed to one kind of fault."""

import os
import re
import shlex
import tempfile
from collections.abc import Callable, Mapping
from fnmatch import translate
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.disks import DISKS, Disk
from harness.errors import UsageError

FAULTS = ("kill", "power", "errno")
TIMEOUT_SECONDS = 60.0
# A kill state costs one judgement, power states grow with the square of the calls, and an errno costs a whole run.
LIMITS = {"kill": 20_000, "power": 2_000, "errno": 500}

_THE_COPY = re.compile(r"\$HERMES_HOME\b|\$\{HERMES_HOME\}")
_SCRIPTS = ("recover", "check", "view", "serve", "ready")
_PLAN_TYPES: dict[str, tuple[type, ...]] = {
    "home": (str,),
    "command": (list,),
    "faults": (list,),
    "disk": (str,),
    "durable": (bool,),
    "recover": (str, type(None)),
    "check": (str, type(None)),
    "ignore": (list,),
    "env": (list,),
    "seed": (int,),
    "limit": (int, type(None)),
    "timeout": (int, float),
    **dict.fromkeys(("view", "ack", "serve", "ready"), (str, type(None))),
    **dict.fromkeys(("atomic", "rerun"), (bool,)),
}


class Options(NamedTuple):
    home: str
    command: tuple[str, ...]
    faults: tuple[str, ...] = FAULTS
    disk: Disk = "ext4"
    durable: bool = False
    recover: str | None = None
    check: str | None = None
    ignore: tuple[str, ...] = ()
    seed: int = 0
    limit: int | None = None
    timeout: float = TIMEOUT_SECONDS
    view: str | None = None
    ack: str | None = None
    atomic: bool = False
    rerun: bool = False
    serve: str | None = None
    ready: str | None = None
    env: tuple[str, ...] = ()
    """Each is NAME=VALUE."""

    @property
    def scripts(self) -> dict[str, str]:
        """The shell commands that were given, by option."""
        return {f"--{name}": text for name in _SCRIPTS if (text := getattr(self, name)) is not None}

    @property
    def runs_in_states(self) -> bool:
        """Whether a program looks at each state, so that any file in it may matter."""
        return bool(self.scripts) or self.rerun

    def checked(self) -> "Options":
        if not os.path.isdir(self.home):
            raise UsageError(f"--home {self.home}: {'not a' if os.path.exists(self.home) else 'no such'} folder")
        if not self.command or not self.command[0]:
            raise UsageError("no command to sweep: give it after --")
        if any("\0" in word for word in (*self.command, *self.scripts.values(), *self.env)):
            raise UsageError("a command cannot hold a NUL character")
        for setting in self.env:
            if setting.find("=") < 1:
                raise UsageError(f"--env {setting}: write it as NAME=VALUE")
        for fault in self.faults or ("",):
            if fault not in FAULTS:
                raise UsageError(f"--faults: {fault!r} is not one of {', '.join(FAULTS)}")
        if self.disk not in DISKS:
            raise UsageError(f"--disk: {self.disk!r} is not one of {', '.join(DISKS)}")
        for name, script in self.scripts.items():
            if not script.strip():
                raise UsageError(f"{name}: the command is empty")
        if (self.serve is None) != (self.ready is None):
            raise UsageError(
                "--serve and --ready go together: the one starts the server, the other tells when it is up"
            )
        if self.ack is not None:
            try:
                re.compile(self.ack)
            except re.error as error:
                raise UsageError(f"--ack {self.ack}: not a regular expression: {error}") from None
            if not self.ack:
                raise UsageError("--ack: the pattern is empty")
        if (self.limit is not None and self.limit < 1) or not self.timeout > 0:
            raise UsageError("--limit and --timeout must be above 0")
        home = os.path.realpath(self.home)
        if (top := Path(tempfile.gettempdir()).resolve()).is_relative_to(home):
            raise UsageError(f"the copy would be made in {top}, inside --home; set TMPDIR to a folder outside it")
        tops = (f"{os.path.abspath(self.home)}/", f"{home}/", "./")
        ignore = [next((glob[len(top) :] for top in tops if glob.startswith(top)), glob) for glob in self.ignore]
        faults = tuple(fault for fault in FAULTS if fault in self.faults)
        return self._replace(home=home, faults=faults, ignore=tuple(ignore))

    def only(self, fault: str) -> "Options":
        return self._replace(faults=(fault,), durable=self.durable and fault == "power")

    def variables(self, copy: Path) -> dict[str, str]:
        """Those of `--env`, for a run in this copy of the home."""
        settings = (setting.split("=", 1) for setting in self.env)
        return {name: _THE_COPY.sub(lambda _: str(copy), value) for name, value in settings}

    def limit_for(self, fault: str) -> int:
        return self.limit or LIMITS[fault]

    def ignoring(self) -> Callable[[str], bool]:
        """A glob covers a path or a folder above it. With no slash in it, it matches at any depth."""
        globs = [glob.rstrip("/") for glob in self.ignore]
        forms = [form for glob in globs for form in {glob, glob.replace("**/", "")}]
        forms = [each.lstrip("/") for form in forms for each in ([form] if "/" in form else [form, f"*/{form}"])]
        pattern = re.compile("|".join(translate(each) for form in forms for each in (form, f"{form}/*")) or "(?!)")
        return cache(lambda path: bool(path and pattern.match(path)))

    def command_line(self) -> str:
        words = ["hermes-harness", "sweep", "--home", self.home, "--faults", ",".join(self.faults)]
        for name in ("disk", *_SCRIPTS, "ack", "seed", "limit", "timeout"):
            if (value := getattr(self, name)) != self._field_defaults[name]:
                words += [f"--{name}", str(value)]
        words += [f"--{name}" for name in ("durable", "atomic", "rerun") if getattr(self, name)]
        words += [word for glob in self.ignore for word in ("--ignore", glob)]
        words += [word for setting in self.env for word in ("--env", setting)]
        return shlex.join([*words, "--", *self.command])

    def plan(self) -> dict[str, Any]:
        fields = {name: list(value) if isinstance(value, tuple) else value for name, value in self._asdict().items()}
        if not self.env:
            del fields["env"]  # So that releases without the option can replay the plan.
        return {"format": 1, "kind": "sweep", **fields}


def from_plan(plan: Mapping[str, Any]) -> Options:
    if (plan.get("format"), plan.get("kind")) != (1, "sweep"):
        raise UsageError('this version replays sweep plans with "format": 1 and "kind": "sweep"')
    fields = {name: value for name, value in plan.items() if name not in ("format", "kind")}
    for name in ("home", "command"):
        if name not in fields:
            raise UsageError(f"the sweep plan has no {name!r}")
    for name, value in fields.items():
        if name not in _PLAN_TYPES:
            raise UsageError(f"the sweep plan has the unknown key {name!r}; the keys are {', '.join(_PLAN_TYPES)}")
        words = value if isinstance(value, list) else []
        if not isinstance(value, _PLAN_TYPES[name]) or not all(isinstance(word, str) for word in words):
            raise UsageError(f"the sweep plan's {name!r} cannot be {value!r}")
        fields[name] = tuple(value) if isinstance(value, list) else value
    return Options(**fields)
