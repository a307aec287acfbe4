"""What a new version's run owes, given runs of the old version that began with the same home.

It owes each field on which those runs agree. A word that differs between them may differ again. It may add what it
likes, but for a second copy of a record, and it may reword the program's own texts.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, lru_cache, reduce
from operator import and_, or_
from typing import Literal, NamedTuple

from harness.state.fields import HEALTH, ITSELF, LINE, MEMBER, NULL, Field, FieldReader, opened, signature
from harness.state.permissions import readers
from harness.state.tree import Tree, changed_paths

Rule = Literal["loses", "alters", "omits", "leaves", "repeats", "damages", "exposes"]

MODE = "its mode"
ROUNDING_SECONDS = 600
_TOKEN = re.compile(r"[\w-]+")
_WORD = re.compile(r"[^\W_]+")
_DIGEST = re.compile(r"\b[0-9a-f]{16,}\b")
_NUMBERED = re.compile(r"\[\d+\]")
_SECONDS = re.compile(r"(?<![\w.])([12]\d{9})(\d{3}|\d{6}|\d{9})?(\.\d+)?(?!\w)")
_TIME_OF_DAY = re.compile(r"(?<!\d)(\d\d):(\d)\d(:\d\d([.,]\d+)?)?")
_BY_CHANCE = 6  # Runs can agree by chance on a number with fewer characters.
_PROSE_WORDS = 4
_VARIES = "*"
_FILES_KEPT, _GONE_FILES_READ_MAX = 200, 50

Fields = Counter[Field]


class Regression(NamedTuple):
    rule: Rule
    path: str
    """With `*` for each part that varies between runs."""
    column: str
    address: str = ""
    before: str | None = None
    base: str | None = None
    new: str | None = None
    """Each is the value at the address, or None if there is none."""


class Aftermath(NamedTuple):
    tree: Tree
    output: str
    succeeded: bool


class Leeway(NamedTuple):
    """What may differ between the two versions."""

    ignores_path: Callable[[str], bool]
    ignores_field: Callable[[Field], bool]
    neutral: Callable[[str], str]
    """Takes out of a text what tells one version from the other, such as where it is installed."""
    reworded: Collection[str]
    """The words of the program's own texts that the new version has changed."""
    own_files: Collection[int]
    """The hashes of the contents of the program's own files that it has changed."""


