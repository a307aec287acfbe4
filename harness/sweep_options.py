"""Declares each option of a sweep, once.

The command line, the keywords of `run_sweep`, the keys of the `sweep` step and the plan all follow from the fields of
`DeclaredOptions`. This module lies below both `scenario` and `sweep`, and imports neither click nor pydantic.
"""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from harness.disks import Disk

# A kill state costs one judgement, power states grow with the square of the calls, and an errno costs a whole run.
LIMITS = {"kill": 20_000, "power": 2_000, "errno": 500, "signal": 200, "damage": 100, "race": 1_000}
FAULTS = tuple(fault for fault in LIMITS if fault != "race")
"""The faults that are swept by default."""
FAULT_NAMES = (*LIMITS, *(f"errno:{error}" for error in ("ENOSPC", "EIO", "EACCES", "EMFILE")))
CRASHES = ("kill", "power")
_CRASHES_MAX, _BESIDE_MAX = 5, 3


class Usage(NamedTuple):
    """What an option's type and default do not say about it."""

    help: str
    metavar: str | None = None
    """With `CMD`, the value is a shell command. With `LIST`, the values are one word, with commas between them."""
    validate: Callable[[Any], None] | None = None
    """Raises ValueError for a bad value. It gets each value of a repeatable option in turn."""
    in_step: bool = True
    """False if the `sweep` step lacks the option, or has a key of its own for it."""


def _one_of(choices: tuple[str, ...], value: object) -> None:
    if value not in choices:
        raise ValueError(f"{value!r} is not one of {', '.join(choices)}")


def _fault(name: str) -> None:
    _one_of(FAULT_NAMES, name)


def _above_zero(number: float) -> None:
    if not number > 0:
        raise ValueError("it must be above 0")


def _crashes(number: int) -> None:
    if not 1 <= number <= _CRASHES_MAX:
        raise ValueError(f"it must be from 1 to {_CRASHES_MAX}")


def _shell_command(text: str) -> None:
    if not text.strip():
        raise ValueError("the command is empty")


def _pattern(text: str) -> None:
    if not text.strip():
        raise ValueError("the pattern is empty")
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from None


def _setting(text: str) -> None:
    if text.find("=") < 1:
        raise ValueError(f"write {text!r} as NAME=VALUE")


def _script(help: str, *, in_step: bool = True) -> Usage:
    return Usage(help, "CMD", _shell_command, in_step)


_LIMITS_IN_WORDS = ", ".join(f"{limit:,} for {fault}" for fault, limit in LIMITS.items())


class DeclaredOptions(NamedTuple):
    """To add an option, add a field with a `Usage` and a default.

    A `bool` is a flag, a `bool | None` is a flag with a `--no-` form, and a tuple is repeatable.
    """

    home: str
    command: tuple[str, ...]
    faults: Annotated[tuple[str, ...], Usage("The faults to sweep.", "LIST", _fault, in_step=False)] = FAULTS
    disk: Annotated[Disk, Usage("What a power cut may lose.")] = "ext4"
    durable: Annotated[bool, Usage("Finished work must also survive a power cut after the exit.", in_step=False)] = (
        False
    )
    recover: Annotated[
        str | None, _script("A shell command to run on each state before it is judged.", in_step=False)
    ] = None
    check: Annotated[
        str | None, _script("A shell command that judges each state instead: 0 means good.", in_step=False)
    ] = None
    view: Annotated[
        str | None, _script("A shell command that prints the records to judge, as KEY<tab>VALUE lines.")
    ] = None
    ack: Annotated[
        str | None, Usage("A printed line that matches promises its group's text, or all the work.", "REGEX", _pattern)
    ] = None
    atomic: Annotated[bool, Usage("Every state must equal the one before or the one after, as a whole.")] = False
    rerun: Annotated[
        bool | None, Usage("Whether the command must succeed again on every state, and complete the work.")
    ] = None
    crashes: Annotated[int, Usage("Sweep the recovery or the next run too, to N crashes in a row.", "N", _crashes)] = 1
    keeps_data: Annotated[bool, Usage("The clean run must keep each row, key and line of the home.")] = False
    beside: Annotated[tuple[str, ...], _script("A shell command that races the command, in the same home.")] = ()
    switches: Annotated[
        int, Usage("In a race, how often a process that could go on may be made to wait.", "N", _above_zero)
    ] = 2
    must_succeed: Annotated[bool, Usage("In a race, a command that fails is a finding.")] = False
    order: Annotated[str | None, Usage("In a race, the order to try first, as a finding gives it.", "ORDER")] = None
    serve: Annotated[str | None, _script("Starts a server that owns the home. The command is its client.")] = None
    ready: Annotated[str | None, _script("A shell command that exits 0 once the server is up.")] = None
    ignore: Annotated[tuple[str, ...], Usage("Paths that are not judged.", "GLOB", in_step=False)] = ()
    env: Annotated[
        tuple[str, ...], Usage("A variable, like 'HOME=$HERMES_HOME'.", "NAME=VALUE", _setting, in_step=False)
    ] = ()
    seed: Annotated[int, Usage("Picks the sample, where there are too many states.", "N", in_step=False)] = 0
    limit: Annotated[
        int | None, Usage(f"Sample past this many: by default {_LIMITS_IN_WORDS}.", "N", _above_zero, in_step=False)
    ] = None
    minutes: Annotated[
        float | None, Usage("A budget of time, shared among the faults.", "M", _above_zero, in_step=False)
    ] = None
    timeout: Annotated[float, Usage("Seconds for one run.", "S", _above_zero, in_step=False)] = 60.0


