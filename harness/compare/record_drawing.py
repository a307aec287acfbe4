"""Draws edits of rows, of the keys of documents, and of variables."""

import json
import re
from collections.abc import Iterator

from harness.compare.edit_drawing import AT_ONCE_MAX, EditDrawer, Mutation
from harness.compare.focus import FEEDS
from harness.compare.key_places import KnownKey
from harness.compare.trials import Edit, Trial
from harness.compare.values import SECRET, Value, other_value, sql_literal
from harness.compare.vocabulary import stems
from harness.rows.sql import quote
from harness.rows.wording import names_a_secret
from harness.state.fields import NULL

_VARIABLE = re.compile(r"[A-Z]+(_[A-Z]+)+")
_UNKNOWN_VALUES = ("heron", "heron", True, 3, ["heron", "kite"], {"heron": {"size": 3}})
_SHARED_WORD = 30
"""The weight that a variable gets from each word of its name that the command line has."""
_ROWS = ("", " WHERE rowid % 2 = 0", " WHERE rowid % 2 = 1", " WHERE rowid % 5 = 0")


class RecordEditDrawer(EditDrawer):
    def mutations(self) -> list[Mutation]:
        used, nearest = self._used, max(self._used.columns.values(), default=0)
        return [
            (min(1 + nearest / 40, 6) * bool(nearest), lambda: self._with(self._other_value_in_a_column())),
            (min(1 + nearest / 40, 3) * bool(nearest), lambda: self._with(self._twin())),
            (4 * bool(nearest), self._several),
            (2 * bool(used.known_keys), lambda: self._with(self._other_setting())),
            (2 * bool(used.empty_columns), self._filled),
            (1.5 * bool(used.written_records), self._levelled),
            (0.7 * bool(used.documents), lambda: self._with(self._further_key())),
            (1 * bool(used.rewritten_documents), self._further_key_everywhere),
            (0.5 * bool(used.rewritten_documents), self._secrets_in_variables),
            (1 * bool(used.documents and self._focus.words), self._conflicting_keys),
            (1.5 * bool(used.mappings), self._name_in_another_mapping),
            (1.5 * bool(self._variables()), self._variable),
        ]

    def openings(self) -> Iterator[Trial]:
        yield self._levelled()
        yield self._further_key_everywhere()
        if self._used.columns:
            yield self._twins_everywhere()
            yield self._several()
        if self._used.empty_columns:
            yield self._filled()
        if self._used.rewritten_documents:
            yield self._secrets_in_variables()

    def with_keys_that_the_code_reads(self) -> Iterator[Trial]:
        """All at once, since a switch may be of no use without another key, and then the likeliest alone."""
        weights = self._used.known_keys
        keys = sorted((each for each in weights if weights[each] >= FEEDS**2), key=lambda each: -weights[each])
        edits = list(map(self._other_setting, keys[:AT_ONCE_MAX]))
        yield from dict.fromkeys(self._with(*own) for own in (edits, edits[:1], edits[1:2]) if own)
        for key in (each for each in keys[:2] if not isinstance(json.loads(each.default), str | bool | list)):
            # Another operator or number in a comparison shows at the numbers that it names.
            yield from (self._with(Edit("set-key", key.path, key.key, each)) for each in self._focus.numbers[:2])
        if any(weight >= _SHARED_WORD for weight in self._variables().values()):
            yield from (self._variable() for _ in range(2))

    def _several(self) -> Trial:
        """Most edits make no difference, so one run can rule out several. A finding keeps only those that it needs."""
        ways = [*[self._other_value_in_a_column] * 4, *[self._twin] * 2]
        ways += [self._other_setting] * bool(self._used.known_keys) + [self._further_key] * bool(self._used.documents)
        edits = [way() for way in self._random.choices(ways, k=self._random.randint(3, AT_ONCE_MAX))]
        return self._with(*sorted(edits, key=lambda each: each.path))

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
        values = self._used.values_in(path)[column]
        is_a_text = not column.endswith("_id") and any(each != NULL and each[:1].isalpha() for each in values)
        is_lengthened = is_a_text and self._random.random() < 0.6
        value = "" if is_lengthened else json.dumps(self._other_value(column, values))
        return Edit("twin", path, column, value)

    def _other_value_in_a_column(self) -> Edit:
        path, column = self._one_of(self._used.columns)
        if path in self._used.documents and self._random.random() < 0.25:
            return Edit("drop-key", path, column)
        return self._setting(path, column, self._random.choice(_ROWS))

    def _filled(self) -> Trial:
        places = {self._one_of(self._used.empty_columns) for _ in range(AT_ONCE_MAX)}
        return self._with(*(self._setting(*place) for place in sorted(places)))

    def _levelled(self) -> Trial:
        """Each record gets the optional values that any other has, so a loss shows whichever the command picks."""
        return self._with(*(Edit("level", *each) for each in sorted(self._used.written_records[:AT_ONCE_MAX])))

    def _setting(self, path: str, column: str, rows: str = "") -> Edit:
        value = self._other_value(column, self._used.values_in(path)[column])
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
        section = random.choice(["", *self._used.values_in(path)]).rpartition(".")[0]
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
        columns = self._used.values_in(path).items()
        keys = [key for key, values in columns if any(values) and names_a_secret(key.rpartition(".")[2])]
        if not keys or not self._used.variables_file:
            return self._trial
        edits = (Edit("set-key", path, key, '"${HERON_OWN_KEY}"') for key in keys[:AT_ONCE_MAX])
        return self._with(*edits, Edit("append", self._used.variables_file, value=f"HERON_OWN_KEY={SECRET}"))

    def _conflicting_keys(self) -> Trial:
        """A key that the code knows is set both at the top and in a section, as after an upgrade that moved it."""
        random, path, names = self._random, self._one_of(self._used.documents), self._focus.words
        columns = self._used.values_in(path)
        sections = {each.partition(".")[0] for each in columns if "." in each}
        key, section = random.choice(names), random.choice([each for each in names if each in sections] or names)
        edits = Edit("set-key", path, key, '"old-kite"'), Edit("set-key", path, f"{section}.{key}", '"kite"')
        return self._trial._replace(edits=edits)

    def _name_in_another_mapping(self) -> Trial:
        """What the command line names, or a name that begins with it, gets an entry like another's."""
        path, entry = self._one_of(self._used.mappings)
        name = self._random.choice(self._used.named or ["heron"])
        return self._with(Edit("copy-key", path, entry, self._random.choice([name, name, f"{name}-2"])))

    def _variable(self) -> Trial:
        """One that the code knows is set in a `.env` that it reads. It may list what the command line names."""
        if not self._used.variables_file:
            return self._trial
        name = self._one_of(self._variables())
        value = self._random.choice(["true", "heron", *[",".join(["heron", *self._used.named, "kite"])] * 3])
        return self._with(Edit("append", self._used.variables_file, value=f"{name}={value}"))

    def _variables(self) -> dict[str, float]:
        """One that says where the home is would move the program to a place of which the target file knows nothing."""
        words = stems(" ".join(self._trial.words()))
        names = (each for each in self._focus.further if _VARIABLE.fullmatch(each) and "HOME" not in each.split("_"))
        return {each: _SHARED_WORD ** len(words & stems(each)) * self._focus.weight(each) ** 2 for each in names}
