"""The homes and the holders that `explore` draws for Hermes."""

from typing import ClassVar

from hypothesis import strategies as st

from harness.search.strategies import Data, Drawing, one_of, sometimes
from harness.targets.target import Target

_VALUES = {"label": "weekly", "key": "display.skin", "value": "plain", "source": "honcho", "plugin": "honcho"}
_CONNECTED_WRITERS: list[Data] = [{"start": "gateway"}, {"start": "desktop"}]
_OTHER_HOLDERS: list[Data] = [
    {"start": "gateway", "idle": True},
    {"start": "cron"},
    {"start": "pinned-reader"},
    {"start": "lock-holder"},
    {"start": "lock-holder", "lock": "exclusive"},
    {"start": "paused-gateway"},
    {"start": "scanner"},
    {"start": "scanner", "shares": "write"},
]


class _Hermes(Drawing):
    values: ClassVar[dict[str, str]] = _VALUES
    risky_verbs = ("update", "doctor --fix")
    has_writers = True

    def values_for(self, verb: str) -> dict[str, str]:
        """Supplies a key that every home has, since its spelling decides whether `config` takes it for a variable."""
        return self.values | ({"key": "NOTES_SYNC_TOKEN"} if verb.endswith(" VARIABLE") else {})

    def opening(self, draw: st.DrawFn, target: Target, verbs: list[str]) -> tuple[Data, list[Data]]:
        given, steps = _world_for(draw, target, verbs)
        # A restore does its harm to a writer that is already connected; a repair, to one that arrives.
        restores = target.file.verbs[verbs[0]].restores
        if not any("damage" in step for step in steps) and sometimes(draw, 80 if restores else 30):
            steps.append(one_of(draw, _CONNECTED_WRITERS if sometimes(draw, 70) else _OTHER_HOLDERS))
        return given, steps


def _world_for(draw: st.DrawFn, target: Target, verbs: list[str]) -> tuple[Data, list[Data]]:
    given: Data = {}
    steps: list[Data] = []
    restores = {target.file.verbs[verb].restores for verb in verbs}
    if "snapshot" in restores or sometimes(draw, 20):
        given["snapshots"] = [{"label": one_of(draw, ["weekly", "pre-update"]), "age": "60 days"}]
    if "archive" in restores and not target.lacks("backup"):
        steps.append({"run": "backup"})
    if "update" in verbs:
        given["origin"] = one_of(draw, ["unchanged", "ahead"])
    if any(verb.startswith(("plugins", "agent")) for verb in verbs) or ("update" in verbs and sometimes(draw, 20)):
        given.setdefault("origin", "unchanged")
        code = "installed" if {"plugins enable", "plugins remove"} & set(verbs) else "gone"
        given["provider"] = {"code": code}
    if sometimes(draw, 80 if "doctor --fix" in verbs else 30):
        given["database"] = {"wal": "51MB" if any(verb.startswith("doctor") for verb in verbs) else "1MB"}
    elif sometimes(draw, 20):
        steps.append({"damage": one_of(draw, ["search-index", "index-page", "table-page", "zeroed-header"])})
    return given, steps


DRAWING = _Hermes()