class RegressionJudge:
    def __init__(
        self, reader: FieldReader, leeway: Leeway, barred_from: Callable[[str], Collection[str]] = lambda path: ()
    ) -> None:
        """`barred_from` gives the texts that are secrets in one file, though others may hold them."""
        self._reader, self._leeway, self._barred_from = reader, leeway, barred_from
        self._read: dict[object, Fields] = {}

    def regressions(
        self, before: Tree, bases: Sequence[Aftermath], new: Aftermath, secrets: Collection[str] = ()
    ) -> list[Regression]:
        paths = {path for run in (*bases, new) for path in changed_paths(before, run.tree)}
        paths = {path for path in paths if not self._leeway.ignores_path(path)}
        trees, listings = zip(
            *(opened(tree, paths) for tree in (before, *(run.tree for run in (*bases, new)))), strict=True
        )
        differing = self._differing(trees[1:], set[str]().union(*listings))
        common, (old, *olds, now) = self._split(trees, differing)
        is_reworded = any(hash(trees[1][path].content) in self._leeway.own_files for path in paths if path in trees[1])
        found = _Comparison(common, old, olds, now, self._leeway.reworded, is_reworded).regressions(new.succeeded)
        exposed = self._exposures(before, bases, new, secrets)
        return sorted({*found, *exposed}, key=lambda each: tuple(map(str, each)))

    def _differing(self, trees: Sequence[Tree], paths: set[str]) -> set[str]:
        """Leaves out the files that all runs have left alike, and the copies of the program's own changed files."""
        own, namesakes = self._leeway.own_files, defaultdict[str, list[str]](list)
        for path in paths:
            # An archive's name may have the time in it. It is judged by itself, so its members need not be.
            archive, _, member = path.partition(MEMBER)
            namesakes[f"{without_numbers(archive)}{MEMBER}{member}" if member else path].append(path)

        def signatures(tree: Tree, group: list[str]) -> frozenset[object]:
            return frozenset(Counter(signature(tree, path) for path in group if path in tree).items())

        return {
            path
            for group in namesakes.values()
            if len({signatures(tree, group) for tree in trees}) > 1
            for path in group
            if not all(path in tree and hash(tree[path].content) in own for tree in trees)
            and not self._leeway.ignores_path(path)
        }

    def _split(self, trees: Sequence[Tree], paths: set[str]) -> tuple[list[Field], list[Fields]]:
        """The fields that all trees have alike, which are nearly all, and the other fields of each.

        If the last tree lacks many files, what they held is not read. It would take minutes, and tell no more.
        """
        common, own = list[Field](), [Fields() for _ in trees]
        names = {without_numbers(path) for path in paths if path in trees[-1]}
        files = (path for path in paths if all(tree[path].kind == "file" for tree in trees if path in tree))
        gone = {path for path in files if without_numbers(path) not in names}
        unread = gone if len(gone) > _GONE_FILES_READ_MAX else set()
        for tree, counts in zip(trees, own, strict=True):
            counts.update(Field(path, ITSELF, "a file") for path in unread if path in tree)
        for path in paths - unread:
            first, *others = sides = [self._fields(tree, path) for tree in trees]
            unlike = {field for other in others if other is not first for field, _ in first.items() ^ other.items()}
            common += first.keys() - unlike
            for counts, side in zip(own, sides, strict=True):
                counts.update({field: side[field] for field in unlike if field in side})
        return common, own

    def _fields(self, tree: Tree, path: str) -> Fields:
        leeway, key = self._leeway, (path, signature(tree, path))
        if key not in self._read:
            if len(self._read) > _FILES_KEPT:
                self._read.clear()
            fields = (each for each in self._reader.fields(tree, [path]) if not leeway.ignores_field(each))
            self._read[key] = Counter(Field(path, *map(leeway.neutral, each[1:])) for each in fields)
        return self._read[key]

    def _exposures(
        self, before: Tree, bases: Sequence[Aftermath], new: Aftermath, secrets: Collection[str]
    ) -> Iterator[Regression]:
        """Logs count here, whatever else may change in them."""
        paths = {path for run in (*bases, new) for path in changed_paths(before, run.tree)}
        olds = [opened(run.tree, paths) for run in bases]
        (first, _), (now, listed) = opened(before, paths), opened(new.tree, paths)
        for secret in secrets:
            if secret in new.output and not any(secret in run.output for run in bases):
                yield Regression("exposes", "", "", "a secret", None, "not printed", "printed")
        is_new_work = new.succeeded and not any(run.succeeded for run in bases)  # Such as a new way to log in.
        places = defaultdict[str, list[tuple[Tree, str]]](list)
        for tree, names in olds:
            for path in names & tree.keys():
                places[without_numbers(path)].append((tree, path))
        for path in sorted(listed):
            if not (node := now.get(path)) or node.kind != "file" or not node.content.size:
                continue
            was = first.get(path)
            if not new.succeeded and was and node.mode == was.mode and signature(now, path) == signature(first, path):
                continue  # A run that has refused does not answer for a file that it has left alone.
            twins, name = places[without_numbers(path)], without_numbers(path)
            allowed = reduce(or_, (_readers(tree, each) for tree, each in twins), 0)
            if twins and _readers(now, path) & ~allowed:
                modes = [f"{tree[each].mode:o}" for tree, each in (twins[0], (now, path))]
                yield Regression("exposes", name, "", MODE, f"{was.mode:o}" if was else None, *modes)
            may_keep_secrets = (is_new_work or not twins) and MEMBER not in path and not _readers(now, path)
            if not may_keep_secrets and not any(node.same(tree[each]) for tree, each in twins):
                held = _held(now, path, [*secrets, *self._barred_from(path)])
                for twin in twins:
                    held -= _held(*twin, held)
                if held:
                    yield Regression("exposes", name, "", "a secret", None, "not in it", "in it")


