"""Facts about a WAL's size, and about checkpoints."""

import itertools
from collections.abc import Sequence
from typing import Any

from harness.facts.base import Fact, Scene, Values, number
from harness.history import Evidence
from harness.stores.wal import Pages, count_unmerged, pages_to_merge

_KB, _MB = 2**10, 2**20
_UNITS = {1: " bytes", _KB: "K", _MB: " MB"}


def _ever_was(figure: int, unit: int, sizes: Sequence[int]) -> bool:
    """Figures are rounded down, as Hermes does. A WAL grows a frame at a time, and shrinks at a stroke."""
    rising = any(low // unit <= figure <= high // unit for low, high in itertools.pairwise(sizes))
    return rising or any(size // unit == figure for size in sizes)


def _in_words(sizes: Sequence[int], unit: int) -> str:
    figures = [figure for figure, _ in itertools.groupby(size // unit for size in sizes)]
    shown = figures if len(figures) <= 4 else [figures[0], max(figures), figures[-1]]
    return ", then ".join(f"{figure}{_UNITS[unit]}" for figure in shown)


class WalHadSize(Fact):
    """In `{megabytes}` or in `{bytes}`."""

    takes = ("megabytes", "bytes")

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {"sizes": [each.size for each in scene.window.wal_sizes]}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        figure, unit = (values["bytes"], 1) if "bytes" in values else (values["megabytes"], _MB)
        if _ever_was(number(figure), unit, evidence["sizes"]):
            return None
        return f"the WAL was {_in_words(evidence['sizes'], unit)}"


class Merged(Fact):
    """The pages that were committed to the WAL are in the main file. `{before}` and `{after}` are its sizes in K."""

    takes = ("before", "after")

    def begin(self, scene: Scene) -> Pages:
        return pages_to_merge(scene.database)

    def observe(self, scene: Scene, values: Values, memo: Pages) -> Evidence:
        sizes = scene.window.wal_sizes
        own = [index for index, each in enumerate(sizes) if each.owner == scene.window.owner]
        truncations = [index for index in own if sizes[index].cause == "truncate"]
        return {
            "pages": len(memo),
            "unmerged": count_unmerged(scene.database, memo),
            # Closing the last connection also removes the WAL, but that may come after the program has measured.
            "before": [each.size for each in sizes[: own[-1] if own else None]],
            "after": [each.size for each in sizes[truncations[0] if truncations else 0 :]],
        }

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if evidence["unmerged"]:
            return (
                f"{evidence['unmerged']} of the {evidence['pages']} pages waiting in the WAL are not in the main file"
            )
        for moment in ("before", "after"):
            if moment in values and not _ever_was(number(values[moment]), _KB, evidence[moment]):
                return f"{moment} the checkpoint, the WAL was {_in_words(evidence[moment], _KB)}"
        return None


FACTS = {"wal-size": WalHadSize(), "wal-merged": Merged()}
