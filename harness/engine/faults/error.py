"""Fails chosen calls of the target with an errno."""

import errno
from typing import Self

from pydantic import Field, field_validator, model_validator

from harness.backends.events import Answer, Call, Decision, Op, Watcher
from harness.engine.faults.base import Fault, Site
from harness.model import unknown
from harness.scenario.calls import CallPattern, describe_call


class Errno(Fault, CallPattern):
    code: str
    """Such as EACCES or ENOSPC."""
    nth: int = Field(default=1, ge=1)
    """The first matching call to fail."""
    times: int | None = Field(default=None, ge=1)
    """How many to fail. The default is all, until the fault is lifted."""

    @field_validator("code")
    @classmethod
    def _is_an_errno(cls, code: str) -> str:
        names = [name for name in dir(errno) if name.startswith("E")]
        if code.upper() not in names:
            raise ValueError(unknown("errno", code, names))
        return code.upper()

    @model_validator(mode="after")
    def _names_a_call(self) -> Self:
        if not self.watched():
            raise ValueError("say which calls fail, with `call` or `runs`")
        return self

    def needs(self) -> frozenset[Op]:
        return self.watched()

    def place(self) -> str | None:
        return self.path

    def feigns_a_full_disk(self) -> bool:
        return self.code == "ENOSPC"

    def describe(self) -> str:
        which = "every" if self.times is None else "one" if self.times == 1 else f"{self.times} times,"
        return f"{which} {self.in_words()} fails with {self.code}"

    def arm(self, site: Site) -> Watcher:
        return _Failer(self, site)


class _Failer(Watcher):
    def __init__(self, fault: Errno, site: Site) -> None:
        self.ops = fault.needs()
        self._fault, self._site, self._seen = fault, site, 0

    def before(self, call: Call) -> Decision:
        fault = self._fault
        if not self._site.is_target(call.process) or not fault.matches(call, self._site.root):
            return None
        self._seen += 1
        if self._seen < fault.nth or (fault.times and self._seen >= fault.nth + fault.times):
            return None
        self._site.fired(f"{describe_call(call, self._site.root)} failed with {fault.code}")
        return Answer(-getattr(errno, fault.code))