def _readers(tree: Tree, path: str) -> int:
    """A folder's mode is lost when a file is copied out of it, so a private folder is no excuse."""
    return readers({"file": tree[path]}, "file") | (readers(tree, path) if MEMBER not in path else 0)


def _held(tree: Tree, path: str, secrets: Collection[str]) -> set[str]:
    data = b"".join(bytes(tree[each].content) for each in (path, f"{path}-wal") if secrets and each in tree)
    return {secret for secret in secrets if secret.encode(errors="replace") in data}


@lru_cache(maxsize=1 << 14)
def without_numbers(path: str) -> str:
    return _TOKEN.sub(lambda found: _VARIES if sum(map(str.isdigit, found[0])) >= 3 else found[0], path)


class _Comparison:
    def __init__(
        self,
        common: list[Field],
        before: Fields,
        bases: Sequence[Fields],
        new: Fields,
        reworded: Collection[str],
        is_reworded: bool,
    ) -> None:
        self._common, self._masked = common, cache(self._mask)
        self._before, self._bases, self._new = before, bases, new
        self._reworded, self._is_reworded = reworded, is_reworded
        self._agreed = reduce(and_, bases)
        self._spare = new - self._agreed
        texts = ({_rounded(text) for field in run - self._agreed for text in field} for run in bases)
        self._steady_tokens = reduce(
            and_, ({token for text in each for token in _TOKEN.findall(text)} for each in texts)
        )
        self._old_values, self._new_values = _by_address(before), _by_address(new)

    def regressions(self, succeeded: bool) -> Iterator[Regression]:
        lacking = self._agreed - self._new
        lost = lacking & (self._before - self._new)
        for field in lost:
            yield self._regression("loses", field)
        for field in self._unwritten(lacking - lost):
            yield self._regression("omits", field)
        most = reduce(or_, self._bases)
        # Where the base has put another value, that is the one that is owed.
        rewritten = {each[:2] for each in self._bases[0] - self._before if each.value != NULL and each.is_unique}
        for field in (self._before - most) & (self._new - most) if succeeded else ():
            if field[:2] not in rewritten:
                yield Regression("leaves", field.path, field.column, field.address, field.value, None, field.value)
        yield from self._repeated(most)

    def _unwritten(self, lacking: Fields) -> list[Field]:
        """Of the fields that the base writes. Where it writes nothing into a new row, the new version may."""
        varying = [run - self._agreed for run in self._bases]
        examples = {self._masked(field): field for field in varying[0]}
        owed = reduce(and_, (_mapped(run, self._masked) for run in varying))
        spare = _mapped(self._spare, self._masked)
        missing = [examples[field] for field in owed - spare]
        # A new row that comes first takes the number of another.
        renumbered = _mapped(self._spare - self._before, _unnumbered)
        retimed = _mapped(self._spare, _in_round_times)
        for field in lacking:
            if retimed[_in_round_times(field)] >= lacking[field]:
                continue
            is_a_new_row = field[:2] not in self._old_values
            if is_a_new_row and renumbered[_unnumbered(field)] >= lacking[field] and _NUMBERED.search(field.address):
                renumbered[_unnumbered(field)] -= lacking[field]
            else:
                missing.append(field)
        missing = [field for field in missing if field.value != NULL or field[:2] in self._old_values]
        others = defaultdict[tuple[str, ...], list[Counter[str]]](list)
        for field in self._spare - self._before if self._reworded and missing else ():
            others[_blurred(self._masked(field))[:2]].append(Counter(_WORD.findall(self._masked(field).value)))
        worded = {field for field in missing if self._is_wording(field, others[_blurred(self._masked(field))[:2]])}
        if worded or self._is_reworded:
            # A digest of a reworded text changes with it, and so does the key of a row that is named after one.
            blurred = {_blurred(self._masked(field)) for field in self._spare}
            worded |= {each for each in missing if _blurred(each) != each and _blurred(self._masked(each)) in blurred}
        return [field for field in missing if field not in worded]

    def _is_wording(self, field: Field, others: list[Counter[str]]) -> bool:
        """It is a text whose every word is still there, but for words that the program's own texts have lost."""
        words = Counter(_WORD.findall(self._masked(field).value))
        if not self._reworded or (words.total() < _PROSE_WORDS and field.address != LINE):
            return False
        own = Counter({word: count for word, count in words.items() if word not in self._reworded})
        return (field.address == LINE and not own) or any(own <= other for other in others)

    def _repeated(self, most: Fields) -> Iterator[Regression]:
        """More rows hold one text than in any run of the base, and the table has more rows."""

        values = {field.value for field in self._new - most if len(_WORD.findall(field.value[:200])) >= _PROSE_WORDS}
        common = [field for field in self._common if field.value in values]

        def texts(fields: Fields) -> Counter[Field]:
            rows = (field for field in (*common, *fields.elements()) if "[" in field.address)
            return Counter(Field(without_numbers(each.path), each.column, each.value) for each in rows)

        def totals(fields: Fields) -> Counter[tuple[str, str]]:
            return Counter(field[:2] for field in fields.elements())

        if not values:
            return
        runs, now = [texts(run) for run in self._bases], texts(self._new)
        allowed, grown = reduce(or_, runs), totals(now) - reduce(or_, map(totals, runs))
        for field, count in (now - allowed).items():
            if allowed[field] and field[:2] in grown and field.value in values:
                times = [f"{number} times: {field.value}" for number in (allowed[field], allowed[field] + count)]
                yield Regression("repeats", field.path, field.address, field.address, None, *times)

    def _mask(self, field: Field) -> Field:
        def mask(found: re.Match[str]) -> str:
            token = found[0]
            is_a_short_number = len(token) < _BY_CHANCE and any(map(str.isdigit, token))
            return token if token in self._steady_tokens and not is_a_short_number else _VARIES

        return Field(*(_TOKEN.sub(mask, _rounded(text)) for text in field))

    def _regression(self, rule: Rule, field: Field) -> Regression:
        before, new = self._old_values.get(field[:2]), self._new_values.get(field[:2])
        if not field.is_unique:
            before, new = field.value if rule == "loses" else None, None
        if field.address == HEALTH and new:
            rule = "damages"
        elif new is not None and (rule == "loses" or new != before):
            rule = "alters"
        return Regression(rule, without_numbers(field.path), field.column, field.address, before, field.value, new)


def _by_address(fields: Fields) -> dict[tuple[str, str], str]:
    return {field[:2]: field.value for field in fields}


def _mapped(fields: Fields, change: Callable[[Field], Field]) -> Fields:
    return Counter(map(change, fields.elements()))


def _in_round_times(field: Field) -> Field:
    return Field(*map(_rounded, field))


def _unnumbered(field: Field) -> Field:
    return field._replace(address=_NUMBERED.sub("[]", field.address))


def _blurred(field: Field) -> Field:
    return Field(*(_DIGEST.sub(_VARIES, text) for text in field))


@lru_cache(maxsize=1 << 14)
def _rounded(text: str) -> str:
    """Runs differ in their times by a few minutes at most, so a time that is further off is a wrong one."""
    text = _SECONDS.sub(lambda found: f"time{int(found[1]) // ROUNDING_SECONDS}", text)
    return _TIME_OF_DAY.sub(r"time\1\2", text)
