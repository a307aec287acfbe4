"""Facts about a WAL's size, and about checkpoints."""

from typing import Any

from harness.facts.base import Fact, Scene, Values
from harness.facts.figures import Figure
from harness.history import Evidence
from harness.state.checkpoints import WalBacklog, backlog_of, count_unmerged


class WalHadSize(Fact):
    """The WAL had the size `{megabytes}` or `{bytes}` at some moment."""

    takes = ("megabytes", "bytes", "unit")

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {"sizes": [each.size for each in scene.window.wal_sizes]}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        figure = (
            Figure.read(values["bytes"], values.get("unit", ""))
            if "bytes" in values
            else Figure.read(values["megabytes"], "MB")
        )
        return None if figure.fits(evidence["sizes"]) else f"the WAL was {figure.beside(evidence['sizes'])}"


class Merged(Fact):
    """The pages that were committed to the WAL are in the main file. `{before}` and `{after}` are its sizes."""

    takes = ("before", "after", "unit")

    def begin(self, scene: Scene) -> WalBacklog:
        return backlog_of(scene.database)

    def observe(self, scene: Scene, values: Values, memo: WalBacklog) -> Evidence:
        sizes = scene.window.wal_sizes
        own = [index for index, each in enumerate(sizes) if each.owner == scene.window.owner]
        truncations = [index for index in own if sizes[index].cause == "truncate"]
        return {
            "pages": len(memo.pages),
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
            if moment in values and not (figure := Figure.read(values[moment], values.get("unit", "K"))).fits(
                evidence[moment]
            ):
                return f"{moment} the checkpoint, the WAL was {figure.beside(evidence[moment])}"
        return None


FACTS = {"wal-size": WalHadSize(), "wal-merged": Merged()}
