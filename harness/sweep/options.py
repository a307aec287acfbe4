"""Everything that decides a sweep. A plan is these options as JSON, narrowed to one kind of fault."""

import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import translate
from functools import cache
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.schedule.orders import read_order
from harness.sweep.functions import Function, HomeFunction
from harness.sweep_options import FAULT_NAMES, FAULTS, LIMITS, OPTIONS, DeclaredOptions, Option, validate_options

_THE_COPY = re.compile(r"\$HERMES_HOME\b|\$\{HERMES_HOME\}")
_SCRIPTS = [(name, option.flag) for name, option in OPTIONS.items() if option.is_script]


class Options(DeclaredOptions):
    """The options that `harness.sweep_options` declares, with the methods that a sweep needs."""

    __slots__ = ()

    @property
    def scripts(self) -> dict[str, str]:
        """The shell commands that were given, by option."""
        return {flag: text for name, flag in _SCRIPTS if (text := getattr(self, name)) is not None}

    @property
    def runs_in_states(self) -> bool:
        """Whether a program looks at each state, so that any file in it may matter."""
        return bool(self.scripts or self.rerun)

    @property
    def has_functions(self) -> bool:
        """Whether any command is a Python function, in which case no command line or plan can repeat the sweep."""
        return any(isinstance(each, Function) for each in (*self.command, *self.scripts.values(), *self.beside))

    def checked(self) -> "Options":
        if not os.path.isdir(self.home):
            raise UsageError(f"--home {self.home}: {'not a' if os.path.exists(self.home) else 'no such'} folder")
        if not self.command or not self.command[0]:
            raise UsageError("no command to sweep: give it after --")
        if any("\0" in word for word in self.command):
            raise UsageError("a command cannot hold a NUL character")
        if not self.faults:
            raise UsageError(f"--faults: give any of {', '.join(FAULTS)}")
        self._validate()
        if (
            self.crashes > 1
            and not (self.recover or self.serve)
            and not self.rerun
            and (self.check or self.rerun is False)
        ):
            raise UsageError(
                "--crashes: nothing runs after the first crash; add --recover, or let the command run again"
            )
        home = os.path.realpath(self.home)
        if (top := Path(tempfile.gettempdir()).resolve()).is_relative_to(home):
            raise UsageError(f"the copy would be made in {top}, inside --home; set TMPDIR to a folder outside it")
        tops = (f"{os.path.abspath(self.home)}/", f"{home}/", "./")
        ignore = [next((glob[len(top) :] for top in tops if glob.startswith(top)), glob) for glob in self.ignore]
        faults = tuple(fault for fault in FAULT_NAMES if fault in self.faults or (fault == "race" and self.beside))
        if "race" not in faults and (self.must_succeed or self.order):
            raise UsageError("--must-succeed and --order are about races: add --beside, or --faults race")
        try:
            read_order(self.order or "1")
        except ValueError as error:
            raise UsageError(f"--order: {error}") from None
        return self._replace(home=home, faults=faults, ignore=tuple(ignore))

    def _validate(self) -> None:
        try:
            validate_options({name: getattr(self, name) for name in OPTIONS}, lambda option: option.flag)
        except ValueError as error:
            raise UsageError(str(error)) from None

    def only(self, fault: str) -> "Options":
        """Returns the options for one fault alone.

        They have no time budget, so that a replay is sure to reach the finding.
        """
        own = self if fault == "race" else self._replace(beside=(), must_succeed=False, order=None)
        return own._replace(faults=(fault,), durable=self.durable and fault == "power", minutes=None)

    def for_case(self, fault: str, order: object = None) -> "Options":
        """Returns the options that repeat one case. A failed race starts from the order in which it failed."""
        return self.only(fault)._replace(order=str(order)) if order else self.only(fault)

    def variables(self, copy: Path) -> dict[str, str]:
        """Returns the variables of `--env`, for a run in this copy of the home."""
        settings = (setting.split("=", 1) for setting in self.env)
        return {name: _THE_COPY.sub(lambda _: str(copy), value) for name, value in settings}

    def limit_for(self, fault: str) -> int:
        return self.limit or LIMITS[fault.partition(":")[0]]

    def ignoring(self) -> Callable[[str], bool]:
        """Returns a test for ignored paths.

        A glob may match a parent folder, and one with no slash matches at any depth.
        """
        globs = [glob.rstrip("/") for glob in self.ignore]
        forms = [form for glob in globs for form in {glob, glob.replace("**/", "")}]
        forms = [each.lstrip("/") for form in forms for each in ([form] if "/" in form else [form, f"*/{form}"])]
        if not forms:
            return lambda path: False
        pattern = re.compile("|".join(translate(each) for form in forms for each in (form, f"{form}/*")))
        return cache(lambda path: bool(path and pattern.match(path)))

    def command_line(self) -> str:
        words = ["hermes-harness", "sweep", "--home", self.home]
        for name, option in OPTIONS.items():
            if (value := getattr(self, name)) != option.default:
                words += _words(option, value)
        return shlex.join([*words, "--", *self.command])

    def plan(self) -> dict[str, Any]:
        fields = {name: list(value) if isinstance(value, tuple) else value for name, value in self._asdict().items()}
        return {"format": 1, "kind": "sweep", **fields}


