"""Writes the scenario whose world has a measured home's shape."""

import json
from dataclasses import dataclass, field

from harness.packs.hermes.drafting.measuring import FILES, MeasuredDatabase, MeasuredHome, MeasuredLink
from harness.world.model import DEFAULT_PROFILE

_PROFILES_MAX, _SNAPSHOTS_MAX, _INNER_LINKS_MAX, _PROFILES_RUN = 20, 40, 5, 3
_FILES_MAX, _FOLDER_BYTES_MAX = 2000, 64 * 2**20
_HOURS_MAX = 29 * 365 * 24
_EMPTY_BYTES, _LARGE = 400_000, 100 * 2**20
_DAMAGE = {
    "empty": "empty-file",
    "not-a-database": "zeroed-header",
    "table-damaged": "table-page",
    "index-damaged": "search-index",
}
_HEAD = """\
# The shape of a real home: its sizes, counts and links. None of its text, and no name that its user chose, is here.
{notes}format: 1
name: my-home
about: Everyday commands, in a home like mine.
"""


def feasible_size(size: int, sessions: int, messages: int) -> int | None:
    """Returns the nearest size that made-up rows, with their search indexes, can be made to have."""
    least, most = _EMPTY_BYTES + 2600 * sessions + 700 * messages, (messages + 2) * 2**21
    return min(max(size, least), most) if least <= most else None


@dataclass
class Resemblance:
    differences: list[str] = field(default_factory=list)
    databases: dict[str, object] = field(default_factory=dict)
    folders: dict[str, object] = field(default_factory=dict)
    snapshots: list[object] = field(default_factory=list)
    prepare: list[object] = field(default_factory=list)
    steps: list[object] = field(default_factory=list)

    def add(self, profile: str, home: MeasuredHome) -> None:
        base, database = "" if profile == DEFAULT_PROFILE else f"profiles/{profile}/", home.database
        differences = [
            ("its folder is a link", home.is_linked),
            (f"{home.unreadable} of its files or folders could not be read", home.unreadable),
            ("its state.db could not be read, so this one is small", database.state == "unreadable"),
            ("its state.db has a rollback journal, from a write that is not over", database.has_hot_journal),
            ("its state.db changed while it was copied, so its state is in doubt", not database.was_steady),
        ]
        self.differences += [f"{profile}: {words}" for words, is_so in differences if is_so]
        shared = {link.place for link in home.links if link.shared}
        self._add_database(profile, database, is_own="state.db" not in shared)
        self._add_snapshots(profile, home)
        for place, count in sorted(home.files.items()):
            if place not in shared:
                files, size = min(count, _FILES_MAX), min(home.sizes[place], _FOLDER_BYTES_MAX)
                self.folders[base + place] = {"files": files, "size": size}
                if (files, size) != (count, home.sizes[place]):
                    self.differences.append(f"{profile}: {place} has {count:,} files, of {home.sizes[place]:,} bytes")
        if database.state == "missing" and not any(link.place == "state.db" for link in home.links):
            self.prepare.append({"shell": f"rm {base}state.db"})
        self._add_links(profile, base, [each for each in home.links if not (each.is_inside and each.place in shared)])

    def _add_database(self, profile: str, real: MeasuredDatabase, *, is_own: bool) -> None:
        given: dict[str, object] = {"journal": real.journal}
        if real.sessions is not None and real.messages is not None:
            given |= {"sessions": max(real.sessions, 1), "messages": real.messages}
            given["size"] = size = feasible_size(real.size, max(real.sessions, 1), real.messages)
            if size != real.size or not real.sessions:
                self.differences.append(f"{profile}: its state.db has {real.sessions} sessions in {real.size:,} bytes")
        elif real.size:
            given["size"] = max(real.size, 2 * _EMPTY_BYTES)
        damage = _DAMAGE.get(real.state) if real.was_steady and is_own else None
        if real.wal and real.journal == "wal" and not damage:
            given["wal"] = real.wal
        elif real.wal:
            self.differences.append(f"{profile}: its state.db has a WAL of {real.wal:,} bytes")
        if damage:
            self.differences.append(f"{profile}: its state.db is {real.state}, perhaps at another place than here")
            self.steps.append({"damage": damage, "profile": profile})
        elif real.is_held:
            self.steps.append({"start": "gateway", "as": f"{profile}-gateway", "profile": profile, "idle": True})
        self.databases[profile] = given

    def _add_snapshots(self, profile: str, home: MeasuredHome) -> None:
        for each in home.snapshots[-_SNAPSHOTS_MAX:]:
            hours = min(max(round(each.age / 3600), 1), _HOURS_MAX)
            age = f"{hours} hours" if hours < 48 else f"{round(hours / 24)} days"
            self.snapshots.append({"profile": profile, "age": age} | ({"label": each.label} if each.label else {}))
        if len(home.snapshots) > _SNAPSHOTS_MAX:
            self.differences.append(f"{profile}: it has {len(home.snapshots)} snapshots")
        if hollow := sum(not each.has_database for each in home.snapshots):
            self.differences.append(f"{profile}: {hollow} of its snapshots have no state.db")

    def _add_links(self, profile: str, base: str, links: list[MeasuredLink]) -> None:
        inner = [link for link in links if link.is_inside]
        if len(inner) > _INNER_LINKS_MAX:
            self.differences.append(f"{profile}: it has {len(inner)} links inside its folders")
        for link in (link for link in links if not link.is_inside):
            path, is_a_file = base + link.place, link.place in FILES
            if link.shared:
                clearing = f"rm {path}*" if is_a_file else f"rm -rf {path}; mkdir -p {link.place}"
                self.prepare += [{"shell": clearing}, {"link": path, "to": link.place}]
            else:
                self.prepare += [] if is_a_file else [{"shell": f"mkdir -p {path}"}]
                dangling = {"dangling": True} if link.leads_to == "nothing" else {}
                self.prepare.append({"link": path, "to": f"~/elsewhere/{profile}/{link.place}", **dangling})
        for number, link in enumerate(inner[:_INNER_LINKS_MAX], 1):
            to = f"~/elsewhere/{profile}/linked-{number}"
            if link.leads_to != "nothing":
                self.prepare.append({"put": f"{to}/notes.md" if link.leads_to == "folder" else to, "text": "Notes."})
            dangling = {"dangling": True} if link.leads_to == "nothing" else {}
            self.prepare.append({"link": f"{base}{link.place}/link-{number}", "to": to, **dangling})