class Option(NamedTuple):
    """One field of `DeclaredOptions`, taken apart."""

    name: str
    annotation: Any
    default: Any
    usage: Usage

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    @property
    def negative_flag(self) -> str:
        return f"--no-{self.flag.removeprefix('--')}"

    @property
    def takes_many(self) -> bool:
        return get_origin(self.annotation) is tuple

    @property
    def takes_none(self) -> bool:
        return type(None) in get_args(self.annotation)

    @property
    def is_comma_separated(self) -> bool:
        return self.usage.metavar == "LIST"

    @property
    def is_script(self) -> bool:
        """Whether it is a shell command that looks at each state."""
        return self.usage.metavar == "CMD" and not self.takes_many

    @property
    def value_type(self) -> Any:
        """The type of one value: `bool`, `int`, `float`, `str` or a `Literal`."""
        return get_args(self.annotation)[0] if self.takes_many or self.takes_none else self.annotation

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.value_type)

    def validate(self, value: object) -> None:
        """Raises ValueError unless the option can have this value."""
        if self.takes_many:
            if not isinstance(value, tuple):
                raise ValueError(f"it takes a list, and cannot be {value!r}")
            for each in value:
                self._validate_one(each)
        elif value is not None or not self.takes_none:
            self._validate_one(value)

    def _validate_one(self, value: object) -> None:
        if self.choices:
            _one_of(self.choices, value)
        elif not isinstance(value, int | float if self.value_type is float else self.value_type):
            raise ValueError(f"it cannot be {value!r}")
        if isinstance(value, str) and "\0" in value:
            raise ValueError("it cannot hold a NUL character")
        if self.usage.validate:
            self.usage.validate(value)


OPTIONS = {
    name: Option(name, declared.__origin__, DeclaredOptions._field_defaults[name], *declared.__metadata__)
    for name, declared in DeclaredOptions.__annotations__.items()
    if hasattr(declared, "__metadata__")
}
STEP_OPTIONS = {name: option for name, option in OPTIONS.items() if option.usage.in_step}


def validate_options(values: Mapping[str, object], spell: Callable[[Option], str]) -> None:
    """Raises ValueError for a bad value or combination. `spell` names an option as the user wrote it."""
    for name, value in values.items():
        try:
            OPTIONS[name].validate(value)
        except ValueError as error:
            raise ValueError(f"{spell(OPTIONS[name])}: {error}") from None
    if isinstance(values["beside"], tuple) and len(values["beside"]) > _BESIDE_MAX:
        raise ValueError(f"{spell(OPTIONS['beside'])}: at most {_BESIDE_MAX} commands can run beside the first")
    if (values["serve"] is None) != (values["ready"] is None):
        both = f"{spell(OPTIONS['serve'])} and {spell(OPTIONS['ready'])}"
        raise ValueError(f"{both} go together: the one starts the server, the other tells when it is up")