def _words(option: Option, value: Any) -> list[str]:
    if option.value_type is bool:
        return [option.flag if value else option.negative_flag]
    if option.is_comma_separated:
        return [option.flag, ",".join(value)]
    values = value if option.takes_many else [value]
    return [word for each in values for word in (option.flag, str(each))]


def from_keywords(home: str, command: Sequence[str] | HomeFunction, keywords: Mapping[str, Any]) -> Options:
    """Builds options from the keywords of the Python API.

    A repeatable option may be any sequence, and NAME=VALUE settings may be a mapping or None. A function may stand for
    the command, and for any shell command.
    """
    values: dict[str, Any] = {}
    for name, value in keywords.items():
        if name not in OPTIONS:
            raise UsageError(f"a sweep has no option {name!r}; the options are {', '.join(OPTIONS)}")
        if OPTIONS[name].usage.metavar == "NAME=VALUE" and isinstance(value, Mapping | None):
            value = [f"{variable}={text}" for variable, text in (value or {}).items()]
        if OPTIONS[name].takes_many and callable(value):
            value = [value]
        is_many = OPTIONS[name].takes_many and isinstance(value, Iterable) and not isinstance(value, str)
        values[name] = tuple(_named(name, each) for each in value) if is_many else _named(name, value)
    options = Options(home, _command_words(command), **values)
    options._validate()
    return options


def _command_words(command: object) -> tuple[str, ...]:
    if callable(command):
        return (Function(command, "command"),)
    if isinstance(command, Iterable) and not isinstance(command, str | bytes):
        with suppress(TypeError):
            return tuple(map(os.fsdecode, command))
    raise UsageError(f"a sweep takes a function or a list of words, and not {command!r}")


def _named(option: str, value: Any) -> Any:
    return Function(value, option) if callable(value) and OPTIONS[option].usage.metavar == "CMD" else value


def from_plan(plan: Mapping[str, Any]) -> Options:
    if (plan.get("format"), plan.get("kind")) != (1, "sweep"):
        raise UsageError('this version replays sweep plans with "format": 1 and "kind": "sweep"')
    keywords = {name: value for name, value in plan.items() if name not in ("format", "kind")}
    home, command = keywords.pop("home", None), keywords.pop("command", None)
    if not isinstance(home, str):
        raise UsageError("the sweep plan needs a 'home', which is a path")
    if not isinstance(command, list) or not all(isinstance(word, str) for word in command):
        raise UsageError("the sweep plan needs a 'command', which is a list of words")
    # A plan without this key was written by a release that never ran the command again.
    keywords.setdefault("rerun", False)
    try:
        return from_keywords(home, command, keywords)
    except UsageError as error:
        raise UsageError(f"the sweep plan is not valid: {error}") from None
