"""Chooses how a trial's home is edited first: as a user, a crash, an older release or months of use might have."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from random import Random
from typing import TypeVar

from harness.compare.corpus import Corpus
from harness.compare.drawing import SECRET
from harness.compare.focus import Focus
from harness.compare.place import Scope
from harness.compare.trials import DAY, Edit, EditKind, Trial, TrialResult
from harness.compare.vocabulary import HomeVocabulary, stems
from harness.rows.sql import quote
from harness.rows.wording import names_a_secret
from harness.state.databases import is_database
from harness.state.fields import NULL
from harness.state.sidecars import SIDECARS

Mutation = tuple[float, Callable[[], Trial]]
"""With its weight."""
Value = str | float | bool | None
_Key = TypeVar("_Key")

_DOCUMENTS = (".json", ".yaml", ".yml")
_TEXTS = (".md", ".txt")
_WHOLE_FILE: tuple[EditKind, ...] = ("append", "append", "remove", "link", "bom")
_DAMAGES: tuple[EditKind, ...] = ("cut", "cut", "garble", "garble", "empty", "remove")
_VARIABLE = re.compile(r"[A-Z]+(_[A-Z]+)+")
_NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?")
_SECONDS_SINCE_1970 = re.compile(r"[12]\d{9}(\.\d+)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ].*")
_UNKNOWN_VALUES = ("heron", "heron", True, 3, ["heron", "kite"], {"heron": {"size": 3}})
_FILE_NAME = re.compile(r"\.?\w[\w.-]*")
_AT_ONCE_MAX, _EDITS_MAX = 7, 10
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
        self._trial, self._last, self._focus, self._home = trial, last, focus, corpus.homes.load(trial.home)
        self._vocabulary, self._scope, self._settings, self._random = vocabulary, scope, settings, random

    def mutations(self) -> list[Mutation]:
        if not self._files:
            return []
        focus, nearest = self._focus, max(self._columns.values(), default=0)
        return [
            (1, self._whole_file),
            (6 if focus.wants_errors else 0.8, self.damaged),
            (1.5 * bool(self._rewritten), self._disturbed),
            (min(1 + nearest / 40, 6) * bool(nearest), self._other_value_in_a_column),
            (min(1 + nearest / 40, 3) * bool(nearest), self._twins),
            (4 * bool(nearest), self._several),
            ((4 if focus.is_about_files else 0.4) * bool(self._folders), self._further_files),
            (1.5 * bool(self._documents and self._mentioned_settings), self._other_setting),
            (2 * bool(self._empty_columns), self._filled),
            (4 if focus.is_about_secrets else 0.2, self.with_secrets_in_texts),
            (0.7 * bool(self._documents), self._further_key),
            (1 * bool(self._rewritten_documents), self._further_key_everywhere),
            (0.5 * bool(self._rewritten_documents), self._secrets_in_variables),
            (1 * bool(self._documents and focus.words), self._conflicting_keys),
            (1.5 * bool(self._mappings), self._name_in_another_mapping),
            (1.5 * any(map(_VARIABLE.fullmatch, focus.further)), self._variable),
        ]

    def openings(self) -> Iterator[Trial]:
        """Those that each try many things at once."""
        if not self._files:
            return
        yield self._further_key_everywhere()
        if self._columns:
            yield self._with(*(self._twins().edits[-1] for _ in range(3)))
            yield self._several()
        if self._empty_columns:
            yield self._filled()
        if self._rewritten_documents:
            yield self._secrets_in_variables()
        if self._focus.is_about_files and self._folders:
            yield self._further_files()
        if self._rewritten:
            yield self._disturbed()
            yield self._with(Edit("link", self._one_of(self._rewritten)))

    @cached_property
    def _files(self) -> dict[str, float]:
        """Each with its weight, as in the other tables here."""
        tree, subject = self._home.tree, stems(f"{self._trial.command} {' '.join(self._focus.literals)}")
        written = {path for op, path in self._last.calls if op not in ("read", "lock")}
        return {
            path: (4 if path in written else 1)
            * (3 if stems(path.split("/", 2)[-1]) & subject else 1)
            / (path.count("/") + 1) ** 2
            for path in sorted(self._last.read | written)
            if path in tree
            and tree[path].kind == "file"
            and not path.endswith(SIDECARS)
            and tree[path].content.size
            and not self._scope.ignores_path(path)
        }

    @cached_property
    def _folders(self) -> list[str]:
        folders = {path.rpartition("/")[0] for _, path in self._last.calls if not self._scope.ignores_path(path)}
        return sorted(each for each in folders if each and each in self._home.tree)

    @cached_property
    def _documents(self) -> dict[str, float]:
        return {path: weight for path, weight in self._files.items() if path.endswith(_DOCUMENTS)}

    @cached_property
    def _rewritten(self) -> dict[str, float]:
        replaced = {path for op, path in self._last.calls if op in ("rename", "truncate")} & self._last.read
        return {path: weight for path, weight in self._files.items() if path in replaced}

    @cached_property
    def _rewritten_documents(self) -> dict[str, float]:
        return {path: weight for path, weight in self._rewritten.items() if path in self._documents}

    @cached_property
    def _empty_columns(self) -> dict[tuple[str, str], float]:
        """Those with no value, in the tables and sections that it writes. A loss of one would not show."""
        columns, places = partial(self._vocabulary.columns, self._trial.home), self._last.effect.places
        return {
            (path, column): weight**0.5
            for (path, column), weight in self._columns.items()
            if (path, column.partition(".")[0]) in places and set(columns(path)[column]) <= {NULL, ""}
        }

    @cached_property
    def _columns(self) -> dict[tuple[str, str], float]:
        """By file. The weight is squared, or the many that the code does not mention would crowd out the few."""
        columns, heaviest = dict[tuple[str, str], float](), max(self._files.values())
        for path, weight in self._files.items():
            is_a_document = path in self._documents
            if is_a_document or is_database(self._home.tree, path):
                for column in self._vocabulary.columns(self._trial.home, path):
                    section, _, key = column.rpartition(".")
                    if is_a_document or "." not in section:
                        is_written = (path, column.partition(".")[0]) in self._last.effect.places
                        own = self._focus.weight(key) ** 2 * (4 if is_written else 1) * weight / heaviest
                        columns[path, column] = own if is_written or self._is_mentioned(section) else own / 30
        return columns

    @cached_property
    def _mappings(self) -> dict[tuple[str, str], float]:
        """An entry of each mapping that the code mentions, such as the accounts by their names."""
        entries = dict[tuple[str, str], float]()
        for path, weight in self._documents.items():
            for column in self._vocabulary.columns(self._trial.home, path):
                section, *keys = column.split(".")
                if len(keys) > 1 and self._focus.weight(section) > 1:
                    entries[path, f"{section}.{keys[0]}"] = weight * self._focus.weight(section)
        return entries

    @cached_property
    def _mentioned_settings(self) -> dict[str, float]:
        weight = self._focus.weight
        keys = (key for key in self._settings if weight(key.rpartition(".")[2]) > 1)
        keys = (key for key in keys if self._is_mentioned(key.rpartition(".")[0]))
        return {key: weight(key.rpartition(".")[2]) * weight(key.partition(".")[0]) for key in keys}

    def _is_mentioned(self, section: str) -> bool:
        """A key such as `id` or `name` stands in many tables and sections that the code has nothing to do with."""
        return not section or any(self._focus.weight(name) > 1 for name in section.split("."))

    def _one_of(self, weights: Mapping[_Key, float]) -> _Key:
        return self._random.choices(list(weights), list(weights.values()))[0]

    def _with(self, *edits: Edit) -> Trial:
        return self._trial._replace(edits=tuple(dict.fromkeys((*self._trial.edits, *edits)))[-_EDITS_MAX:])

    def _several(self) -> Trial:
        """Most edits make no difference, so one run can rule out several. A finding keeps only those that it needs."""
        ways = [*[self._other_value_in_a_column] * 4, *[self._twins] * 2]
        ways += [self._other_setting] * bool(self._documents and self._mentioned_settings)
        ways += [self._further_key] * bool(self._documents)
        edits = [way().edits[-1] for way in self._random.choices(ways, k=self._random.randint(3, _AT_ONCE_MAX))]
        return self._with(*sorted(edits, key=lambda each: each.path))

    def with_secrets_in_texts(self) -> Trial:
        """As if the user had pasted a key into each text that the command may copy."""
        edits = [Edit("append", path, value=f"# {SECRET}") for path in self._files if path.endswith(_TEXTS)][:3]
        for path, column in sorted(self._columns, key=lambda each: -self._words_in(*each))[:4]:
            if path not in self._documents and self._words_in(path, column):
                table, name = map(quote, column.split("."))
                edits.append(Edit("sql", path, value=f"UPDATE {table} SET {name} = {name} || ' {SECRET}'"))
        return self._with(*edits)

    def _words_in(self, path: str, column: str) -> int:
        values = self._vocabulary.columns(self._trial.home, path)[column]
        return sum(min(each.count(" "), 10) for each in values)

    def _twins(self) -> Trial:
        """Each record gets a near copy, which a condition that has become too wide takes along with it."""
        path, column = self._one_of(self._columns)
        values = self._vocabulary.columns(self._trial.home, path)[column]
        is_a_text = not column.endswith("_id") and any(each != NULL and each[:1].isalpha() for each in values)
        is_lengthened = is_a_text and self._random.random() < 0.6
        value = "" if is_lengthened else json.dumps(self._other_value(column, values))
        return self._with(Edit("twin", path, column, value))

    def _further_files(self) -> Trial:
        """The user's own, with names that the code knows from another place."""
        random, edits = self._random, []
        texts = [*self._focus.literals] * 3 + [*self._focus.further]
        names = [each for each in texts if _FILE_NAME.fullmatch(each)] or ["heron"]
        for folder in random.choices(self._folders, [1 / (each.count("/") + 1) ** 2 for each in self._folders], k=5):
            name = random.choice(names)
            shapes = [name, f"heron{name}", f"heron/{name}"] if "." in name else [f"{name}/a.md", f"heron/{name}/a.md"]
            edits.append(Edit("create", folder, random.choice([*shapes, f"{name}-heron.md"])))
        return self._with(*edits)

    def _whole_file(self) -> Trial:
        kind, path = self._random.choice(_WHOLE_FILE), self._one_of(self._files)
        takes_its_folder = kind in ("link", "remove") and path.count("/") > 2 and self._random.random() < 0.4
        return self._with(Edit(kind, path.rpartition("/")[0] if takes_its_folder else path))

    def damaged(self) -> Trial:
        if not self._files:
            return self._trial
        return self._with(Edit(self._random.choice(_DAMAGES), self._one_of(self._files)))

    def _disturbed(self) -> Trial:
        path = self._one_of(self._rewritten)
        edit = Edit("set-key", path, "heron", '"kite"') if path in self._documents else Edit("append", path)
        return self._trial._replace(meanwhile=edit)

    def _other_value_in_a_column(self) -> Trial:
        path, column = self._one_of(self._columns)
        if path in self._documents and self._random.random() < 0.25:
            return self._with(Edit("drop-key", path, column))
        return self._with(self._setting(path, column, self._random.choice(_ROWS)))

    def _filled(self) -> Trial:
        places = {self._one_of(self._empty_columns) for _ in range(_AT_ONCE_MAX)}
        return self._with(*(self._setting(*place) for place in sorted(places)))

    def _setting(self, path: str, column: str, rows: str = "") -> Edit:
        value = self._other_value(column, self._vocabulary.columns(self._trial.home, path)[column])
        if path in self._documents:
            return Edit("set-key", path, column, json.dumps(value))
        table, name = map(quote, column.split("."))
        return Edit("sql", path, value=f"UPDATE OR IGNORE {table} SET {name} = {_sql_literal(value)}{rows}")

    def _other_value(self, column: str, values: list[str]) -> Value:
        """One that the program could have put there: another row's, or one of the same kind."""
        random, is_a_reference = self._random, column.endswith(("_id", ".id"))
        known = [each for each in dict.fromkeys(values) if each != NULL]
        moment = int(self._home.time + random.choice([-60, -60, -3 * DAY, -400 * DAY, 400 * DAY]))
        if not known:
            first_values: list[Value] = [moment] if column.endswith("_at") else [1, "heron"]
            return None if is_a_reference else random.choice(first_values)
        old = random.choice(known)
        if NULL in values and random.random() < 0.3:
            return None
        if old in ("True", "False"):
            return old == "False"
        if _SECONDS_SINCE_1970.fullmatch(old):
            return moment
        if _DATE.fullmatch(old):
            with suppress(ValueError):
                return datetime.fromtimestamp(moment, datetime.fromisoformat(old).tzinfo).isoformat(old[10])
        if _NUMBER.fullmatch(old):
            number = float(old) if "." in old else int(old)
            if is_a_reference:
                return number
            return (
                1 - number
                if number in (0, 1)
                else random.choice([0, 1, number * 2, random.randint(0, abs(int(number)))])
            )
        if is_a_reference or (len(known) > 1 and random.random() < 0.5):
            return old
        if " " in old and old[0] not in "[{" and random.random() < 0.5:
            return f"{old[:60]} {SECRET}"
        return random.choice([*self._focus.words, "heron", ""])

    def _other_setting(self) -> Trial:
        """One that the code has a default for, and that the home may lack."""
        columns = {path: self._vocabulary.columns(self._trial.home, path) for path in self._documents}
        path = max(columns, key=lambda each: (len(columns[each].keys() & self._settings.keys()), self._documents[each]))
        key = self._one_of(self._mentioned_settings)
        default = self._settings[key]
        value = ["heron"] if default == [] else self._other_value(key, [NULL if default is None else str(default)])
        return self._with(Edit("set-key", path, key, json.dumps(value)))

    def _further_key(self) -> Trial:
        """One that the code knows, or one that only another version does."""
        random, path = self._random, self._one_of(self._documents)
        section = random.choice(["", *self._vocabulary.columns(self._trial.home, path)]).rpartition(".")[0]
        key = f"{random.choice([section, ''])}.{random.choice([*self._focus.words, 'heron'])}".lstrip(".")
        return self._with(Edit("set-key", path, key, json.dumps(random.choice(_UNKNOWN_VALUES))))

    def _further_key_everywhere(self) -> Trial:
        """A command that builds a record anew drops the keys that it does not know."""
        return self._with(*(Edit("key-everywhere", path, "heron_note", '"kite"') for path in self._rewritten_documents))

    def _secrets_in_variables(self) -> Trial:
        """Each refers to a variable in a `.env`. A command that saves what it has loaded may write out its value."""
        path = self._one_of(self._rewritten_documents)
        columns = self._vocabulary.columns(self._trial.home, path).items()
        keys = [key for key, values in columns if any(values) and names_a_secret(key.rpartition(".")[2])]
        if not keys or not self._variables_file:
            return self._trial
        edits = (Edit("set-key", path, key, '"${HERON_OWN_KEY}"') for key in keys[:_AT_ONCE_MAX])
        return self._with(*edits, Edit("append", self._variables_file, value=f"HERON_OWN_KEY={SECRET}"))

    def _conflicting_keys(self) -> Trial:
        """A key that the code knows is set both at the top and in a section, as after an upgrade that moved it."""
        random, path, names = self._random, self._one_of(self._documents), self._focus.words
        columns = self._vocabulary.columns(self._trial.home, path)
        sections = {each.partition(".")[0] for each in columns if "." in each}
        key, section = random.choice(names), random.choice([each for each in names if each in sections] or names)
        edits = Edit("set-key", path, key, '"old-kite"'), Edit("set-key", path, f"{section}.{key}", '"kite"')
        return self._trial._replace(edits=edits)

    def _name_in_another_mapping(self) -> Trial:
        """What the command line names, or a name that begins with it, gets an entry like another's."""
        path, entry = self._one_of(self._mappings)
        name = self._random.choice(self._named or ["heron"])
        return self._with(Edit("copy-key", path, entry, self._random.choice([name, name, f"{name}-2"])))

    def _variable(self) -> Trial:
        """One that the code knows is set in a `.env` that it reads. It may list what the command line names."""
        if not self._variables_file:
            return self._trial
        words = stems(" ".join(self._trial.words()))
        names = filter(_VARIABLE.fullmatch, self._focus.further)
        name = self._one_of({each: 8 ** len(words & stems(each)) for each in names})
        value = self._random.choice(["true", "heron", *[",".join(["heron", *self._named, "kite"])] * 3])
        return self._with(Edit("append", self._variables_file, value=f"{name}={value}"))

    @property
    def _variables_file(self) -> str:
        files = sorted((each for each in self._last.read if each.endswith(".env")), key=len) or [""]
        return files[-1 if self._trial.profile else 0]

    @property
    def _named(self) -> list[str]:
        return [value for each in self._trial.arguments for value in each.values if value.isprintable()]


def _sql_literal(value: Value) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return NULL if value is None else str(value)
