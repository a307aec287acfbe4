"""Gathers the evidence for facts, over the window of one command or of the whole case."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from harness.engine.commands import Command
from harness.errors import CannotJudge
from harness.facts.base import Scene, Window
from harness.facts.kinds import FACTS
from harness.history import Evidence
from harness.stores import snapshots
from harness.targets.model import Claim

if TYPE_CHECKING:
    from harness.engine.stage import Stage

_CASE = "the case"


class Witness:
    def __init__(self, stage: "Stage") -> None:
        self.expected_facts: set[str] = set()
        """Those that the scenario or some advice may ask about, which every window must be ready for."""
        self.case_windows: dict[str, Window] = {}
        self.has_unseen_fault = False
        """Whether a watcher that is no `Fault` may refuse the target's calls."""
        self._stage = stage

    def begin_case(self) -> None:
        self._stage.monitor.close_windows(_CASE)
        self.case_windows = self.open_windows(_CASE)

    def open_windows(self, owner: str, claims: Iterable[Claim] = ()) -> dict[str, Window]:
        stage, windows = self._stage, {}
        facts = {claim.fact for claim in claims if claim.fact} | self.expected_facts
        for profile, home in stage.world.homes.items():
            image = stage.images.take(stage.databases[profile])
            window = windows[profile] = Window(
                owner=owner, image=image, snapshots=snapshots.list_snapshots(home), wal_sizes=[]
            )
            window.was_refused = self.has_unseen_fault
            stage.monitor.open_window(profile, window)
            scene = self._scene(profile, window, None)
            window.memos = {fact: FACTS[fact].begin(scene) for fact in facts}
        return windows

    def scene(self, profile: str, command: Command | None) -> Scene:
        return self._scene(profile, (command.windows if command else self.case_windows)[profile], command)

    def _scene(self, profile: str, window: Window, command: Command | None) -> Scene:
        stage = self._stage
        return Scene(
            world=stage.world,
            home=stage.world.homes[profile],
            database=stage.databases[profile],
            exemptions=stage.exemptions,
            images=stage.images,
            window=window,
            processes=stage.target_processes,
            requested=command.requested if command else None,
        )

    def observe(self, fact: str, values: Mapping[str, str], profile: str, command: Command | None) -> Evidence:
        if profile not in self._stage.world.homes:
            return {"nonsense": f"there is no profile {profile!r}"}
        if missing := [name for name in FACTS[fact].needs if name not in values]:
            raise CannotJudge(f"the fact {fact} needs a value for {missing[0]}")
        with self._stage.frozen():
            scene = self.scene(profile, command)
            return FACTS[fact].observe(scene, values, scene.window.memos.get(fact))

    def settle_values(self, values: Mapping[str, str], profile: str) -> dict[str, str]:
        """A scenario cannot know a snapshot's id, so it says `oldest` or `newest`."""
        settled = dict(values)
        if settled.get("id") in ("oldest", "newest"):
            ids = snapshots.list_snapshots(self._stage.world.homes[profile])
            if not ids:
                raise CannotJudge(f"a step asks for the {settled['id']} snapshot, and there is none")
            settled["id"] = ids[0 if settled["id"] == "oldest" else -1]
        return settled
