"""Facts about whether a home's database is as it should be."""

import stat
from typing import Any

from harness.facts.base import Fact, Scene, Values
from harness.facts.database import State
from harness.history import Evidence
from harness.packs.hermes.snapshots import why_database_is_missed


class NotCreated(State):
    """The database is missing, and nothing shows that the home ever had one."""

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {**super().observe(scene, values, memo), "wrong": why_database_is_missed(scene.home)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return evidence.get("wrong") or super().contradiction(values, evidence)


class Usable(NotCreated):
    """The database is sound and its mode lets its owner write, or else the home is new."""

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        evidence = super().observe(scene, values, memo)
        if scene.database.exists() and not scene.database.stat().st_mode & stat.S_IWUSR:
            return {**evidence, "wrong": "the database is read-only"}
        return evidence


FACTS: dict[str, Fact] = {"database-not-created": NotCreated("missing"), "database-usable": Usable("sound", "missing")}
