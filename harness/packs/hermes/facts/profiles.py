"""Facts about a profile's secrets, and about copies of a profile."""

import re
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.facts.base import Fact, Scene, Values
from harness.history import Evidence
from harness.state.documents import parse_document

_PERSONAL = ("config.yaml", "SOUL.md", "memories", "skills")
_ASSIGNMENT = re.compile(r"""\s*(?:export\s+)?(\w+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*?))(?:\s+#.*)?\s*""")
_SECRET_LETTERS_MIN = 16


def _env_lines(home: Path) -> list[tuple[str, str]]:
    """Each variable with its value. Any other line has an empty name."""
    path = home / ".env"
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    lines = ((line, _ASSIGNMENT.fullmatch(line)) for line in text.splitlines() if line.strip())
    return [
        (found[1], re.sub(r'\\(["\\])', r"\1", found[2] or "") or found[3] or found[4] or "") if found else ("", line)
        for line, found in lines
    ]


def _files_of(scene: Scene, home: Path, tops: tuple[str, ...]) -> Iterator[tuple[str, Path]]:
    for path in scene.window.holdings:
        if any(path.is_relative_to(home / top) for top in tops):
            yield path.relative_to(home).as_posix(), path


class _Listed(Fact):
    lasting = True

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return "; ".join(evidence["wrong"]) or None


class HasVariable(_Listed):
    """`.env` gives `{key}` the `{value}` or, with none, no longer has it. Its other lines mean what they did."""

    needs = ("key",)
    takes = ("value",)

    def begin(self, scene: Scene) -> list[tuple[str, str]]:
        return _env_lines(scene.home)

    def observe(self, scene: Scene, values: Values, memo: list[tuple[str, str]]) -> Evidence:
        key, now = values["key"].upper(), _env_lines(scene.home)
        wrong = [] if dict(now).get(key) == values.get("value") else [f"{key} has another value"]
        wrong += [f"{name or 'a comment'} is lost" for name, text in memo if name != key and (name, text) not in now]
        wrong += [f"{name} was added" for name in dict(now) if name not in (key, "", *dict(memo))]
        return {"wrong": wrong}


class Cloned(_Listed):
    """The profile `{name}` has this one's settings, keys, soul, memories and skills, and its keys are as private."""

    needs = ("name",)

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        clone, wrong = scene.world.root / "profiles" / values["name"], []
        for name, path in _files_of(scene, scene.home, (*_PERSONAL, ".env")):
            copy, original = scene.survey.item(clone / name, follow=True), scene.window.holdings[path]
            if copy is None or copy.digest != original.digest:
                wrong.append(f"it has no {name}" if copy is None else f"its {name} has other content")
            elif name == ".env" and (copy.mode or 0) & ~(original.mode or 0) & 0o077:
                wrong.append("others can read its .env")
        return {"wrong": wrong}


class Shared(_Listed):
    """The tar file `{file}` has the settings, soul, memories and skills of the profile `{name}`, and no secret."""

    needs = ("name", "file")

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        if (home := scene.world.homes.get(values["name"])) is None:
            return {"nonsense": f"there is no profile {values['name']!r}"}
        try:
            with tarfile.open(scene.path(values["file"])) as archive:
                members = {each.name.partition("/")[2]: _content(archive, each) for each in archive}
        except (OSError, tarfile.TarError, zlib.error, EOFError):
            return {"nonsense": "there is no readable archive at that path"}
        secrets, wrong = _secrets(home), []
        for name, path in _files_of(scene, home, _PERSONAL):
            if name not in members:
                wrong.append(f"it has no {name}")
            elif not path.is_symlink() and (data := path.read_bytes()) != members[name]:
                wrong += [] if any(secret in data for secret in secrets) else [f"its {name} has other content"]
        wrong += [f"its {name} has a secret" for name, data in members.items() if any(each in data for each in secrets)]
        return {"wrong": wrong}


def _content(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = archive.extractfile(member) if member.isfile() else None
    return file.read() if file else b""


def _secrets(home: Path) -> set[bytes]:
    pending: list[Any] = [value for name, value in _env_lines(home) if name]
    pending += [parse_document(path.read_bytes()) for path in [home / "auth.json"] if path.is_file()]
    for value in pending:
        pending += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return {value.encode() for value in pending if isinstance(value, str) and len(value) >= _SECRET_LETTERS_MIN}


FACTS = {"variable": HasVariable(), "profile-cloned": Cloned(), "profile-exported": Shared()}
