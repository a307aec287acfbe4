"""A config.yaml that cannot be read or parsed is taken for an empty one, and saved over."""

from collections.abc import Iterator
from contextlib import contextmanager

from hermes_core import config, documents, files
from hermes_core.errors import Failure
from hermes_core.home import Home
from scenarios.mutants._patching import replace

_editing = config.editing


@contextmanager
def editing(home: Home) -> Iterator[config.Settings]:
    try:
        config.load(home)
    except (Failure, OSError):
        settings: config.Settings = {}
        yield settings
        files.save(config.path(home), config.render(settings, documents.yaml_codec("rt")).encode())
    else:
        with _editing(home) as settings:
            yield settings


def apply() -> None:
    replace(config, "editing", editing)
