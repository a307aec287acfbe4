"""Tells a regression from chance: it runs both versions again until a difference has gone, or has repeated."""

import re
from collections.abc import Sequence

from harness.compare.diff import Diff
from harness.compare.edits import LINKED
from harness.compare.place import Scope
from harness.compare.runner import TrialRun, TrialRunner
from harness.compare.trials import Trial
from harness.compare.values import AFTER_THE_SECRET, SECRET
from harness.compare.versions import ProgramVersion, VersionPair
from harness.rows.wording import names_a_secret
from harness.state.fields import NAMING_KEYS, FieldReader
from harness.state.regression import Aftermath, Leeway, Regression, RegressionJudge, without_numbers
from harness.state.tree import Tree

_FURTHER_RUNS = (("base", 4), ("base", 1), ("new", 3), ("base", 2), ("new", 5), ("base", 6), ("new", 7))
"""Each with its variant. Most differences are gone after the first, so that is one of the quick, forked ones."""
_RUNS_FOR_A_LOSS = 3
_CACHE_ENTRY = re.compile(r"(/entries/[a-z]+)-[0-9a-f]{20}")
_LIKE_A_SECRET = re.compile(r"(?=.*\d)[\w+/=-]{16,}")


class Confirmer:
    def __init__(
        self, runner: TrialRunner, reader: FieldReader, versions: VersionPair, diff: Diff, scope: Scope
    ) -> None:
        self._runner, self._reader, self._versions = runner, reader, versions
        leeway = Leeway(scope.ignores_path, scope.ignores_field, self._neutral, diff.reworded, diff.own_files)
        self._judge = RegressionJudge(reader, leeway, lambda path: [SECRET] * scope.is_a_log(path))

    def regressions(
        self, trial: Trial, before: Tree, moment: float, base: TrialRun, new: TrialRun, *, is_new: bool
    ) -> list[Regression]:
        """Each further run can only lessen what is found, so they are made only while something is."""
        spared = _spared_links(trial, base, new)
        bases, news, secrets, locks = [base], [new], self._secrets(before, trial, base, new), _locks(base)

        def again(version: ProgramVersion, variant: int, trial: Trial = trial) -> TrialRun:
            return self._runner.run(version, trial, before, moment, variant)

        def judged(run: TrialRun) -> list[Regression]:
            if trial.failed_call and not all(each.log.has_failed for each in (*bases, run)):
                return []
            found = self._judge.regressions(before, list(map(_outcome, bases)), _outcome(run), secrets)
            found = [each for each in found if not f"{each.path}/".replace(LINKED, "").startswith(spared)]
            if is_new:
                return [each for each in found if self._is_unasked(each, trial, before)]
            return [each for each in found if each.path not in locks and _counts(each, trial, bases, run)]

        def shared() -> list[Regression]:
            if not (first := judged(new)):
                return []
            places = [set(map(_place, judged(run))) for run in news[1:]]
            return [each for each in first if all(_place(each) in own for own in places)]

        if trial.failed_call and base.status and new.status == 0 and base.log.has_failed:
            # It claims the work, and so owes what the base does when nothing fails.
            clean = trial._replace(failed_call=None)
            runs = [again(self._versions.base, variant, clean) for variant in range(3)]
            owed = self._judge.regressions(before, list(map(_outcome, runs)), _outcome(new), secrets)
            if owed and all(run.status == 0 for run in runs) and again(self._versions.new, 3).status == 0:
                return owed
        for done, (side, variant) in enumerate(_FURTHER_RUNS):
            found = shared()
            # What was there and is gone is seldom chance. A written value, such as a length of time, often is.
            if not found or (done >= _RUNS_FOR_A_LOSS and any(each.rule == "loses" for each in found)):
                return found
            if side == "base":
                bases.append(again(self._versions.base, variant))
            else:
                news.append(again(self._versions.new, variant))
        return shared()

    def recurs(self, found: list[Regression], trial: Trial, before: Tree, base: TrialRun, new: TrialRun) -> bool:
        """Whether one run of each version shows the same kind of harm in a place where it has been confirmed."""
        secrets = self._secrets(before, trial, base, new)
        again = self._judge.regressions(before, [_outcome(base)], _outcome(new), secrets)
        return not {(each.rule, *_place(each)) for each in found}.isdisjoint((e.rule, *_place(e)) for e in again)

    def _is_unasked(self, regression: Regression, trial: Trial, before: Tree) -> bool:
        """The base has no say on a new command. It may edit any record, and remove those that the user names."""
        if regression.rule != "loses":
            return regression.rule in ("damages", "exposes")
        row = "".join(regression.address.rpartition("]")[:2])
        if row and regression.column.rpartition(".")[2] not in NAMING_KEYS:
            return False
        cells = [
            each.value
            for each in self._reader.fields(before, [regression.path])
            if row and each.address.startswith(row)
        ]
        where = " ".join([regression.path, regression.address, str(regression.before), *cells])
        named = [
            *(value for each in trial.arguments for value in each.values),
            *(each for each in trial.answers if len(each) > 1),
            *(each.key for each in trial.edits),
        ]
        return not any(value in where for value in named if value)

    def _neutral(self, text: str) -> str:
        text = _CACHE_ENTRY.sub(r"\1", text) if "/entries/" in text else text
        old, new = (each.program.version for each in (self._versions.base, self._versions.new))
        return text.replace(new, old) if old != new and len(new) > 2 else text

    def _secrets(self, home: Tree, trial: Trial, base: TrialRun, new: TrialRun) -> set[str]:
        """Those in the command line, in private files, and in any file that the command reads.

        One that was pasted into a text counts if the base prints that text without it. In a log, it always does.
        """
        small = ((path, node) for path, node in home.items() if node.content.size < 1 << 16)
        paths = (path for path, node in small if not node.mode & 0o044 or path in new.log.read)
        named = [(each.column, each.value) for each in self._reader.fields(home, paths)]
        named += [(each.parameter, value) for each in trial.arguments for value in each.values]
        values = {
            value
            for name, value in named
            if _LIKE_A_SECRET.fullmatch(value) and names_a_secret(name.rpartition(".")[2])
        }
        if AFTER_THE_SECRET in base.output:
            values.add(SECRET)
        return values | {value for value in (*trial.answers, *(value for _, value in named)) if value.startswith("sk-")}


