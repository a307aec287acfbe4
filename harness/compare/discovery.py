"""Asks a version for its commands."""

import json
from operator import methodcaller
from pathlib import Path

from harness.compare.commands import Subcommand, read_help, subcommands_in
from harness.compare.pool import Pool, Search
from harness.compare.trials import Argument, Trial
from harness.compare.versions import VersionPair
from harness.errors import CannotJudge

_DEPTH_MAX, _VERSIONS_KEPT = 4, 4

Commands = dict[str, Subcommand]


def discover(pool: Pool, versions: VersionPair, home: str, cache: Path) -> tuple[Commands, Commands]:
    """The base's and the new version's. `cache` is a file with the texts of the last few versions."""
    known: dict[str, dict[str, str]] = json.loads(cache.read_bytes()) if cache.exists() else {}
    keys = [str(version.program.bin) + str(version.tree) for version in (versions.base, versions.new)]
    drivers = ["", *(f"{name}: " for name in versions.new.target.file.compare.drivers)]
    for key in keys:  # A driver is no part of the version, and may have changed since.
        known[key] = {name: text for name, text in known.pop(key, {}).items() if not Trial(name, "").driver}
    waiting = [(key, name) for name in reversed(drivers) for key in dict.fromkeys(keys) if name not in known[key]]

    def ask(key: str, name: str) -> Search[None]:
        trial = Trial(name, home, (Argument("--help"),), has_terminal=False)
        texts = yield methodcaller("help", trial, key != keys[0])
        # A program that ignores a word gives its parent's text again.
        is_new = texts[0][1] and texts[0][1] not in known[key].values()
        for words, text in texts if is_new else ():
            known[key][_joined(name, *words)] = text
        if is_new and len(texts) == 1 and len(name.split()) < _DEPTH_MAX:
            waiting.extend((key, _joined(name, word)) for word in subcommands_in(texts[0][1]))

    while waiting:
        asked, waiting[:] = list(waiting), []
        pool.run((ask(*each) for each in asked), float("inf"))
    for key, version in zip(keys, ("base", "new version"), strict=True):
        if silent := [name for name in drivers if name not in known[key]]:
            raise CannotJudge(
                f"the {version}'s `{silent[0]}--help` fails or prints nothing, so its commands are unknown"
            )
    cache.write_text(json.dumps(dict(list(known.items())[-_VERSIONS_KEPT:])))
    base, new = ({name: read_help(name, text) for name, text in known[key].items()} for key in keys)
    return base, new


def leaves(commands: Commands) -> list[str]:
    """The names of those that have no subcommand."""
    parents = {name.rpartition(" ")[0] for name in commands if name.rpartition(": ")[2]}
    return [name for name in commands if name.strip() not in parents]


def _joined(name: str, *words: str) -> str:
    return " ".join([*name.split(), *words]) if words else name
