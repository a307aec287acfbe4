"""What the ways to edit a trial's home have in common."""

from collections.abc import Callable, Mapping
from random import Random
from typing import TypeVar

from harness.compare.footprint import Footprint
from harness.compare.trials import Edit, Trial

Mutation = tuple[float, Callable[[], Trial]]
"""With its weight."""
AT_ONCE_MAX, EDITS_MAX = 7, 10
_Key = TypeVar("_Key")


class EditDrawer:
    """Draws edits for one trial, among the files that a run of it has used."""

    def __init__(self, used: Footprint, random: Random) -> None:
        self._used, self._random = used, random
        self._trial, self._focus, self._home = used.trial, used.focus, used.home

    def _one_of(self, weights: Mapping[_Key, float]) -> _Key:
        return self._random.choices(list(weights), list(weights.values()))[0]

    def _with(self, *edits: Edit) -> Trial:
        return self._trial._replace(edits=tuple(dict.fromkeys((*self._trial.edits, *edits)))[-EDITS_MAX:])
