"""The kill and power sweeps: the states that one recording allows, each judged once."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import closing
from functools import partial
from itertools import pairwise
from random import Random

from harness.state.tree import Tree
from harness.sweep.cures import cure_for_crash
from harness.sweep.diagnosis import Diagnosis
from harness.sweep.disk.recording import STORE, Recording, Write
from harness.sweep.disk.sampling import fair_sample
from harness.sweep.disk.states import Crash, CrashState, CrashStates
from harness.sweep.findings import Example
from harness.sweep.judge import Judge
from harness.sweep.options import Options
from harness.sweep.outline import Outline
from harness.sweep.pool import WorkerPool
from harness.sweep.problems import Problem
from harness.sweep.promises import EXIT, Promise
from harness.sweep.rules.commits import Commits
from harness.sweep.tally import SweepTally
from harness.sweep_options import LIMITS
from harness.verdicts import Violation

# Past the limit, more states are opened than judged: many more where each judgement runs a program.
_SURVEYED_PER_STATE = {False: 5, True: 50}
_SURVEYED_BYTES_MAX = 1 << 30
_STORE_BYTES = 8  # What one instruction writes.

Judged = dict[Hashable, list[Problem]]
"""By a state's digest and what it must hold. Every kill state is a power state too."""


class CrashSweep:
    def __init__(
        self, crash: Crash, options: Options, recording: Recording, judge: Judge, judged: Judged, pool: WorkerPool
    ) -> None:
        self._crash, self._options, self._recording = crash, options, recording
        self._judge, self._judged, self._pool = judge, judged, pool
        self._limit = options.limit_for(crash)
        files = judge.files
        watched = () if options.runs_in_states or not judge.has_rules else files.databases
        self._commits = {path: Commits(recording, path, judge.databases) for path in watched}
        stores = [index for index, step in enumerate(recording.steps) if getattr(step, "call", "") == STORE]
        self._among_stores = {index for earlier, index in pairwise(stores) if index == earlier + 1}
        """The order of stores between two calls is not known, so a kill may never leave these positions."""
        size = files.database_bytes()
        surveyed = min(
            self._limit * _SURVEYED_PER_STATE[options.runs_in_states], LIMITS[crash], _SURVEYED_BYTES_MAX // (size + 1)
        )
        self._states = CrashStates(
            recording, crash, disk=options.disk, limit=max(surveyed, self._limit), seed=options.seed
        )

    def run(
        self, tally: SweepTally, takes: Callable[[int], bool], also: Callable[[CrashState], list[Violation]]
    ) -> None:
        """`takes` picks this shard's positions. `also` is a caller's own look at each state."""
        diagnosis = Diagnosis(self._recording, self._judge, self._crash, self._options)
        states = (state for state in self._chosen(tally) if tally.keeps(takes(state.position)))
        with closing(self._pool.each(states, self._problems)) as judged:
            for state, found in judged:
                self._judged.setdefault(_key(state), [each for each in found if each.rule != "torn"])
                if not (problems := tally.certain(found)):
                    diagnosis.passed(state)
                examples = [self._completed(diagnosis.example(state, problem), state) for problem in problems]
                tally.add(state.position, state.variant, [*examples, *also(state)])
        for index, step in enumerate(self._recording.steps):
            if isinstance(step, Write) and step.call == STORE and self._judge.files.is_lasting(step.path):
                tally.left_out["the order of stores through a mapping, between two calls"] = None
                if self._crash == "kill" and (len(step.data) > _STORE_BYTES or index in self._among_stores):
                    words = "is changed through a mapping, and a kill between two stores cannot be seen"
                    tally.doubts[f"{step.path} {words}; --faults power judges its pages"] = None

    def _completed(self, example: Example, state: CrashState) -> Example:
        def shows(found: list[Problem]) -> bool:
            return any(each.certain and each.is_like(example.problem) for each in found)

        def shows_in(recording: Recording) -> bool:
            sweep = CrashSweep(self._crash, self._options, recording, self._judge, self._judged, self._pool)
            with closing(self._pool.each(sweep._chosen(SweepTally()), sweep._problems)) as judged:
                return any(shows(found) for _, found in judged)

        example.cure = partial(cure_for_crash, example.cause, example.path, self._recording, shows_in)
        if self._crash == "power":
            example.reach = partial(self._states.reach, state, lambda other: shows(self._problems(other)))
        return example

    def _problems(self, state: CrashState) -> list[Problem]:
        if (key := _key(state)) not in self._judged:
            self._judged[key] = self._judge.problems(state.tree, _promises(state), key=state.digest)
        found = self._judged[key]
        for path, commits in self._commits.items():
            if all(each.path != path for each in found) and self._is_torn(commits, state, path):
                found = [*found, Problem("torn", path, f"{path} holds half of a transaction")]
        return found

    def _is_torn(self, commits: Commits, state: CrashState, path: str) -> bool:
        files = self._judge.files
        return path in state.tree and files.is_live(path) and bool(files.records(path)) and commits.is_torn(state)

    def _candidates(self) -> Iterator[CrashState]:
        for state in self._states:
            unsure = state.position in self._among_stores and self._options.runs_in_states
            if self._crash != "kill" or not (unsure or EXIT in state.marks):
                yield state

    def _chosen(self, tally: SweepTally) -> Iterator[CrashState]:
        """Where not all can be judged, or each costs a whole run, those that differ once SQLite has recovered them."""
        states, seed = self._states, self._options.seed
        if states.tried < states.candidates:
            tally.sample = f"sampled {states.tried:,} of {states.candidates:,} ways to crash, by seed {seed}"
        if states.tried <= self._limit and not self._options.rerun:
            yield from self._candidates()
            return
        tiers, chosen = self._tiers()
        for groups in tiers[: 2 if self._options.rerun else 3]:
            members = [[index for index in group if index not in chosen] for group in groups.values()]
            members = [group for group in members if group]
            picks = fair_sample([len(group) for group in members], max(self._limit - len(chosen), 0), Random(seed))
            chosen.update(members[group][index] for group, index in picks)
        distinct, *alike = (sum(map(len, groups.values())) for groups in tiers)
        if len(chosen) < distinct + sum(alike):
            total = distinct + sum(alike)
            words = f"chose {len(chosen):,} of {total:,} states, of which {distinct:,} differ after recovery"
            tally.sample = f"{tally.sample}; {words}" if tally.sample else f"{words}, by seed {seed}"
        yield from (state for index, state in enumerate(self._candidates()) if index in chosen)

    def _tiers(self) -> tuple[list[dict[Hashable, list[int]]], set[int]]:
        """States that are new after recovery, new only in having a journal, and the rest; each by what has changed.

        Also the two that no sample lacks: the last with nothing lost, and the one that loses most after the last mark.
        """
        tiers: list[dict[Hashable, list[int]]] = [{}, {}, {}]
        seen: set[Hashable] = set()
        last, worst = 0, (0, 0, 0)
        outline = Outline(self._parts_of)
        for index, state in enumerate(self._candidates()):
            changed = outline.move_to(state.tree)
            recovered, journals = (outline.digest, len(state.marks)), frozenset(outline.journals)
            tier = (recovered in seen) + ((recovered, journals) in seen)
            seen.update((recovered, (recovered, journals)))
            tiers[tier].setdefault((changed, bool(state.marks)), []).append(index)
            last, worst = last if state.lost else index, max(worst, (len(state.marks), len(state.lost), index))
        return tiers, {last, worst[-1]} if self._limit > 1 else {worst[-1]}

    def _parts_of(self, tree: Tree, path: str) -> dict[str, int]:
        files, node = self._judge.files, tree[path]
        if path in files.databases and files.records(path):
            return self._judge.databases.outline(tree, path)
        if files.is_sidecar(path) or node.number in self._recording.exempt:
            return {}
        matters = files.is_lasting(path) or self._options.runs_in_states or not self._judge.has_rules
        return {path: hash((node.kind, node.content))} if matters else {}


def _promises(state: CrashState) -> list[Promise]:
    return [mark for mark in state.marks if isinstance(mark, Promise)]


def _key(state: CrashState) -> Hashable:
    promises = _promises(state)
    return state.digest, tuple(promises[-1:]), len(promises)
