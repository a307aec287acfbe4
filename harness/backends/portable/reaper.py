"""Ends a case's processes if the harness dies. Its input is a line for each case: its mark, or nothing once it is over.

A mark is `VARIABLE=SECRET`, and only a process that the case started has that in its environment.
"""

import sys
from collections.abc import Collection
from contextlib import suppress

import psutil


def setting(process: psutil.Process, mark: str) -> str | None:
    variable, _, secret = mark.partition("=")
    value = process.environ().get(variable, "")
    return value if secret and value.startswith(f"{secret}|") else None


def kill_marked(mark: str, strangers: Collection[int] = ()) -> None:
    """Kills the marked processes until a whole round finds none, since one may start another."""
    found = True
    while found:
        found = False
        for pid in set(psutil.pids()).difference(strangers):
            with suppress(psutil.Error, OSError):
                if setting(process := psutil.Process(pid), mark):
                    found = True
                    for each in (*process.children(recursive=True), process):
                        each.kill()


if __name__ == "__main__":
    last = ""
    for line in sys.stdin:
        last = line.strip()
    if last:
        kill_marked(last)
