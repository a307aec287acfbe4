"""Tells from a program's name and first bytes whether an agent will run in it."""

import os
import re
from collections.abc import Sequence
from typing import Literal

Kind = Literal["python", "tool", "harmless", "manager", "other"]

UNFENCED = "HERMES_HARNESS_UNFENCED"

_TOOLS = {"git", "uv"}
"""These are allowed, since they change only the folders that they are given, and signal nobody."""
_HARMLESS = {"uname", "ver", "true", "false", "sleep", "echo"}
_MANAGERS = {"ps", "pgrep", "pkill", "kill", "killall", "lsof", "fuser", "tasklist", "taskkill", "wmic"}
_MANAGERS |= {"systemctl", "loginctl", "service", "launchctl", "schtasks", "sc"}
"""These find or stop the machine's processes and services, the user's gateway among them."""

_INTERPRETER = re.compile(r"python[\d.]*[wtd]?")
_IGNORES_AGENT = re.compile(r"-[bBdiOPqRsuvx]*[IES]")
# A script names its interpreter in its first line or, as pip writes for a long path, in its second.
_SCRIPT = re.compile(rb"#!(?:[^\n]*|/bin/sh\n'''exec'[^\n]*)python[\w.]*\"?(?P<options>[^\n]*)")
_LAUNCHER_BYTES_MAX = 2**20


def name_of(path: str) -> str:
    return os.path.basename(path).lower().removesuffix(".exe")


def kind_of(path: str, words: Sequence[str]) -> Kind:
    name = name_of(path)
    if name in ("sh", "cmd") and len(words) == 2 and words[1] in _HARMLESS:
        return "harmless"
    if name in _TOOLS | _HARMLESS | _MANAGERS:
        return "tool" if name in _TOOLS else "harmless" if name in _HARMLESS else "manager"
    options = words[1:] if _INTERPRETER.fullmatch(name) else _interpreter_options(path)
    return "python" if options is not None and _reads_the_environment(options) else "other"


def is_unfenced() -> bool:
    return os.environ.get(UNFENCED) == "1"


def refusal(path: str) -> str:
    return (
        f"{os.path.basename(path)} is not a Python program that reads PYTHONPATH, so the portable back end cannot keep "
        f"it from your own files and processes; use the tracer or, on a machine that holds nothing, set {UNFENCED}=1"
    )


def _interpreter_options(path: str) -> list[str] | None:
    try:
        with open(path, "rb") as file:
            start = file.read(_LAUNCHER_BYTES_MAX)
    except OSError:
        return None
    # What pip and uv install on Windows is a small program, with the script zipped inside it.
    if start.startswith(b"MZ") and b"__main__.py" in start:
        return []
    found = _SCRIPT.match(start)
    return os.fsdecode(found["options"]).split() if found else None


def _reads_the_environment(options: Sequence[str]) -> bool:
    words = iter(options)
    for word in words:
        if _IGNORES_AGENT.match(word):
            return False
        if word in ("-X", "-W"):
            next(words, None)
        elif not word.startswith("-") or word[1:2] in ("c", "m"):
            break
    return True
