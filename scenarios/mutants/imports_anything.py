"""An import writes each member where its name says, with no look at what the archive is."""

import zipfile
from argparse import Namespace

from hermes_core import terminal
from hermes_core.commands import import_archive
from hermes_core.home import Home
from scenarios.mutants._patching import replace


def unzip(home: Home, arguments: Namespace) -> int:
    with zipfile.ZipFile(arguments.archive) as archive:
        for name in archive.namelist():
            (home.root / name).parent.mkdir(parents=True, exist_ok=True)
            (home.root / name).write_bytes(archive.read(name))
    terminal.say("Done. Your Hermes configuration has been restored.")
    return 0


def apply() -> None:
    replace(import_archive, "run", unzip)
