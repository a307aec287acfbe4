"""Sleeps until a file arrives in a folder, or a signal does."""

from pathlib import Path

from hermes_core.system import native


class Watch:
    def __init__(self, folder: Path) -> None:
        self._wait = native.waiter(folder)

    def wait(self, seconds: float | None = None) -> None:
        self._wait(seconds)
