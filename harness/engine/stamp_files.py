"""Finds the small files in which a program notes when it ran, or which version it is. A new one is no finding."""

import glob
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness.engine.command import Command
from harness.history import Gone, History
from harness.state.allowed import Patterns
from harness.state.inventory import Inventory
from harness.state.sidecars import SIDECARS

_BYTES_MAX = 200
_TIME_OR_VERSION = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
    r"|\b[12]\d{9}(?:\d{3}|\d{9})?(?:\.\d+)?\b"
    r"|\bv?\d+\.\d+\.\d+\b"
)
# A value beside it may be data, and a number may be the process id of a lock that was left behind.
_KEY = re.compile(r"""["']?[A-Za-z_][\w -]{0,30}["']?\s*[:=]""")


class StampFiles:
    def __init__(self, inventory: Inventory, history: History, leftovers: Sequence[str]) -> None:
        self._inventory, self._history, self._known = inventory, history, set[Path]()
        self._leftovers = Patterns(inventory.world, leftovers)

    def look_after(self, command: Command) -> None:
        """Allows the stamp files that the command has created.

        A file that existed before must still keep its content.
        """
        world, allowed = self._inventory.world, self._inventory.allowed
        earlier = command.windows[command.profile].files
        for path in self._inventory.survey.walk(world.root, allowed.volatile.covers_folder):
            if path in earlier or path.name.endswith(SIDECARS) or (text := _text_of(path)) is None:
                continue
            if path in self._known:
                if text and not is_a_stamp(text):
                    self._history.add(Gone(what="added-file", path=world.name_of(path), detail="was added"))
            # What a command is known to write is data, which later commands must keep. A leftover marks a failure.
            elif is_a_stamp(text) and not any(
                each.covers(path) for each in (allowed.additions, allowed.changes, self._leftovers)
            ):
                self._known.add(path)
                for patterns in (allowed.additions, allowed.routine):
                    patterns.add([glob.escape(world.name_of(path)).replace(":", "?")])


def _text_of(path: Path) -> str | None:
    """Returns a plain file's text, or None for anything else. A large file is not read, and gives one character."""
    with suppress(OSError):
        if stat.S_ISREG((found := path.lstat()).st_mode):
            return path.read_text("latin-1") if found.st_size <= _BYTES_MAX else "…"
    return None


def is_a_stamp(text: str) -> bool:
    """Whether the text is only times or versions, each perhaps with a name.

    An empty file may be a lock, so it is not.
    """
    rest, count = _TIME_OR_VERSION.subn(" ", text)
    return bool(count) and not re.search(r"""[^\s{}\[\],"']""", _KEY.sub("", rest, count=count))
