"""Makes, renames, deletes and exports profiles. Each takes effect by one rename, so none is ever half there."""

import io
import tarfile
from collections.abc import Iterator
from pathlib import Path

from hermes_core import credentials, files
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


def contents(home: Home, tops: tuple[str, ...]) -> Iterator[tuple[str, Path]]:
    for top in (home.path / name for name in tops):
        for path in files.walk(top) if files.is_folder(top) else filter(files.exists, [top]):
            yield path.relative_to(home.path).as_posix(), path


def rename(old: Home, new: Home) -> None:
    _require_idle(old)
    try:
        files.rename(old.path, new.path)
    finally:  # It has its new name even if the sync failed.
        if not files.exists(old.path):
            pass_on_choice(old, new)


def delete(home: Home) -> None:
    _require_idle(home)
    if home.path.is_symlink():
        raise Failure(f"{home.path} is a link; remove it, or what it leads to, yourself")
    pass_on_choice(home, home.default)
    with files.removing(home.path) as doomed:
        pass
    if files.exists(doomed):
        raise Failure(f"Profile '{home.profile}' is out of use, but some of its files are left in {doomed}")


def pass_on_choice(old: Home, new: Home) -> None:
    if old.is_sticky:
        files.save(old.root / "active_profile", f"{new.profile}\n".encode())


def export(home: Home, target: Path) -> None:
    """For sharing: no sessions, no file of credentials, and no copy of a secret in another file."""
    secrets = credentials.secrets(home)
    files.make_folder(target.parent)
    with files.saving(target) as file, tarfile.open(fileobj=file, mode="w:gz", format=tarfile.GNU_FORMAT) as archive:
        for name, path in contents(home, _SHAREABLE):
            with files.open_to_read(path) as source:
                data = source.read()
            for secret in secrets:
                data = data.replace(secret, b"REDACTED")
            member = tarfile.TarInfo(f"{home.profile}/{name}")
            member.size, member.mode, member.mtime = len(data), _mode_of(path), int(path.stat().st_mtime)
            archive.addfile(member, io.BytesIO(data))


def _mode_of(path: Path) -> int:
    return 0o600 | path.stat().st_mode & 0o100


def _require_idle(home: Home) -> None:
    if records.find(home):
        raise Failure(f"A gateway is running ({home.label}); stop it first. Nothing was changed.")
    try:
        guard.require_quiet(home.database)
    except guard.Busy as error:
        raise Failure(f"Profile '{home.profile}' is in use: {error}. Nothing was changed.") from error