def _place(regression: Regression) -> tuple[object, ...]:
    return regression.rule == "exposes", regression.path, regression.column


def _spared_links(trial: Trial, base: TrialRun, new: TrialRun) -> tuple[str, ...]:
    """To write through a link that the base replaces is no harm, though it leaves the data in another file."""
    paths = (
        each.path for each in trial.edits if each.kind == "link" and each.path in base.tree and each.path in new.tree
    )
    followed = (without_numbers(path) for path in paths if new.tree[path].kind == "link" != base.tree[path].kind)
    return tuple(f"{path}/".replace(LINKED, "") for path in followed)


def _locks(run: TrialRun) -> set[str]:
    """A file that is only ever locked has no data."""
    locked = (path for op, path in run.log.calls if op == "lock" and ("write", path) not in run.log.calls)
    return {path for path in locked if path in run.tree and not run.tree[path].content.size}


def _outcome(run: TrialRun) -> Aftermath:
    return Aftermath(run.tree, run.output, run.status == 0)


def _counts(regression: Regression, trial: Trial, bases: Sequence[TrialRun], new: TrialRun) -> bool:
    if regression.rule in ("damages", "exposes"):
        return True
    has_done_its_work = all(run.status == 0 for run in bases) and new.status is not None
    is_cut_short = trial.failed_call and new.status != 0
    is_kept_data = regression.before is not None and regression.before == regression.base
    if trial.failed_call and is_kept_data and not all(run.status == new.status for run in bases):
        return False  # One of them has gone on to change what the command is meant to.
    return is_kept_data or (has_done_its_work and not is_cut_short)
