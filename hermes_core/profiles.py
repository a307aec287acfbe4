"""Makes, renames, deletes and exports profiles. Each takes effect by one rename, so none is ever half there."""

import io
import tarfile
import zlib
from pathlib import Path

from hermes_core import active_profile, credentials, files, outputs
from hermes_core.backups.contents import for_sharing
from hermes_core.database import guard
from hermes_core.errors import Failure
from hermes_core.gateway import records
from hermes_core.home import DEFAULT, Home, select

_SHAREABLE = ("config.yaml", "SOUL.md", "memories", "skills")


def vacant(root: Path, name: str) -> Home:
    home = Home(root, name.lower())
    home.check_name()
    if files.exists(home.path) or home.path.is_symlink():
        raise Failure(f"Profile '{home.profile}' already exists at {home.path}")
    return home


def named(name: str) -> Home:
    if (home := select(name)).profile == DEFAULT:
        raise Failure("The default home holds all the other profiles, so it cannot be renamed or deleted")
    return home


def create(home: Home, source: Home | None) -> None:
    files.make_folder(home.path.parent)
    with files.partial(home.path) as draft:
        files.make_folder(draft, synced=False)
        for name, path in contents(source, (*_SHAREABLE, ".env")) if source else ():
            files.make_folder((draft / name).parent, synced=False)
            with files.open_to_read(path) as file:
                files.copy_verified(file, draft / name)
            (draft / name).chmod(_mode_of(path))
        files.sync_tree(draft)
        files.rename(draft, home.path)


def contents(home: Home, tops: tuple[str, ...]) -> list[tuple[str, Path]]:
    selection = for_sharing(home, tops)
    selection.announce(home)
    return [(name, home.path / name) for name in selection.names]


def rename(old: Home, new: Home) -> None:
    _require_idle(old)
    with active_profile.following(old.root, old.profile, new.profile):
        files.rename(old.path, new.path)


def delete(home: Home) -> None:
    _require_idle(home)
    if home.path.is_symlink():
        raise Failure(f"{home.path} is a link; remove it, or what it leads to, yourself")
    if home.is_sticky:
        active_profile.save(home.root, DEFAULT)
    with files.removing(home.path) as doomed:
        pass
    if files.exists(doomed):
        raise Failure(f"Profile '{home.profile}' is out of use, but some of its files are left in {doomed}")


def export(home: Home, target: Path) -> None:
    """Exports a profile for sharing, with no sessions, no file of credentials, and no copy of a secret elsewhere."""
    outputs.require_harmless(home, target, _is_export)
    secrets, shared = credentials.secrets(home), contents(home, _SHAREABLE)
    files.make_folder(target.parent)
    with files.saving(target) as file, tarfile.open(fileobj=file, mode="w:gz", format=tarfile.GNU_FORMAT) as archive:
        for name, path in shared:
            with files.open_to_read(path) as source:
                data = source.read()
            for secret in secrets:
                data = data.replace(secret, b"REDACTED")
            member = tarfile.TarInfo(f"{home.profile}/{name}")
            member.size, member.mode, member.mtime = len(data), _mode_of(path), int(path.stat().st_mtime)
            archive.addfile(member, io.BytesIO(data))


def _is_export(path: Path) -> bool:
    try:
        with tarfile.open(path) as archive:
            tops = {name.partition("/")[2].partition("/")[0] for name in archive.getnames()}
    except (tarfile.TarError, zlib.error, EOFError):
        return False
    return tops <= set(_SHAREABLE)


def _mode_of(path: Path) -> int:
    return 0o600 | path.stat().st_mode & 0o100


def _require_idle(home: Home) -> None:
    if records.find(home):
        raise Failure(f"A gateway is running ({home.label}); stop it first. Nothing was changed.")
    try:
        guard.require_quiet(home.database)
    except guard.Busy as error:
        raise Failure(f"Profile '{home.profile}' is in use: {error}. Nothing was changed.") from error
