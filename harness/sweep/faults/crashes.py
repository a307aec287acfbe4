"""What kills and power cuts share: the states that one recording allows, and the sample that is drawn from them."""

from collections.abc import Hashable, Iterator
from contextlib import closing
from functools import cached_property, partial
from itertools import pairwise
from random import Random
from typing import ClassVar, NamedTuple

from harness.state.problems import Problem
from harness.state.tree import Tree
from harness.state.wording import counted
from harness.sweep.disk.commits import Commits
from harness.sweep.disk.recording import Recording, Write, stores_in_doubt
from harness.sweep.disk.sampling import fair_sample
from harness.sweep.disk.states import Crash, CrashState, CrashStates
from harness.sweep.explain.cures import cure_for_crash
from harness.sweep.explain.diagnosis import Diagnosis
from harness.sweep.explain.findings import Example
from harness.sweep.explain.locating import lines_of_steps
from harness.sweep.faults.base import FaultedState, SweepFault, SweepSetting
from harness.sweep.faults.repeated import POINTS_MAX, FurtherCrashes
from harness.sweep.promises import Promise
from harness.sweep.state_digest import StateDigest
from harness.sweep.tally import SweepTally
from harness.sweep_options import LIMITS

NEXT_RUNS_MAX = 200
"""The most next runs for each fault, unless `--limit` is given. With no bound, a sweep would be quadratic."""
# To choose a good sample, more states are surveyed than judged: many more if each judgement runs a program.
_SURVEYED_PER_STATE = {False: 5, True: 50}
_SURVEYED_BYTES_MAX = 1 << 30
_SURVEY_SHARE = 1 / 3  # This much of a fault's time may go to the survey, under `--minutes`.

_Tier = dict[Hashable, list[int]]
"""The numbers of some states, grouped by what has changed in each."""


class CrashTrial(NamedTuple):
    state: CrashState
    runs_next: bool = True


