"""`config get`, `set` and `unset`. A key in capitals, or one like `x_api_key`, is a variable of `.env`."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hermes_core import config, credentials, documents, interruptions, terminal
from hermes_core.errors import Failure, cause
from hermes_core.home import Home, shown


def get(home: Home, arguments: Namespace) -> int:
    key = arguments.key
    value = credentials.get(home, key.upper()) if credentials.is_variable(key) else config.get(config.load(home), key)
    if value is None:
        raise Failure(f"Config key not set: {arguments.key}")
    if isinstance(value, dict | list):
        terminal.say(config.render(value, documents.yaml_codec("rt")).rstrip())
    else:
        terminal.say(str(value).lower() if isinstance(value, bool) else str(value))
    return 0


def put(home: Home, arguments: Namespace) -> int:
    with _saving(home, arguments.key) as path:
        if credentials.is_variable(arguments.key):
            credentials.put(home, arguments.key.upper(), arguments.value)
        else:
            with config.editing(home) as settings:
                config.put(settings, arguments.key, config.from_argument(arguments.value))
    # The value is not repeated: it may be a secret.
    terminal.say(f"✓ Set {arguments.key} in {shown(path)}")
    return 0


def remove(home: Home, arguments: Namespace) -> int:
    with _saving(home, arguments.key) as path:
        if credentials.is_variable(arguments.key):
            was_set = credentials.remove(home, arguments.key.upper())
        else:
            with config.editing(home) as settings:
                was_set = config.remove(settings, arguments.key)
    if not was_set:
        raise Failure(f"Config key not set: {arguments.key}")
    terminal.say(f"✓ Unset {arguments.key} from {shown(path)}")
    return 0


@contextmanager
def _saving(home: Home, key: str) -> Iterator[Path]:
    interruptions.note(f"{key} has either its old value or the new one.")
    path = credentials.path(home) if credentials.is_variable(key) else config.path(home)
    try:
        yield path
    except OSError as error:
        raise Failure(f"Could not save {path}: {cause(error)}") from error
