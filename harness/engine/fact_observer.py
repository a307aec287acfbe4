"""Gathers the evidence for facts, over the window of one command or of the whole case."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from harness.engine.command import Command
from harness.engine.loop import Loop
from harness.engine.monitor import Monitor
from harness.engine.setting import CaseSettings
from harness.errors import CannotJudge
from harness.facts.base import FACTS, HAPPENINGS, Scene, Window
from harness.history import Evidence, Happened, Listed
from harness.state.backups import BACKUP_KINDS, kept_copies
from harness.state.inventory import Inventory
from harness.state.secrets import find_secrets
from harness.targets.model import Listing

_CASE = "the case"


class FactObserver:
    def __init__(self, setting: CaseSettings, loop: Loop, monitor: Monitor, inventory: Inventory) -> None:
        self.expected_facts: set[str] = set()
        """The facts that the scenario or some advice may ask about, for which every window must keep evidence."""
        self.case_windows: dict[str, Window] = {}
        self.has_unseen_fault = False
        """Whether a watcher that is no `Fault` may refuse the target's calls."""
        self._world, self._databases, self._loop, self._monitor = setting.world, setting.databases, loop, monitor
        self._images, self._inventory, self._secrets = inventory.images, inventory, setting.target.file.secrets

    def begin_case(self) -> None:
        self._monitor.close_windows(_CASE)
        self.case_windows = self._open_windows(_CASE, set(), ())

    def begin(self, command: Command) -> None:
        facts = {claim.fact for claim in command.claims.values() if claim.fact}
        command.windows = self._open_windows(command.name, facts, command.verb.must_tell_of)
        secrets = find_secrets(self._world, command.windows[command.profile].files, self._secrets)
        command.secrets = [secret for secret in secrets if not secret.is_named_in(command.values.values())]
        if command.verb.restores:  # The backup is read now, since the command might change it.
            kind, home = BACKUP_KINDS[command.verb.restores], self._world.homes[command.profile]
            command.requested = kind.read(self._world, home, command.values, self._inventory.survey)

    def forget(self, command: Command) -> None:
        """Frees the copies of databases that the command's windows keep."""
        self._monitor.close_windows(command.name)
        self._images.forget_all_but({*self._databases.values(), *self._world.pristine_databases})
        command.windows, command.requested, command.claims = {}, None, {}

    def _open_windows(self, owner: str, facts: set[str], happenings: tuple[str, ...]) -> dict[str, Window]:
        windows = {}
        files, empty_folders = self._inventory.user_data()
        for profile, database in self._databases.items():
            window = windows[profile] = Window(
                owner=owner,
                image=(database in files and files[database].image) or self._images.take(database),
                snapshots=self._copies(profile),
                files=files,
                empty_folders=empty_folders,
                wal_sizes=[],
            )
            window.was_refused = self.has_unseen_fault
            self._monitor.open_window(profile, window)
            scene = self._scene(profile, window, None)
            window.memos = {fact: FACTS[fact].begin(scene) for fact in facts | self.expected_facts}
            window.memos |= {f"happening {name}": HAPPENINGS[name].begin(scene) for name in happenings}
        return windows

    def _copies(self, profile: str) -> list[str]:
        return [copy.folder.name for copy in kept_copies(self._world.homes[profile])]

    def _scene(self, profile: str, window: Window, command: Command | None) -> Scene:
        return Scene(
            world=self._world,
            home=self._world.homes[profile],
            database=self._databases[profile],
            allowed=self._inventory.allowed,
            survey=self._inventory.survey,
            window=window,
            processes=self._loop.target_processes,
            requested=command.requested if command else None,
        )

    def observe(
        self, fact: str, values: Mapping[str, str], profile: str, command: Command | None, *, is_over: bool = False
    ) -> Evidence:
        if profile not in self._world.homes:
            return {"nonsense": f"there is no profile {profile!r}"}
        if missing := [name for name in FACTS[fact].needs if name not in values]:
            raise CannotJudge(f"the fact {fact} needs a value for {missing[0]}")
        with self._loop.frozen():
            windows = command.windows if command else self.case_windows
            offered = sum(window.rows_offered for window in windows.values())
            scene = replace(self._scene(profile, windows[profile], command), rows_offered=offered, is_over=is_over)
            return FACTS[fact].observe(scene, values, scene.window.memos.get(fact))

    def listed(self, command: Command, listing: Listing) -> Listed:
        scene = self._scene(command.profile, command.windows[command.profile], command)
        if listing.query:
            before, now = scene.window.image.column(listing.query), scene.now().column(listing.query)
        elif listing.glob:
            depth = listing.glob.partition("*")[0].count("/")
            before = now = [path.relative_to(scene.home).parts[depth] for path in scene.home.glob(listing.glob)]
        else:
            before, now = scene.window.snapshots, self._copies(command.profile)
        existing = sorted(map(str, set(before) & set(now)))
        return Listed(command=command.name, claim=listing.claim, by=listing.by, existing=existing)

    def happenings(self, command: Command) -> Iterator[Happened]:
        for profile, window in command.windows.items():
            scene, acted_on = (
                self._scene(profile, window, command),
                profile == command.profile or command.verb.every_profile,
            )
            for what in command.verb.must_tell_of:
                memo = window.memos[f"happening {what}"]
                for name in HAPPENINGS[what].find(scene, memo, failed=bool(command.process.status), acted_on=acted_on):
                    yield Happened(command=command.name, what=what, profile=profile, name=name)

    def settle_values(self, values: Mapping[str, str], profile: str) -> dict[str, str]:
        """Replaces `oldest` or `newest` by a snapshot's id, which a scenario cannot know in advance."""
        settled = dict(values)
        if settled.get("id") in ("oldest", "newest"):
            if not (ids := self._copies(profile)):
                raise CannotJudge(f"a step asks for the {settled['id']} snapshot, and there is none")
            settled["id"] = ids[0 if settled["id"] == "oldest" else -1]
        return settled
