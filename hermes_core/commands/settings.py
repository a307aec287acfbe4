"""`config get` and `config set`."""

from argparse import Namespace

from hermes_core import config, documents, interruptions, terminal
from hermes_core.errors import Failure, cause
from hermes_core.home import Home, shown


def get(home: Home, arguments: Namespace) -> int:
    value = config.get(config.load(home), arguments.key)
    if value is None:
        raise Failure(f"Config key not set: {arguments.key}")
    if isinstance(value, dict | list):
        terminal.say(config.render(value, documents.yaml_codec("rt")).rstrip())
    else:
        terminal.say(str(value).lower() if isinstance(value, bool) else str(value))
    return 0


def put(home: Home, arguments: Namespace) -> int:
    interruptions.note(f"{arguments.key} has either its old value or the new one.")
    try:
        with config.editing(home) as settings:
            config.put(settings, arguments.key, config.from_argument(arguments.value))
    except OSError as error:
        raise Failure(f"Could not save {config.path(home)}: {cause(error)}") from error
    # The value is not repeated: it may be a secret.
    terminal.say(f"✓ Set {arguments.key} in {shown(config.path(home))}")
    return 0
