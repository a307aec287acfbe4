"""Commands that change a home's files take turns, so that none undoes what another has announced."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hermes_core import active_profile, files
from hermes_core.errors import Failure
from hermes_core.home import Home
from hermes_core.system import locks

_LOCK_SECONDS = 10
_held: set[Path] = set()


@contextmanager
def locked(home: Home) -> Iterator[None]:
    """Takes the one lock for all profiles, since an import or a rename affects several. Blocks may be nested."""
    if home.root in _held:
        yield
        return
    files.make_folder(home.root)
    with ExitStack() as stack:
        try:
            stack.enter_context(locks.taking_turns(home.root / ".config.lock", seconds=_LOCK_SECONDS))
        except locks.Taken:
            raise Failure("another command is restoring or changing this home; try again when it ends") from None
        _held.add(home.root)
        stack.callback(_held.remove, home.root)
        active_profile.finish_rename(home.root)
        home.require()  # It may have been renamed or deleted while we waited.
        yield
