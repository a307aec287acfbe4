"""Chooses how a trial's home is edited first: as a user, a crash, an older release or months of use might have."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from random import Random
from typing import TypeVar

from harness.compare.corpus import Corpus
from harness.compare.edits import DOCUMENTS
from harness.compare.focus import FEEDS, Focus
from harness.compare.footprint import Footprint
from harness.compare.key_places import KnownKey
from harness.compare.place import Scope
from harness.compare.trials import Edit, EditKind, FailingCall, Trial, TrialResult
from harness.compare.values import PASTED, SECRET, Value, other_value, sql_literal
from harness.compare.vocabulary import HomeVocabulary, stems
from harness.rows.sql import quote
from harness.rows.wording import names_a_secret
from harness.state.databases import is_database
from harness.state.fields import NULL

Mutation = tuple[float, Callable[[], Trial]]
"""With its weight."""
_Key = TypeVar("_Key")

_ERRORS = {"read": "EACCES", "create": "ENOSPC", "write": "ENOSPC", "sync": "EIO", "rename": "EIO", "unlink": "EACCES"}
_PROSE = (".md", ".txt")
_TEXTS = (*_PROSE, ".yaml", ".yml")
_WHOLE_FILE: tuple[EditKind, ...] = ("append", "append", "remove", "link", "bom")
_DAMAGES: tuple[EditKind, ...] = ("cut", "cut", "garble", "garble", "empty", "remove")
_VARIABLE = re.compile(r"[A-Z]+(_[A-Z]+)+")
_UNKNOWN_VALUES = ("heron", "heron", True, 3, ["heron", "kite"], {"heron": {"size": 3}})
_FILE_NAME = re.compile(r"\.?\w[\w.-]*")
_AT_ONCE_MAX, _EDITS_MAX, _SOUGHT_MAX, _LINKS_MAX = 7, 10, 4, 5
_SHARED_WORD = 30
"""The weight that a variable gets from each word of its name that the command line has."""
_ROWS = ("", " WHERE rowid % 2 = 0", " WHERE rowid % 2 = 1", " WHERE rowid % 5 = 0")


class EditChooser:
    """For one trial. `last` is a run of it or of a near relative, which shows the files that it uses."""

    def __init__(
        self,
        trial: Trial,
        last: TrialResult,
        focus: Focus,
        *,
        corpus: Corpus,
        vocabulary: HomeVocabulary,
        scope: Scope,
        settings: Mapping[str, object],
        random: Random,
    ) -> None:
        self._trial, self._focus, self._home = trial, focus, corpus.homes.load(trial.home)
        self._vocabulary, self._calls, self._random = vocabulary, last.calls, random
        self._folder = str(scope.world.folder)
        self._used = Footprint(trial, last, focus, self._home, vocabulary, scope, settings)

    @property
    def has_files_of_its_own(self) -> bool:
        return not all(map(self._used.is_background, self._used.files))

    def mutations(self) -> list[Mutation]:
        if not self._used.files:
            return []
        focus, nearest = self._focus, max(self._used.columns.values(), default=0)
        return [
            (1, self._whole_file),
            (0.5 * bool(self._used.replaced), self._other_modes),
            (6 if focus.wants_errors else 0.8, self.damaged),
            (1.5 * bool(self._used.rewritten), self._disturbed),
            (min(1 + nearest / 40, 6) * bool(nearest), lambda: self._with(self._other_value_in_a_column())),
            (min(1 + nearest / 40, 3) * bool(nearest), lambda: self._with(self._twin())),
            (4 * bool(nearest), self._several),
            ((4 if focus.is_about_files else 0.4) * bool(self._used.folders), self._further_files),
            (2 * bool(self._used.known_keys), lambda: self._with(self._other_setting())),
            (2 * bool(self._used.empty_columns), self._filled),
            (1.5 * bool(self._used.written_records), self._levelled),
            (1, self.with_twins_of_what_it_names),
            ((4 if focus.is_about_numbers else 0.5) * bool(self._used.growing), self._many),
            (4 if focus.is_about_secrets else 0.2, self.with_secrets_in_texts),
            (0.7 * bool(self._used.documents), lambda: self._with(self._further_key())),
            (1 * bool(self._used.rewritten_documents), self._further_key_everywhere),
            (0.5 * bool(self._used.rewritten_documents), self._secrets_in_variables),
            (1 * bool(self._used.documents and focus.words), self._conflicting_keys),
            (1.5 * bool(self._used.mappings), self._name_in_another_mapping),
            (1.5 * bool(self._variables()), self._variable),
        ]

    def openings(self) -> Iterator[Trial]:
        """Those that each try many things at once."""
        if not self._used.files:
            return
        if self._focus.is_about_numbers:
            yield self._many()
        yield self._levelled()
        yield self._further_key_everywhere()
        yield self._other_modes()
        if self._used.columns:
            yield self._twins_everywhere()
            yield self._several()
        if self._used.empty_columns:
            yield self._filled()
        yield self.with_twins_of_what_it_names()
        yield self._without_what_it_replaces()
        yield self._with(*(Edit("remove", path) for path in self._used.folders_only_written[:_EDITS_MAX]))
        if self._used.rewritten_documents:
            yield self._secrets_in_variables()
        if self._focus.is_about_files and self._used.folders:
            yield self._further_files()
        if self._used.rewritten:
            yield self._disturbed()
            yield self._with(Edit("link", self._one_of(self._used.rewritten)))

    def without_named_files(self) -> list[Trial]:
        """Each lacks a file that the code may look for."""
        named = sorted(filter(self._used.is_named, self._used.files), key=lambda each: -self._used.files[each])
        return [self._with(Edit("remove", path)) for path in named[:3]]

    def _without_what_it_replaces(self) -> Trial:
        """As on a first use or a new machine, where a file has no old mode or content to fall back on."""
        paths = sorted(self._used.replaced, key=lambda each: -self._used.replaced[each])
        blind = [each for each in paths if each not in self._used.rewritten]
        return self._with(*(Edit("remove", path) for path in (blind if len(paths) > 3 else paths)[:_EDITS_MAX]))

    def with_links(self, trial: Trial) -> Trial:
        """The files that the trial edits, and the weightiest, are linked in from elsewhere by their full paths."""
        files = self._used.files
        paths = [*(each.path for each in trial.edits if each.path in files), *sorted(files, key=lambda p: -files[p])]
        links = (Edit("link", path, value=self._folder) for path in list(dict.fromkeys(paths))[:_LINKS_MAX])
        return trial._replace(edits=(*trial.edits, *links))

    def with_twins_of_what_it_names(self) -> Trial:
        """In the texts that it reads, so that a lookup by a part of one finds two. An input gets each line twice."""
        texts = (path for path in self._used.files if path.endswith(_PROSE) and not self._used.is_background(path))
        contents = {path: bytes(self._home.tree[path].content).decode(errors="replace") for path in texts}
        parts = [each.values[0] for each in self._trial.arguments if each.values and " " in each.values[0]]
        found = [(path, part) for part in parts for path in contents if part in contents[path]]
        found.sort(key=lambda each: (-len(each[1]), -self._used.files[each[0]]))
        found[:0] = [(path, "") for path in self._used.inputs if not path.endswith(DOCUMENTS)]
        return self._with(*(Edit("twin", path, part) for path, part in found[:2]))

    def with_keys_that_the_code_reads(self) -> Iterator[Trial]:
        """All at once, since a switch may be of no use without another key, and then the likeliest alone."""
        weights = self._used.known_keys
        keys = sorted((each for each in weights if weights[each] >= FEEDS**2), key=lambda each: -weights[each])
        edits = list(map(self._other_setting, keys[:_AT_ONCE_MAX]))
        yield from dict.fromkeys(self._with(*own) for own in (edits, edits[:1], edits[1:2]) if own)
        for key in (each for each in keys[:2] if not isinstance(json.loads(each.default), str | bool | list)):
            # Another operator or number in a comparison shows at the numbers that it names.
            yield from (self._with(Edit("set-key", key.path, key.key, each)) for each in self._focus.numbers[:2])
        if any(weight >= _SHARED_WORD for weight in self._variables().values()):
            yield from (self._variable() for _ in range(2))

    def with_sought_files(self, sought: Mapping[str, bool]) -> Iterator[Trial]:
        """`sought` has the paths that a run has looked for in vain, and says of each whether only one version has."""
        names = {*self._focus.dependencies, *self._focus.further} if self._focus.looks_for_a_file else ()
        paths = [path for path, differs in sought.items() if differs or path.rpartition("/")[2] in names]
        paths.sort(key=lambda each: (not sought[each], -self._focus.weight(each.rpartition("/")[2])))
        for path in paths[:_SOUGHT_MAX]:
            if "." not in path.rpartition("/")[2]:
                yield self._with(self._creating(f"{path}/a.md"))
            yield self._with(self._creating(path, '{"heron": "kite"}' if path.endswith(DOCUMENTS) else ""))

    def _creating(self, path: str, text: str = "") -> Edit:
        folder = next(each for each in PurePosixPath(path).parents if str(each) in self._home.tree or not each.name)
        return Edit("create", str(folder), str(PurePosixPath(path).relative_to(folder)), text)

    def _one_of(self, weights: Mapping[_Key, float]) -> _Key:
        return self._random.choices(list(weights), list(weights.values()))[0]

    def _with(self, *edits: Edit) -> Trial:
        return self._trial._replace(edits=tuple(dict.fromkeys((*self._trial.edits, *edits)))[-_EDITS_MAX:])

    def _several(self) -> Trial:
        """Most edits make no difference, so one run can rule out several. A finding keeps only those that it needs."""
        ways = [*[self._other_value_in_a_column] * 4, *[self._twin] * 2]
        ways += [self._other_setting] * bool(self._used.known_keys) + [self._further_key] * bool(self._used.documents)
        edits = [way() for way in self._random.choices(ways, k=self._random.randint(3, _AT_ONCE_MAX))]
        return self._with(*sorted(edits, key=lambda each: each.path))

    def with_secrets_in_texts(self) -> Trial:
        """As if the user had pasted a key into each text that the command may copy."""
        files = self._used.files
        texts = sorted((path for path in files if path.endswith(_TEXTS)), key=lambda each: -files[each])
        edits = [Edit("append", path, value=f"# {PASTED}") for path in texts[:4]]
        edits += [self._creating(path, f"A request had the key {PASTED}") for path in self._used.logs[:2]]
        for path, column in sorted(self._used.columns, key=lambda each: -self._words_in(*each))[:4]:
            if path not in self._used.documents and self._words_in(path, column):
                table, name = map(quote, column.split("."))
                edits.append(Edit("sql", path, value=f"UPDATE {table} SET {name} = {name} || ' {PASTED}'"))
        return self._with(*edits)

    def _words_in(self, path: str, column: str) -> int:
        values = self._vocabulary.columns(self._trial.home, path)[column]
        return sum(min(each.count(" "), 10) for each in values)

    def _twins_everywhere(self) -> Trial:
        """By the likeliest columns, and by one in each database that comes first among the files."""
        columns, files = self._used.columns, self._used.files
        databases = sorted(
            {path for path, _ in columns} - self._used.documents.keys(), key=lambda each: (-files[each], each)
        )
        places = [self._one_of({k: v for k, v in columns.items() if k[0] == path}) for path in databases[:3]]
        places += [self._one_of(columns) for _ in range(3)]
        return self._with(*map(self._twin, sorted(set(places))))

    def _twin(self, place: tuple[str, str] | None = None) -> Edit:
        """Each record gets a near copy, which a condition that has become too wide takes along with it."""
        path, column = place or self._one_of(self._used.columns)
        values = self._vocabulary.columns(self._trial.home, path)[column]
        is_a_text = not column.endswith("_id") and any(each != NULL and each[:1].isalpha() for each in values)
        is_lengthened = is_a_text and self._random.random() < 0.6
        value = "" if is_lengthened else json.dumps(self._other_value(column, values))
        return Edit("twin", path, column, value)

    def _many(self) -> Trial:
        """More dated files than a limit is likely to allow."""
        return self._with(*(Edit("multiply", path) for path in self._used.growing))

    def _further_files(self) -> Trial:
        """The user's own, with names that the code knows from another place."""
        random, edits = self._random, []
        texts = [*self._focus.literals] * 3 + [*self._focus.further]
        names = [each for each in texts if _FILE_NAME.fullmatch(each)] or ["heron"]
        for folder in random.choices(
            self._used.folders, [1 / (each.count("/") + 1) ** 2 for each in self._used.folders], k=5
        ):
            name = random.choice(names)
            shapes = [name, f"heron{name}", f"heron/{name}"] if "." in name else [f"{name}/a.md", f"heron/{name}/a.md"]
            edits.append(Edit("create", folder, random.choice([*shapes, f"{name}-heron.md"])))
        return self._with(*edits)

    def _other_modes(self) -> Trial:
        return self._with(*self.private(self._used.replaced))

    def private(self, paths: Iterable[str]) -> tuple[Edit, ...]:
        """Makes them so. A file that the command line names may be a script, too."""
        named = tuple(f"/{each}" for each in self._named)
        paths = sorted(paths, key=lambda each: not each.endswith(named))[:_AT_ONCE_MAX]
        return tuple(Edit("chmod", path, value="700" if path.endswith(named) else "600") for path in paths)

    def _whole_file(self) -> Trial:
        kind, path = self._random.choice(_WHOLE_FILE), self._one_of(self._used.files)
        kind = "link" if kind in ("append", "bom") and is_database(self._home.tree, path) else kind
        takes_its_folder = kind in ("link", "remove") and path.count("/") > 2 and self._random.random() < 0.4
        return self._with(Edit(kind, path.rpartition("/")[0] if takes_its_folder else path))

    def damaged(self) -> Trial:
        if not self._used.files:
            return self._trial
        return self._with(Edit(self._random.choice(_DAMAGES), self._one_of(self._used.files)))

    def failing(self) -> Trial:
        paths = self._used.paths
        calls = {(op, path): paths[path] for op, path in self._calls if op in _ERRORS and path in paths}
        if not calls:
            return self._trial
        op, path = self._one_of(calls)
        number = self._random.choice([1, self._calls[op, path], self._random.randint(1, self._calls[op, path])])
        return self._trial._replace(failed_call=FailingCall(op, path, _ERRORS[op], number))

    def _disturbed(self) -> Trial:
        path = self._one_of(self._used.rewritten)
        edit = Edit("set-key", path, "heron", '"kite"') if path in self._used.documents else Edit("append", path)
        return self._trial._replace(meanwhile=edit)

    def _other_value_in_a_column(self) -> Edit:
        path, column = self._one_of(self._used.columns)
        if path in self._used.documents and self._random.random() < 0.25:
            return Edit("drop-key", path, column)
        return self._setting(path, column, self._random.choice(_ROWS))

    def _filled(self) -> Trial:
        places = {self._one_of(self._used.empty_columns) for _ in range(_AT_ONCE_MAX)}
        return self._with(*(self._setting(*place) for place in sorted(places)))

    def _levelled(self) -> Trial:
        """Each record gets the optional values that any other has, so a loss shows whichever the command picks."""
        return self._with(*(Edit("level", *each) for each in sorted(self._used.written_records[:_AT_ONCE_MAX])))

    def _setting(self, path: str, column: str, rows: str = "") -> Edit:
        value = self._other_value(column, self._vocabulary.columns(self._trial.home, path)[column])
        if path in self._used.documents:
            return Edit("set-key", path, column, json.dumps(value))
        table, name = map(quote, column.split("."))
        return Edit("sql", path, value=f"UPDATE OR IGNORE {table} SET {name} = {sql_literal(value)}{rows}")

    def _other_value(self, column: str, values: list[str]) -> Value:
        return other_value(column, values, self._home.time, self._focus.words, self._random)

    def _other_setting(self, known: KnownKey | None = None) -> Edit:
        path, key, as_json = known or self._one_of(self._used.known_keys)
        default = json.loads(as_json)
        value = ["heron"] if default == [] else self._other_value(key, [NULL if default is None else str(default)])
        if default in (None, "") and self._focus.entries and self._random.random() < 0.7:
            value = self._random.choice(self._focus.entries)
        return Edit("set-key", path, key, json.dumps(value))

    def _further_key(self) -> Edit:
        """One that the code knows, or one that only another version does."""
        random, path = self._random, self._one_of(self._used.documents)
        section = random.choice(["", *self._vocabulary.columns(self._trial.home, path)]).rpartition(".")[0]
        key = f"{random.choice([section, ''])}.{random.choice([*self._focus.words, 'heron'])}".lstrip(".")
        return Edit("set-key", path, key, json.dumps(random.choice(_UNKNOWN_VALUES)))

    def _further_key_everywhere(self) -> Trial:
        """A command that builds a record anew drops the keys that it does not know."""
        return self._with(
            *(Edit("key-everywhere", path, "heron_note", '"kite"') for path in self._used.rewritten_documents)
        )

    def _secrets_in_variables(self) -> Trial:
        """Each refers to a variable in a `.env`. A command that saves what it has loaded may write out its value."""
        path = self._one_of(self._used.rewritten_documents)
        columns = self._vocabulary.columns(self._trial.home, path).items()
        keys = [key for key, values in columns if any(values) and names_a_secret(key.rpartition(".")[2])]
        if not keys or not self._used.variables_file:
            return self._trial
        edits = (Edit("set-key", path, key, '"${HERON_OWN_KEY}"') for key in keys[:_AT_ONCE_MAX])
        return self._with(*edits, Edit("append", self._used.variables_file, value=f"HERON_OWN_KEY={SECRET}"))

    def _conflicting_keys(self) -> Trial:
        """A key that the code knows is set both at the top and in a section, as after an upgrade that moved it."""
        random, path, names = self._random, self._one_of(self._used.documents), self._focus.words
        columns = self._vocabulary.columns(self._trial.home, path)
        sections = {each.partition(".")[0] for each in columns if "." in each}
        key, section = random.choice(names), random.choice([each for each in names if each in sections] or names)
        edits = Edit("set-key", path, key, '"old-kite"'), Edit("set-key", path, f"{section}.{key}", '"kite"')
        return self._trial._replace(edits=edits)

    def _name_in_another_mapping(self) -> Trial:
        """What the command line names, or a name that begins with it, gets an entry like another's."""
        path, entry = self._one_of(self._used.mappings)
        name = self._random.choice(self._named or ["heron"])
        return self._with(Edit("copy-key", path, entry, self._random.choice([name, name, f"{name}-2"])))

    def _variable(self) -> Trial:
        """One that the code knows is set in a `.env` that it reads. It may list what the command line names."""
        if not self._used.variables_file:
            return self._trial
        name = self._one_of(self._variables())
        value = self._random.choice(["true", "heron", *[",".join(["heron", *self._named, "kite"])] * 3])
        return self._with(Edit("append", self._used.variables_file, value=f"{name}={value}"))

    def _variables(self) -> dict[str, float]:
        """One that says where the home is would move the program to a place of which the target file knows nothing."""
        words = stems(" ".join(self._trial.words()))
        names = (each for each in self._focus.further if _VARIABLE.fullmatch(each) and "HOME" not in each.split("_"))
        return {each: _SHARED_WORD ** len(words & stems(each)) * self._focus.weight(each) ** 2 for each in names}

    @property
    def _named(self) -> list[str]:
        return [value for each in self._trial.arguments for value in each.values if value.isprintable()]