def scenario_like(homes: list[MeasuredHome], *, has_checkout: bool) -> tuple[str, list[str]]:
    """Returns the scenario's text, and each way in which the real home is different."""
    likeness = Resemblance([f"it has {len(homes) - 1} profiles"] if len(homes) > _PROFILES_MAX + 1 else [])
    names = [DEFAULT_PROFILE, *(f"profile-{number}" for number in range(1, min(len(homes), _PROFILES_MAX + 1)))]
    for name, home in zip(names, homes, strict=False):
        likeness.add(name, home)
    patience = {"timeout": "1 hour"} if any(home.database.size + home.database.wal > _LARGE for home in homes) else {}
    runs = [
        {"run": verb, "profile": name, **patience}
        for name in names[:_PROFILES_RUN]
        for verb in ("doctor", "backup --quick")
    ]
    lines = [
        _HEAD.format(notes="".join(f"# The real home differs: {each}.\n" for each in likeness.differences)),
        "given:",
        *([f"  profiles: {_flow(names[1:])}"] if names[1:] else []),
        *(["  origin: unchanged"] if has_checkout else []),
        *_block("  databases", [f"{name}: {_flow(each)}" for name, each in likeness.databases.items()]),
        *_block("  folders", [f"{name}: {_flow(each)}" for name, each in likeness.folders.items()]),
        *_block("  snapshots", [f"- {_flow(each)}" for each in likeness.snapshots]),
        *_block("prepare", [f"- {_flow(each)}" for each in likeness.prepare]),
        *_block("steps", [f"- {_flow(each)}" for each in likeness.steps]),
        *([] if likeness.steps else ["steps:"]),
        "  # Put the commands that went wrong here.",
        *(f"  - {_flow(each)}" for each in runs),
    ]
    return "\n".join(lines) + "\n", likeness.differences


def _block(key: str, items: list[str]) -> list[str]:
    indent = " " * (len(key) - len(key.lstrip()) + 2)
    return [f"{key}:", *(indent + item for item in items)] if items else []


def _flow(value: object) -> str:
    """Formats a value in YAML's flow style. Every text here is our own, and so needs no quotes."""
    return json.dumps(value).replace('"', "")