class CrashFault(SweepFault[CrashTrial, None]):
    crash: ClassVar[Crash]
    follows_the_recording = True

    def __init__(self, setting: SweepSetting, name: str) -> None:
        super().__init__(setting, name)
        options, recording, references = self.options, setting.recording, self.examiner.files.references
        self._limit = options.limit_for(self.crash)
        watched = references.databases if self.examiner.has_rules and not options.runs_in_states else ()
        self._commits = {path: Commits(recording, path, self.examiner.databases) for path in watched}
        self._stores = stores_in_doubt(recording)
        self.among_stores = {index for earlier, index in pairwise(self._stores) if index == earlier + 1}
        surveyed = min(
            self._limit * _SURVEYED_PER_STATE[options.runs_in_states],
            LIMITS[self.crash],
            _SURVEYED_BYTES_MAX // (references.database_bytes() + 1),
        )
        self.states = CrashStates(
            recording, self.crash, disk=options.disk, limit=max(surveyed, self._limit), seed=options.seed
        )

    @cached_property
    def _further(self) -> FurtherCrashes | None:
        return FurtherCrashes(self.setting, self.crash) if self.options.crashes > 1 else None

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis(self.setting.recording, self.examiner, self.crash, self.options)

    def place(self, trial: CrashTrial) -> tuple[int, str]:
        return trial.state.position, trial.state.variant

    def kind_of(self, trial: CrashTrial) -> Hashable:
        position, variant = self.place(trial)
        return getattr(self.setting.recording.steps[position - 1], "path", "") if position else "", variant

    def inject(self, trial: CrashTrial) -> tuple[FaultedState, None]:
        state = trial.state
        promises = [mark for mark in state.marks if isinstance(mark, Promise)]
        return FaultedState(state.tree, promises, state.explanation, state, state.digest, trial.runs_next), None

    def problems(self, state: FaultedState, story: None) -> list[Problem]:
        assert state.crash
        torn = [
            Problem("torn", path, f"half of a transaction in {path}")
            for path, commits in self._commits.items()
            if path in state.tree and self.examiner.files.has_rows(path) and commits.is_torn(state.crash)
        ]
        found = super().problems(state, story)
        if self._further and state.runs_next and not torn and all(each.rule == "repeated" for each in found):
            found = [*found, *self._further.problems(state.tree, state.promises)]
        # A torn transaction is always a finding, even if the next run copes with it.
        return found + [each for each in torn if not any(p.path == each.path and not p.doubt for p in found)]

    def explain(self, trial: CrashTrial, story: None, problems: list[Problem]) -> list[Example]:
        if not problems:
            self._diagnosis.passed(trial.state)
        locate = partial(lines_of_steps, self.setting.workspace, self.setting.recording, self.examiner.steady_name)
        examples = [self._diagnosis.example(trial.state, problem, locate) for problem in problems]
        for example in examples:
            if example.problem.crashes > 1:
                example.cause, example.cure = "recovery-not-crash-safe", partial(str, example.problem.cure)
                example.message += f", if it comes {example.problem.crashes} times in a row"
                continue
            shows_in = partial(self._shows_in, example.problem)
            example.cure = partial(cure_for_crash, example.cause, example.path, self.setting.recording, shows_in)
        return examples

    def shows(self, problem: Problem, state: CrashState) -> bool:
        return _has(self.problems(*self.inject(CrashTrial(state))), problem)

    def _shows_in(self, problem: Problem, recording: Recording) -> bool:
        fault = type(self)(self.setting._replace(recording=recording), self.name)
        with closing(fault.judged(fault.trials(SweepTally()))) as attempts:
            return any(attempt and _has(attempt[2], problem) for _, attempt in attempts)

    def stores_that_matter(self) -> list[tuple[int, Write]]:
        return [(index, step) for index, step in self._stores.items() if self.examiner.matters(step.path)]

    def conclude(self, tally: SweepTally, missed: list[CrashTrial]) -> None:
        if self._further:
            tally.covered[f"{self.options.crashes} crashes in a row, at up to {POINTS_MAX} points of each recovery"] = (
                None
            )
        if self.stores_that_matter():
            tally.left_out["the order of stores through a mapping, between two calls"] = None

    def candidates(self) -> Iterator[CrashState]:
        return iter(self.states)

    def trials(self, tally: SweepTally) -> Iterator[CrashTrial]:
        """Yields the states to judge. In a sample, those that still differ after SQLite's recovery come first."""
        states, options = self.states, self.options
        budget = options.limit or NEXT_RUNS_MAX
        if states.tried < states.candidates:
            tally.sample = f"sampled {states.tried:,} of {states.candidates:,} ways to crash, by seed {options.seed}"
        if states.tried <= min(self._limit, budget if self.examiner.runs_next else self._limit) and not options.rerun:
            yield from self._every_trial(tally, runs_next=True)
            return
        if not (survey := self._tiers()):
            if self.examiner.runs_next:
                tally.left_out["the next run on states that look whole (--minutes)"] = None
            yield from self._every_trial(tally, runs_next=False)
            return
        tiers, ends = survey
        distinct, with_journals, alike = (sum(map(len, tier.values())) for tier in tiers)
        chosen = self._sample(tiers[: 2 if options.rerun else 3], ends, self._limit)
        if len(chosen) < (total := distinct + with_journals + alike):
            words = f"chose {len(chosen):,} of {total:,} states (SQLite's recovery leaves {distinct:,} distinct ones)"
            tally.sample = f"{tally.sample}; {words}" if tally.sample else f"{words}, by seed {options.seed}"
        run_again = chosen
        if self.examiner.runs_next and len(chosen) > budget:
            run_again = self._sample(tiers[:2], ends, budget)
            if (beyond := distinct + with_journals - budget) > 0:
                tally.left_out[f"the next run on {counted(beyond, 'state')} past the first {budget} (--limit)"] = None
        tally.planned = len(chosen)
        for index, state in enumerate(self.candidates()):
            if index in chosen:
                yield CrashTrial(state, index in run_again)

    def _every_trial(self, tally: SweepTally, *, runs_next: bool) -> Iterator[CrashTrial]:
        for state in self.candidates():
            tally.planned = self.states.expected
            yield CrashTrial(state, runs_next)

    def _sample(self, tiers: list[_Tier], ends: set[int], size: int) -> set[int]:
        chosen = set(ends)
        for tier in tiers:
            groups = [[index for index in group if index not in chosen] for group in tier.values()]
            groups = [group for group in groups if group]
            picks = fair_sample([len(group) for group in groups], max(size - len(chosen), 0), Random(self.options.seed))
            chosen.update(groups[group][index] for group, index in picks)
        return chosen

    def _tiers(self) -> tuple[list[_Tier], set[int]] | None:
        """Sorts the states into three tiers: new after recovery, new only in having a journal, and the rest.

        It also returns two states that every sample must have: the last with nothing lost, and the one that loses most
        after the last mark. It returns None if there is no time for this, and a replay would judge every state anyway.
        """
        tiers: list[_Tier] = [{}, {}, {}]
        seen: set[Hashable] = set()
        last, worst = 0, (0, 0, 0)
        outline = StateDigest(self._parts_of)
        for index, state in enumerate(self.candidates()):
            if self.states.tried <= self._limit and self.setting.budget.has_spent(_SURVEY_SHARE):
                return None
            changed = outline.move_to(state.tree)
            recovered, journals = (outline.digest, len(state.marks)), frozenset(outline.journals)
            tier = (recovered in seen) + ((recovered, journals) in seen)
            seen.update((recovered, (recovered, journals)))
            tiers[tier].setdefault((changed, bool(state.marks)), []).append(index)
            last, worst = last if state.lost else index, max(worst, (len(state.marks), len(state.lost), index))
        return tiers, {last, worst[-1]} if self._limit > 1 else {worst[-1]}

    def _parts_of(self, tree: Tree, path: str) -> dict[str, int]:
        examiner, node = self.examiner, tree[path]
        references = examiner.files.references
        if path in references.databases and examiner.files.has_rows(path):
            return examiner.databases.outline(tree, path)
        if references.is_sidecar(path) or node.number in self.setting.recording.exempt:
            return {}
        matters = references.is_lasting(path) or examiner.runs_programs or not examiner.has_rules
        return {path: node.digest} if matters else {}


def _has(found: list[Problem], problem: Problem) -> bool:
    return any(not each.doubt and each.is_like(problem) for each in found)
