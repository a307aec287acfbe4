"""Keeps a file that the user names for a command's output from taking the place of something in a home."""

import os
import stat
from collections.abc import Callable
from pathlib import Path

from hermes_core import active_profile, files
from hermes_core.backups import contents
from hermes_core.database import connections
from hermes_core.errors import Failure
from hermes_core.home import Home, everyone

# Whatever gets one of these names is read as state, so they are refused even where nothing has them yet.
_RESERVED = (
    *contents.STATE,
    *contents.OF_PROCESSES,
    *(
        "SOUL.md",
        "memories/MEMORY.md",
        "memories/USER.md",
        "state-snapshots",
        "gateway",
        active_profile.CHOICE,
        active_profile.RENAME,
    ),
)


def require_harmless(home: Home, target: Path, is_earlier_output: Callable[[Path], bool] = lambda _: False) -> None:
    """Refuses to replace any file of a home, even through a link, except an earlier output of the same kind."""
    real, found = Path(os.path.realpath(target)), files.status(target)
    replaces_data = found and stat.S_ISREG(found.st_mode) and found.st_size and not is_earlier_output(target)
    if _is_reserved(home, real) or (replaces_data and _is_in_a_home(home, real)):
        raise Failure(f"Refusing to write {target}: it is part of the home's own state")


def _is_reserved(home: Home, real: Path) -> bool:
    places = [os.path.realpath(one.path / name) for one in everyone(home.root) for name in _RESERVED]
    return any(real.is_relative_to(place + suffix) for place in places for suffix in ("", *connections.SIDECARS))


def _is_in_a_home(home: Home, real: Path) -> bool:
    if any(real.is_relative_to(one.path.resolve()) for one in everyone(home.root)):
        return True
    wanted = real.stat()
    found = (files.status(home.root / name) for name in contents.for_archive(home.default).names)
    return any(each and os.path.samestat(each, wanted) for each in found)
