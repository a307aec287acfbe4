"""A save that is interrupted puts its draft in place as it cleans up."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hermes_core import files
from scenarios.mutants._patching import replace

_partial = files.partial


@contextmanager
def partial(path: Path) -> Iterator[Path]:
    with _partial(path) as draft:
        try:
            yield draft
        except KeyboardInterrupt:
            if draft.is_file():
                draft.replace(path)
            raise


def apply() -> None:
    replace(files, "partial", partial)
