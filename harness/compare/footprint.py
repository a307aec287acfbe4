"""The files, columns and keys that a run has used, each weighted by how much it may bear on the code in focus."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import PurePosixPath
from posixpath import basename

from harness.compare.edits import DOCUMENTS
from harness.compare.focus import Focus
from harness.compare.homes import Home
from harness.compare.key_places import KeyPlaces, KnownKey
from harness.compare.place import Scope
from harness.compare.trials import Trial, TrialResult
from harness.compare.vocabulary import HomeVocabulary, stems
from harness.compare.watching import as_logged
from harness.state.databases import is_database
from harness.state.fields import NULL
from harness.state.records import is_binary
from harness.state.regression import without_numbers
from harness.state.sidecars import SIDECARS

_BACKGROUND = 0.1


class Footprint:
    """For one trial. `last` is a run of it or of a near relative, which shows the files that it uses."""

    def __init__(
        self,
        trial: Trial,
        last: TrialResult,
        focus: Focus,
        home: Home,
        vocabulary: HomeVocabulary,
        scope: Scope,
        settings: Mapping[str, object],
    ) -> None:
        self.trial, self.last, self.focus, self.home, self.scope = trial, last, focus, home, scope
        self._vocabulary, self._settings = vocabulary, settings
        self.named = [value for each in trial.arguments for value in each.values if value.isprintable()]
        """The values on the command line."""
        self._endings = tuple("/" + value.removeprefix(f"{scope.world.user_home}/") for value in self.named)

    def is_given(self, path: str) -> bool:
        """On the command line."""
        return path.endswith(self._endings)

    def values_in(self, path: str) -> Mapping[str, list[str]]:
        """By column or key."""
        return self._vocabulary.columns(self.trial.home, path)

    @cached_property
    def paths(self) -> dict[str, float]:
        """All that its calls name. Namesakes, such as the manifests of many plugins, share the weight of a few."""
        subject = stems(f"{self.trial.command} {' '.join(self.focus.literals)}") | self.focus.dependency_stems
        written = {path for op, path in self.last.calls if op not in ("read", "lock")}
        read = {path for op, path in self.last.calls if op == "read"}
        paths = sorted(each for each in {*self.last.read, *written, *read} if not self.scope.ignores_path(each))
        tree = self.home.tree
        kinds = {path: "/" if path in tree and tree[path].kind == "folder" else basename(path) for path in paths}
        namesakes = Counter(kind for path, kind in kinds.items() if path not in written)
        return {
            path: (4 if path in written else namesakes[kinds[path]] ** -0.7)
            * (3 if stems(path.split("/", 2)[-1]) & subject else 1)
            * (10 if self.is_named(path) else _BACKGROUND if self.is_background(path) else 1)
            / (1 if self.is_given(path) else path.count("/") + 1) ** 2
            for path in paths
        }

    @cached_property
    def files(self) -> dict[str, float]:
        """Those that the home has, and that hold something."""
        tree = self.home.tree
        return {
            path: weight
            for path, weight in self.paths.items()
            if path in tree and tree[path].kind == "file" and not path.endswith(SIDECARS) and tree[path].content.size
        }

    @cached_property
    def inputs(self) -> list[str]:
        """The texts that the command line names, and that it only reads."""
        named = (path for path in self.files if self.is_given(path) and path not in self.replaced)
        return [path for path in named if not is_binary(self.home.tree[path].content)]

    @cached_property
    def logs(self) -> list[str]:
        """Those that it reads. No home keeps any."""
        return sorted(filter(self.scope.is_a_log, self.last.read))

    def is_background(self, path: str) -> bool:
        return as_logged(path) in self.last.background

    def is_named(self, path: str) -> bool:
        """By the code in focus, or by what feeds it."""
        return basename(path) in self.focus.dependencies

    @cached_property
    def growing(self) -> list[str]:
        """In each folder to which it adds an entry with a number in its name, an earlier such entry."""
        added = {path[:at] for path, _ in self.last.effect.places for at, mark in enumerate(path) if mark == "*"}
        found = {
            folder: path
            for path in self.home.tree
            for folder, _, name in [path.rpartition("/")]
            if name[:4].isdigit() and without_numbers(f"{folder}/") in added
        }
        return list(found.values())

    @cached_property
    def folders(self) -> list[str]:
        folders = {path.rpartition("/")[0] for _, path in self.last.calls if not self.scope.ignores_path(path)}
        return sorted(each for each in folders if each and each in self.home.tree)

    @cached_property
    def folders_only_written(self) -> list[str]:
        """The topmost in which it replaces files and reads none, with the deepest files first."""
        read = {str(folder) for path in self.last.read for folder in PurePosixPath(path).parents}
        paths = sorted(self.replaced, key=lambda each: -each.count("/"))
        unread = ([str(each) for each in PurePosixPath(path).parents if str(each) not in read] for path in paths)
        return list(dict.fromkeys(folders[-1] for folders in unread if folders and read))

    @cached_property
    def documents(self) -> dict[str, float]:
        return {path: weight for path, weight in self.files.items() if path.endswith(DOCUMENTS)}

    @cached_property
    def replaced(self) -> dict[str, float]:
        replaced = {path for op, path in self.last.calls if op in ("rename", "truncate", "unlink")}
        return {path: weight for path, weight in self.files.items() if path in replaced}

    @cached_property
    def rewritten(self) -> dict[str, float]:
        return {path: weight for path, weight in self.replaced.items() if path in self.last.read}

    @cached_property
    def rewritten_documents(self) -> dict[str, float]:
        return {path: weight for path, weight in self.rewritten.items() if path in self.documents}

    @cached_property
    def empty_columns(self) -> dict[tuple[str, str], float]:
        """Those with no value, in the tables and sections that it writes. A loss of one would not show."""
        places = self.last.effect.places
        return {
            (path, column): weight**0.5
            for (path, column), weight in self.columns.items()
            if (path, column.partition(".")[0]) in places and set(self.values_in(path)[column]) <= {NULL, ""}
        }

    @cached_property
    def written_records(self) -> list[tuple[str, str]]:
        """The tables and the top keys that it writes, each after its file, with the weightiest first."""
        places = {(path, column.partition(".")[0]): None for path, column in self.columns}
        written = (each for each in places if each in self.last.effect.places)
        return sorted(written, key=lambda each: -self.files[each[0]] * self.focus.weight(each[1]))

    @cached_property
    def columns(self) -> dict[tuple[str, str], float]:
        """By file. The weight is squared, or the many that the code does not mention would crowd out the few."""
        columns, heaviest = dict[tuple[str, str], float](), max(self.files.values(), default=1)
        for path, weight in self.files.items():
            is_a_document = path in self.documents
            if is_a_document or is_database(self.home.tree, path):
                for column in self.values_in(path):
                    section, _, key = column.rpartition(".")
                    if is_a_document or "." not in section:
                        is_written = (path, column.partition(".")[0]) in self.last.effect.places
                        own = self.focus.weight(key) ** 2 * (4 if is_written else 1) * weight / heaviest
                        columns[path, column] = own if is_written or self.focus.mentions_section(section) else own / 30
        return columns

    @cached_property
    def mappings(self) -> dict[tuple[str, str], float]:
        """An entry of each mapping that the code mentions, such as the accounts by their names."""
        entries = dict[tuple[str, str], float]()
        for path, weight in self.documents.items():
            for column in self.values_in(path):
                section, *keys = column.split(".")
                if len(keys) > 1 and self.focus.weight(section) > 1:
                    entries[path, f"{section}.{keys[0]}"] = weight * self.focus.weight(section)
        return entries

    @cached_property
    def known_keys(self) -> dict[KnownKey, float]:
        return KeyPlaces(self.documents, self.values_in, self._settings).weights(self.focus)

    @property
    def variables_file(self) -> str:
        files = sorted((each for each in self.last.read if each.endswith(".env")), key=len) or [""]
        return files[-1 if self.trial.profile else 0]
