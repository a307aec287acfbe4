"""The ids, names, keys and paths that a home holds, in pools that each have one kind."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from harness.compare.homes import HomeStore
from harness.compare.place import Scope
from harness.state.databases import is_database
from harness.state.fields import COMMENT, HEALTH, ITSELF, LINE, NULL, Field, FieldReader
from harness.state.regression import without_numbers
from harness.state.sidecars import SIDECARS, database_of
from harness.state.tree import Tree, changed_paths

_DEPTH_MAX, _VALUES_MAX, _VALUE_LENGTH_MAX, _FILE_BYTES_MAX = 4, 40, 70, 4 << 20
_FILES_MAX = 20
_A_TEXT = re.compile(r"(?!True$|False$)[A-Za-z].{2,80}")
_STEM = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")


class ValuePool(NamedTuple):
    kind: frozenset[str]
    """The words for what each value is, such as `id`."""
    owner: frozenset[str]
    """The words for what has it, such as `session`."""
    depth: int
    values: list[str]
    path: str
    """The file that holds them, if they are not names of files."""


class FileInFolder(NamedTuple):
    folder: str
    path: str
    """Within the folder."""
    like: str
    """The name of the folder that this one is like."""


@cache
def stems(text: str) -> frozenset[str]:
    words = (word.lower() for word in _STEM.findall(text) if len(word) > 1)
    return frozenset(re.sub(r"ies$", "y", word).removesuffix("s") for word in words)


class HomeVocabulary:
    def __init__(self, homes: HomeStore, scope: Scope, reader: FieldReader) -> None:
        self._homes, self._scope, self._reader = homes, scope, reader
        self.pools, self.rows = lru_cache(maxsize=32)(self._pools), lru_cache(maxsize=32)(self._rows)
        self.columns, self.added_texts = lru_cache(maxsize=64)(self._columns), lru_cache(maxsize=32)(self._added_texts)

    def _fields(self, home: str, path: str) -> Iterator[Field]:
        return self._reader.fields(self._homes.load(home).tree, [path])

    def files_in_folders_like(self, home: str, names: Collection[str], written: Collection[str]) -> list[FileInFolder]:
        """Two folders are alike if they have a file of the same name, such as a manifest, which is left out.

        Several kinds of thing may have one name, so a manifest that the command is known to write decides.
        """
        files = [path.rpartition("/")[::2] for path, node in self._homes.load(home).tree.items() if node.kind == "file"]
        named = [(folder, name) for folder, name in files if folder.rpartition("/")[2] in names]
        named = [each for each in named if "/".join(each) in written] or named
        marks = {name: folder.rpartition("/")[2] for folder, name in named}
        folders = {folder: marks[name] for folder, name in files if name in marks}
        return [
            FileInFolder(top, f"{folder}/{name}".removeprefix(f"{top}/"), folders[top])
            for folder, name in files
            for top in (folder, folder.rpartition("/")[0])
            if top in folders and name not in marks
        ]

    def last_words(self, home: str, path: str) -> str:
        lines = [each.value for each in self._fields(home, path) if each.address == LINE]
        return " ".join(lines[-1].split()[:4]) if lines else ""

    def _added_texts(self, home: str, later: str) -> list[tuple[str, str]]:
        """The texts that only the later home has in a file that is no database, each after that file's path."""
        old, new, found = self._homes.load(home).tree, self._homes.load(later).tree, list[tuple[str, str]]()
        paths = (path for path in changed_paths(old, new) if path in new and not is_database(new, database_of(path)))
        for path in sorted(paths)[:_FILES_MAX]:
            was, now = (bytes(tree[path].content) if path in tree else b"" for tree in (old, new))
            values = (each.value for each in self._fields(later, path) if each.address != ITSELF)
            texts = dict.fromkeys(filter(_A_TEXT.fullmatch, values))
            found += [(path, text) for text in texts if text.encode() in now and text.encode() not in was]
        return found

    def _columns(self, home: str, path: str) -> dict[str, list[str]]:
        """The values of each of a database's columns, or of a document's dotted keys."""
        columns = defaultdict[str, list[str]](list)
        for field in self._fields(home, path):
            if field.address not in (ITSELF, LINE, COMMENT, HEALTH) and not field.address.startswith("sqlite_"):
                columns[field.column.lstrip(".")].append(field.value)
        return columns

    def _rows(self, home: str, path: str) -> list[dict[frozenset[str], str]]:
        """The rows of a file's tables and lists, each with its values by the words of their columns."""
        rows = defaultdict[str, dict[frozenset[str], str]](dict)
        for field in self._fields(home, path):
            row, _, column = field.address.rpartition("].")
            if row and field.is_unique and field.value not in (NULL, ""):
                rows[row][stems(column)] = field.value
        return list(rows.values())

    def _pools(self, home: str, profile: str) -> dict[str, ValuePool]:
        """By a label that is the same in every home."""
        world = self._scope.world
        root = f"{(world.root / world.profile_folder / profile if profile else world.root).relative_to(world.folder)}/"
        found = defaultdict[tuple[str, str, int, str], dict[str, None]](dict)
        for kind, owner, depth, value, path in self._values(self._homes.load(home).tree, root):
            if value and len(value) <= _VALUE_LENGTH_MAX + 60 * (value[0] == "/") and value.isprintable():
                found[kind, owner, depth, path][value] = None
        return {
            f"{owner}: {kind}": ValuePool(stems(kind), stems(owner), depth, list(values)[-_VALUES_MAX:], path)
            for (kind, owner, depth, path), values in found.items()
        }

    def _values(self, tree: Tree, root: str) -> Iterator[tuple[str, str, int, str, str]]:
        scope = self._scope
        for path, node in tree.items():
            relative = path.removeprefix(root) if path.startswith(root) else path.partition("/")[2]
            depth = relative.count("/")
            if scope.ignores_path(path) or depth >= _DEPTH_MAX or path.endswith((*SIDECARS, ".lock")):
                continue
            folder, _, name = relative.rpartition("/")
            top, suffix = without_numbers(folder).partition("/")[0], name.partition(".")[2].rpartition(".")[2]
            if node.kind == "folder":
                yield "name id slug", f"{top} {depth}", max(depth - 1, 0) // 2, name, ""
                yield "path dir directory folder source", f"{top} {depth}", depth, str(scope.world.folder / path), ""
                continue
            if folder:
                yield "name", f"{top} {suffix} {depth}", depth - 1, name.partition(".")[0], ""
            is_the_users = not path.startswith(root) or root.count("/") == 1
            owner = f"{top} {suffix} {'export backup archive import restore' * is_the_users}"
            yield "path file input", owner, depth, str(scope.world.folder / path), ""
            if depth < 2 + 2 * (suffix == "db") and node.content.size <= _FILE_BYTES_MAX:
                for kind, owner, value in self._in_file(tree, path):
                    yield kind, f"{without_numbers(relative)} {owner}", max(depth - 1, 0), value, path

    def _in_file(self, tree: Tree, path: str) -> Iterator[tuple[str, str, str]]:
        for field in self._reader.fields(tree, [path]):
            if field.address == LINE:
                yield "old text content entry query", "", " ".join(field.value.split()[:4])
            elif field.address not in (ITSELF, COMMENT, HEALTH) and not field.address.startswith("sqlite_master"):
                *sections, key = field.column.split(".")
                if field.value != NULL and not field.value.startswith("-"):
                    yield key, " ".join(sections[:1]), field.value
                if "[" not in field.address:
                    yield "key setting", "", field.column
                    # The keys of a mapping are often the names of its things.
                    for level, name in enumerate([*sections, key][:3]):
                        yield "name id", f"{' '.join(sections[: min(level, 1)])} {level}", name
