"""Where trials run. A home may hold its own path, so that is the same for every worker and in every later run."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from harness.backends import backend
from harness.backends.layout import remove_tree
from harness.cache import cache_root
from harness.compare.edits import LINKED
from harness.errors import UsageError
from harness.state.fields import MEMBER, Field
from harness.state.tree import Tree, scan
from harness.targets.model import TargetFile
from harness.world.model import WORLDS, World


def case_folder() -> Path:
    """Each worker sees a folder of its own here."""
    return cache_root() / "compare"


@contextmanager
def own_case_folder() -> Iterator[None]:
    """For a process that uses the real one."""
    case_folder().mkdir(parents=True, exist_ok=True)
    with backend().locked(case_folder()):
        try:
            yield
        finally:
            for path in case_folder().iterdir():
                remove_tree(path) if path.is_dir() else path.unlink()


def first_home(file: TargetFile, now: float) -> tuple[World, Tree]:
    try:
        given = WORLDS[file.world].model_validate(file.compare.given)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{file.name}: compare.given.{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    with own_case_folder():
        remove_tree(folder := case_folder() / "world")
        folder.mkdir()
        world = given.build(folder, seed=0, now=now)
        return world, scan(folder)


def world_as_json(world: World) -> str:
    kept = ("folder", "user_home", "root", "homes", "profile_folder", "environment")
    return json.dumps({name: getattr(world, name) for name in kept}, default=str)


def world_from_json(text: str) -> World:
    data = json.loads(text)
    paths = {name: Path(data[name]) for name in ("folder", "user_home", "root")}
    return World(**data | paths | {"homes": {name: Path(home) for name, home in data["homes"].items()}})


class Scope:
    """Which of a world's paths and fields are the user's state. Paths are relative to the world's folder."""

    def __init__(self, world: World, file: TargetFile) -> None:
        self.world, self._inside = world, f"{world.user_home.relative_to(world.folder)}/"
        self._globs = tuple(each for each in (*file.volatile, *file.logs) if ":" not in each)
        self._logs = file.logs
        self._parts = [each.partition(":")[::2] for each in file.volatile if ":" in each]
        self.ignores_path, self._ignores_column = cache(self._ignores_path), cache(self._is_volatile)
        self.is_a_log = cache(self._is_a_log)

    def place_of(self, path: str) -> str:
        """The same for a file of any profile, and for one that an edit has moved behind a link."""
        name = self.world.name_of(self.world.folder / path).replace(LINKED, "")
        return re.sub(rf"^{re.escape(self.world.profile_folder)}/[^/]+/", "", name)

    def _ignores_path(self, path: str) -> bool:
        if MEMBER in path:
            return any(fnmatchcase(path.partition(MEMBER)[2], glob) for glob in self._globs)
        return not path.startswith(self._inside) or self.world.matches(self.world.folder / path, self._globs)

    def _is_a_log(self, path: str) -> bool:
        return path.startswith(self._inside) and self.world.matches(self.world.folder / path, self._logs)

    def ignores_field(self, field: Field) -> bool:
        return self._ignores_column(field.path, field.column)

    def _is_volatile(self, path: str, column: str) -> bool:
        globs = [glob for glob, part in self._parts if fnmatchcase(column, part) or column.startswith(f"{part}.")]
        return bool(globs) and self.world.matches(self.world.folder / path, globs)
