"""Facts about a database's rows, size and health."""

import glob
import re
from pathlib import Path
from typing import Any, Literal

from harness.errors import CannotJudge
from harness.facts.base import Fact, Scene, Values, number
from harness.facts.figures import Figure
from harness.history import Evidence
from harness.state.images import Image, describe_losses
from harness.state.sidecars import sidecar
from harness.state.survey import digest_of


class Count(Fact):
    """`query` gives `{count}`, in the live database or in the one at `{in}`. `:name` in it is the line's `{name}`."""

    needs = ("query", "count")

    def uses(self, values: Values) -> set[str]:
        return {*self.needs, "in", *re.findall(r"[:@$](\w+)", values.get("query", ""))}

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        images = [scene.images.take(scene.path(values["in"]))] if "in" in values else [scene.window.image, scene.now()]
        return {"counts": [image.value(values["query"], dict(values)) for image in images]}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        count, seen = number(values["count"]), [each for each in evidence["counts"] if isinstance(each, int)]
        if not seen:
            return "the database cannot be counted"
        # A count that rose has passed through the values between. One that fell has jumped.
        if count in seen or seen[0] <= count <= seen[-1]:
            return None
        return f"the count was {seen[0]}" + (f", then {seen[-1]}" if seen[-1] != seen[0] else "") + f", never {count}"


class RowsAffected(Fact):
    """Since it started, the command has added, changed or deleted `{count}` rows of `{table}`."""

    needs = ("table", "count")

    def __init__(self, action: Literal["added", "changed", "deleted"]) -> None:
        self._action = action

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        table, start, now = values["table"], scene.window.image, scene.now()
        if table not in (*start.schema.tables, *now.schema.tables):
            return {"nonsense": f"the database has no table {table}"}
        others = [glob.escape(name) for name in {*start.schema.tables, *now.schema.tables} - {table}]
        # A row that was added is one that the earlier database lacks.
        losses = start.lacks(now, others) if self._action == "added" else now.lacks(start, others)
        rows = sum(
            loss.changed if self._action == "changed" else loss.missing for loss in losses if loss.table == table
        )
        if self._action != "added":
            return {"least": rows, "most": rows}
        # Writers' acknowledged rows are not the command's doing, and their other attempted rows may not be.
        saved = scene.window.rows_saved
        most = max(rows - saved[table], 0)
        return {"least": max(most - max(scene.window.rows_offered - saved.total(), 0), 0), "most": most}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if evidence["least"] <= number(values["count"]) <= evidence["most"]:
            return None
        return f"it {self._action} {evidence['most']} row(s) of {values['table']}"


class State(Fact):
    """At some moment of the command, the database was in one of these states."""

    def __init__(self, *states: str) -> None:
        self._states = states

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {"states": [scene.window.image.health.state, *scene.window.damage, scene.now().health.state]}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if set(evidence["states"]) & set(self._states):
            return None
        return f"the database was {', then '.join(dict.fromkeys(evidence['states']))} throughout"


class Repaired(Fact):
    lasting = True

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return vars(scene.now().health)

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return None if evidence["state"] == "sound" else f"the database is {evidence['state']}: {evidence['detail']}"


class Unchanged(Fact):
    """The main file and the WAL are, byte for byte, as they were."""

    def begin(self, scene: Scene) -> dict[str, str]:
        parts = (Path(sidecar(scene.database, part)) for part in ("", "-wal"))
        return {path.name: digest_of(path) for path in parts if path.is_file() and path.stat().st_size}

    def observe(self, scene: Scene, values: Values, memo: dict[str, str]) -> Evidence:
        return {"changed": sorted({name for name, _ in set(memo.items()) ^ set(self.begin(scene).items())})}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return f"{' and '.join(evidence['changed'])} changed" if evidence["changed"] else None


class RowsIntact(Fact):
    """Every row is back, even those that the harness's own damage would exempt."""

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {"lost": describe_losses(scene.now().lacks(scene.window.image, scene.volatile))}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return str(evidence["lost"]) or None


class FileSize(Fact):
    """The main file had `{bytes}` at some moment, `{before}` until it changed, and has `{after}` in the end.

    `{logical}` is its size at some moment with the pages that wait in the WAL.
    """

    takes = ("bytes", "before", "after", "logical", "unit")
    about_the_end = ("after",)

    def begin(self, scene: Scene) -> int:
        return scene.database.stat().st_size if scene.database.exists() else 0

    def observe(self, scene: Scene, values: Values, memo: int) -> Evidence:
        if not values.keys() & {"bytes", "before", "after", "logical"}:
            raise CannotJudge("the fact database-size needs a value for bytes, before, after or logical")
        now = self.begin(scene)
        if (
            scene.is_over
        ):  # The last checkpoint has only now been made. Beside a writer, any smaller size may have been true.
            return {"after": [0 if scene.window.rows_offered else now, now], "merged": _merged_size(scene.now())}
        merged = _merged_size(scene.window.image)
        logical = {"logical": [merged, _merged_size(scene.now())]} if "logical" in values else {}
        return {"sizes": [memo, now], "before": [memo, max(memo, merged)], **logical}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        for name, sizes in (
            ("bytes", evidence.get("sizes")),
            *((each, evidence.get(each)) for each in ("before", "after", "logical")),
        ):
            if sizes and name in values:
                figure = Figure.read(values[name], values.get("unit", ""))
                if not figure.fits(sizes) and not (name == "after" and figure.fits([evidence["merged"]])):
                    return f"the file {'has' if name == 'after' else 'had'} {figure.beside(sizes)}"
        return None


def _merged_size(image: Image) -> int:
    """Returns the size that SQLite itself would report, which counts the pages that wait in the WAL."""
    return image.path.stat().st_size if image.path.exists() else 0


FACTS = {
    "count": Count(),
    "rows-added": RowsAffected("added"),
    "rows-changed": RowsAffected("changed"),
    "rows-deleted": RowsAffected("deleted"),
    "database-sound": State("sound"),
    "database-corrupt": State("not-a-database", "table-damaged", "index-damaged", "empty", "missing"),
    "tables-damaged": State("table-damaged", "not-a-database"),
    "only-indexes-damaged": State("index-damaged"),
    "database-missing": State("missing"),
    "database-repaired": Repaired(),
    "database-unchanged": Unchanged(),
    "database-size": FileSize(),
    "rows-intact": RowsIntact(),
}
