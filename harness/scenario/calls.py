"""Picks out calls, for a fault or a trigger."""

import os
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from harness.backends.events import Call, Op
from harness.model import Model, OneOrMore

_MODES = {
    "read": (os.O_RDONLY, os.O_RDWR),
    "write": (os.O_WRONLY, os.O_RDWR),
    "read-only": (os.O_RDONLY,),
}


def starts_program(call: Call, words: str) -> bool:
    """Whether an exec runs the program that is the first word, with the other words among its arguments."""
    program, *wanted = words.split() or [""]
    # A search of PATH tries every folder; only the attempt that will succeed counts.
    if not fnmatchcase(os.path.basename(call.path).lower().removesuffix(".exe"), program) or not os.access(
        call.path, os.X_OK
    ):
        return False
    return set(wanted) <= set(call.command_line())


class CallPattern(Model):
    call: OneOrMore[Op] = ()
    path: str | None = None
    """A glob, relative to the root home unless it starts with `/`. A rename matches by either name."""
    access: Literal["read", "write", "read-only"] | None = None
    """Narrows `open` calls."""
    lock: Literal["shared", "exclusive", "unlock"] | None = None
    """Narrows `lock` calls."""
    runs: str | None = None
    """The start of a program, such as `git fetch`."""

    def watched(self) -> frozenset[Op]:
        ops: set[Op] = {"exec"} if self.runs else set(self.call)
        return frozenset(ops | {"copy"} if "write" in ops else ops)

    def matches(self, call: Call, root: Path) -> bool:
        if self.runs:
            return starts_program(call, self.runs)
        paths = [call.path, call.other] if call.op == "rename" else [call.path]
        if self.path is None:
            found = any(path.startswith(f"{root.as_posix()}/") for path in paths)
        elif self.path.startswith(("/", root.anchor.replace("\\", "/"))):
            found = any(fnmatchcase(path, self.path) for path in paths)
        else:
            inside = [
                path.removeprefix(f"{root.as_posix()}/") for path in paths if path.startswith(f"{root.as_posix()}/")
            ]
            found = any(fnmatchcase(path, self.path) for path in inside)
        if found and self.access and call.op == "open":
            return call.flags & (os.O_WRONLY | os.O_RDWR) in _MODES[self.access]
        if found and self.lock and call.op == "lock":
            return call.lock().kind == self.lock
        return found

    def in_words(self) -> str:
        if self.runs:
            return f"start of `{self.runs}`"
        narrowed = " ".join(filter(None, (self.access, self.lock, " or ".join(self.call))))
        return f"{narrowed} of {self.path or 'a file in the home'}"


def describe_call(call: Call, root: Path) -> str:
    paths = [call.path, call.other] if call.op in ("rename", "link") else [call.path]
    op = f"{call.lock().kind} lock".replace("unlock lock", "unlock") if call.op == "lock" else call.op
    return f"{op} " + " -> ".join(path.removeprefix(f"{root.as_posix()}/") for path in paths)
