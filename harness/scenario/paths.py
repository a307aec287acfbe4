"""Gives `~/`, the user's folder, the same meaning in each key that takes a path or a glob."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from harness.model import Model
from harness.world.model import World

M = TypeVar("M", bound=Model)

_OF_STEPS = ("path", "folder", "files", "holds", "ignore")
_OF_FACTS = ("glob", "of")


def anchored(part: M, world: World, home: Path | None = None) -> M:
    """Returns a copy of a step or a cue, with each path made relative to `home`, or else absolute."""
    base = f"{(home or world.root).as_posix()}/"

    def spelt_out(value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(spelt_out, value))
        if isinstance(value, str) and value.startswith("~/"):
            return f"{world.path_of(value).as_posix()}/".removeprefix(base).removesuffix("/") or "."
        return value

    return part.model_copy(update={key: spelt_out(value) for key, value in part if key in _OF_STEPS})


def anchored_values(values: Mapping[str, str], world: World, profile: str) -> dict[str, str]:
    """Does the same for the values of a fact, which looks for its paths from the profile's home."""
    return {
        key: os.path.relpath(world.path_of(value), world.homes[profile])
        if key in _OF_FACTS and value.startswith("~/")
        else value
        for key, value in values.items()
    }
