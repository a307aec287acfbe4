"""Facts about a profile's secrets, and about copies of a profile."""

import tarfile
import zlib
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import Any

from harness.facts.base import Fact, Scene, Values
from harness.history import Evidence
from harness.state.backups import Backup
from harness.state.secrets import env_lines, text_values
from harness.state.survey import Item

_PERSONAL = ("config.yaml", "SOUL.md", "memories", "skills")
_SECRET_LETTERS_MIN = 16


def _is_personal(path: Path, home: Path) -> bool:
    return any(path.is_relative_to(home / name) for name in _PERSONAL)


class _Listed(Fact):
    lasting = True

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return "; ".join(evidence["wrong"]) or None


class HasVariable(_Listed):
    """`.env` gives `{key}` the `{value}` or, with none, no longer has it. Its other lines mean what they did."""

    needs = ("key",)
    takes = ("value",)

    def begin(self, scene: Scene) -> list[tuple[str, str]]:
        return env_lines(scene.home / ".env")

    def observe(self, scene: Scene, values: Values, memo: list[tuple[str, str]]) -> Evidence:
        key, now = values["key"].upper(), env_lines(scene.home / ".env")
        wrong = [] if dict(now).get(key) == values.get("value") else [f"{key} has another value"]
        wrong += [f"{name or 'a comment'} is lost" for name, text in memo if name != key and (name, text) not in now]
        wrong += [f"{name} was added" for name in dict(now) if name not in (key, "", *dict(memo))]
        return {"wrong": wrong}


class Cloned(_Listed):
    """The profile `{name}` has this one's settings, keys, soul, memories and skills, and its keys are as private."""

    needs = ("name",)

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        def is_wanted(path: Path) -> bool:
            return _is_personal(path, scene.home) or path == scene.home / ".env"

        clone = scene.world.root / "profiles" / values["name"]
        return {"wrong": list(scene.copies.faults_of_folder(scene.home, clone, scene.home, is_wanted))}


class Shared(_Listed):
    """The tar file `{file}` has the settings, soul, memories and skills of the profile `{name}`, and no secret."""

    needs = ("name", "file")

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        if (home := scene.world.homes.get(values["name"])) is None:
            return {"nonsense": f"there is no profile {values['name']!r}"}
        stored = (value for name in (".env", "auth.json") for _, value in text_values(home / name))
        secrets = {value.encode() for value in stored if len(value) >= _SECRET_LETTERS_MIN}
        wanted = {path for path in scene.window.files if _is_personal(path, home)}
        backup, leaks = Backup(values["file"], home), []
        try:
            with tarfile.open(scene.path(values["file"])) as archive:
                for member in archive:
                    name, content = member.name.partition("/")[2], _content(archive, member)
                    if any(secret in content for secret in secrets):
                        leaks.append(f"its {name} has a secret")
                    if (path := home / name) not in wanted:
                        continue
                    if path.is_file() and any(secret in path.read_bytes() for secret in secrets):
                        wanted.remove(path)  # The secret may have been taken out of it.
                    elif member.issym():
                        backup.items[name] = Item("link")
                    else:
                        backup.items[name] = scene.survey.member(BufferedReader(BytesIO(content)), member.mode)
        except (OSError, KeyError, tarfile.TarError, zlib.error, EOFError):
            return {"nonsense": "there is no readable archive at that path"}
        return {"wrong": [*scene.copies.faults_of_backup(backup, wanted.__contains__), *leaks]}


def _content(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = archive.extractfile(member) if member.isfile() or member.islnk() else None
    return file.read() if file else b""


FACTS = {"variable": HasVariable(), "profile-cloned": Cloned(), "profile-exported": Shared()}
