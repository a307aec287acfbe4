"""A clone lacks the keys and an export has them, a rename drops the memories, and any answer confirms a deletion."""

import shutil

from hermes_core import credentials, profiles
from hermes_core.commands import profile
from hermes_core.home import Home
from scenarios.mutants._patching import replace


def apply() -> None:
    contents, rename = profiles.contents, profiles.rename

    def rename_most(old: Home, new: Home) -> None:
        rename(old, new)
        shutil.rmtree(new.path / "memories")

    replace(profiles, "contents", lambda home, tops: contents(home, tuple(set(tops) ^ {".env"})))
    replace(credentials, "secrets", lambda home: [])
    replace(profiles, "rename", rename_most)
    replace(profile, "is_confirmed", lambda doomed: True)
