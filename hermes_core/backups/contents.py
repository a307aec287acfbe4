"""What snapshots and archives hold. A thing is left out for what it is and where it lies, never for its name alone."""

import os
import re
import stat
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from hermes_core import files, terminal
from hermes_core.database import copying
from hermes_core.home import Home

STATE = (
    "state.db",
    "config.yaml",
    ".env",
    "auth.json",
    "cron/jobs.json",
    "cron/executions.db",
    "gateway_state.json",
    "channel_directory.json",
    "channel_aliases.json",
    "processes.json",
    "gateway/discord_message_recovery.db",
    "projects.db",
    "response_store.db",
    "memory_store.db",
    "verification_evidence.db",
    "kanban.db",
    "kanban/boards",
    "pairing",
    "platforms/pairing",
    "feishu_comment_pairing.json",
)
IRREPLACEABLE = {name for name in STATE if name.endswith((".db", ".yaml", ".env", "auth.json", "jobs.json"))}

OF_PROCESSES = {
    "gateway_state.json",
    "gateway.pid",
    "gateway.lock",
    "gateway/gateway.lock",
    "cron.pid",
    "processes.json",
    ".backup.lock",
    ".config.lock",
    "plugins/.install.lock",
    ".hermes-update-in-progress",
    ".unfinished-update.json",
}
_FOLDERS = {
    "backups|checkpoints|state-snapshots": "earlier copies",
    "browser[-_]profiles?": "a browser's logins",
    r"hermes-agent|models|tools|installs|(home/)?\.cache": "can be downloaded again",
    "kanban/(boards/[^/]+/)?workspaces": "scratch space",
}
_ATTACHMENTS = re.compile("kanban/boards/[^/]+/attachments")

Rule = Callable[[str, Path], str | None]
"""Takes a name in the home and its path, and returns the reason for leaving it out, if there is one."""


class Selection(NamedTuple):
    names: list[str]
    empty_folders: list[str]
    left_out: dict[str, str]
    followed: dict[str, Path]
    """Links to folders, whose files are taken under the link's name."""

    def announce(self, home: Home) -> None:
        announce(self.left_out, home)
        for name, folder in self.followed.items():
            link, place = terminal.printable(name), terminal.printable(str(folder))
            terminal.say(f"→ Followed the link {link} to {place} ({home.label})")


def for_archive(home: Home) -> Selection:
    return _select(home, files.names_in(home.path), why_not_archived)


def for_snapshot(home: Home) -> Selection:
    def why_not(name: str, path: Path) -> str | None:
        return "only archives hold these" if _ATTACHMENTS.fullmatch(name) else _why_not_a_folder(name, path)

    return _select(home, STATE, why_not)


def for_sharing(home: Home, tops: Iterable[str]) -> Selection:
    """Selects the files for a byte-for-byte copy, in which a database needs its sidecars."""
    return _select(home, tops, lambda name, path: None, with_sidecars=True)


def leads_back(folder: Path, above: Iterable[Path]) -> bool:
    """Whether a folder holds one through which it was reached, so that a walk would never end. All are real paths."""
    return any(each.is_relative_to(folder) for each in above)


def announce(left_out: dict[str, str], home: Home) -> None:
    for name, reason in left_out.items():
        terminal.say(f"→ Left out: {terminal.printable(name)} ({reason}) ({home.label})")


def why_not_archived(name: str, path: Path) -> str | None:
    return "describes running processes" if is_of_processes(name) else _why_not_a_folder(name, path)


def is_of_processes(name: str) -> bool:
    """Whether the file describes running processes, and so would mislead at another time or on another machine."""
    return in_its_profile(name) in OF_PROCESSES


def is_hermes_database(name: str) -> bool:
    """Whether it is Hermes's own database, which must be sound to be copied. Another may be damaged on purpose."""
    return name.endswith(".db") and re.sub("^kanban/boards/[^/]+/", "", in_its_profile(name)) in STATE


def in_its_profile(name: str) -> str:
    return re.sub("^profiles/[^/]+/", "", name)


def _why_not_a_folder(name: str, path: Path) -> str | None:
    if not files.is_folder(path):
        return None
    for pattern, reason in _FOLDERS.items():
        if re.fullmatch(pattern, in_its_profile(name)):
            return reason
    if any(files.exists(path / own) for own in ("SKILL.md", "plugin.yaml", "config.yaml")):
        return None  # Somebody ran `python -m venv .` among their own files.
    is_packages = path.name == "node_modules" and files.exists(path.with_name("package.json"))
    is_marked = any(files.exists(path / mark) for mark in ("pyvenv.cfg", "CACHEDIR.TAG"))
    return "can be built again" if path.name == "__pycache__" or is_packages or is_marked else None


def _select(home: Home, tops: Iterable[str], why_not: Rule, *, with_sidecars: bool = False) -> Selection:
    selection = Selection([], [], {}, {})
    pending = [(name, [home.path.resolve()]) for name in sorted(tops, reverse=True)]
    while pending:
        name, above = pending.pop()
        path = home.path / name
        found = files.status(path)
        if found is None:
            if path.is_symlink():
                selection.left_out[name] = f"a link to nothing: {terminal.printable(os.readlink(path))}"
        elif reason := "unfinished work" if files.is_partial(path.name) else why_not(name, path):
            selection.left_out[name] = reason
        elif stat.S_ISREG(found.st_mode):
            # A sidecar's content goes into its database's copy. Restored beside that copy, it would corrupt it.
            if with_sidecars or not copying.is_sidecar(path):
                selection.names.append(name)
        elif not stat.S_ISDIR(found.st_mode):
            selection.left_out[name] = "not a regular file"
        elif leads_back(real := path.resolve(), above):
            selection.left_out[name] = "a link to a folder that holds it"
        elif real.is_relative_to(above[0]) and (reason := why_not(real.relative_to(above[0]).as_posix(), real)):
            selection.left_out[name] = reason  # A link does not bring in what is left out under its own name.
        else:
            if path.is_symlink():
                selection.followed[name] = real
            children = files.names_in(path)
            pending.extend((f"{name}/{child}", [*above, real]) for child in reversed(children))
            if not children:
                selection.empty_folders.append(name)
    return selection
