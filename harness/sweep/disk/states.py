"""The states that a kill or a power cut can leave, derived from one recording.

    states = CrashStates(recording, "power", disk="ext4", limit=2000, seed=7)
    for state in states:
        stage.materialize(state.tree)

Not every subset of the unsynced steps is tried. As in ALICE, there is every prefix, every prefix less one step, and
every tear of one write; then all that is unsynced at once, and a few subsets drawn by seed.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from random import Random
from typing import Literal, NamedTuple

from harness.disks import FILE_SYSTEMS, Disk
from harness.state.tree import Tree
from harness.sweep.disk.persistence import MODELS, Journaled, Posix
from harness.sweep.disk.recording import Attributes, Mark, Recording, Rename, Resize, Sync, Write, describe, nodes_of
from harness.sweep.disk.replay import OLD_NAME_STAYS, Damage, Replay, Tear
from harness.sweep.disk.sampling import fair_sample

Crash = Literal["kill", "power"]
_SHORT_WINDOW = 6  # A step that is unsynced for longer is torn only at the first and last crash point.


class CrashState(NamedTuple):
    tree: Tree
    position: int
    """How many of the recording's steps had been made."""
    marks: tuple[object, ...]
    """The labels of the marks among those steps."""
    lost: Damage
    """The steps that did not reach the disk, or reached it only in part."""
    file_systems: tuple[str, ...]
    """The real file systems that can reach this state. It is empty if only POSIX allows it."""
    explanation: str
    digest: int
    """It is equal for states with equal names and contents, but only within one process."""
    variant: str
    """Its row in the report's map of states."""


class _Candidate(NamedTuple):
    position: int
    losing: Literal["0 nothing", "1 one step", "2 all", "3 all data", "4 some"]
    """What is lost. The numbers sort the simplest way to reach a state first, so that it is the one reported."""
    step: int = -1
    tear: tuple[Tear, ...] = ()


class _Group(NamedTuple):
    size: int
    pick: Callable[[int], _Candidate]


class CrashStates:
    """Yields each distinct state once for each number of marks passed. `limit` bounds the candidates that are tried."""

    def __init__(
        self, recording: Recording, crash: Crash, *, disk: Disk = "ext4", limit: int = 2000, seed: int = 0
    ) -> None:
        self._recording, self._crash, self._seed = recording, crash, seed
        self._marks = [(index, step.label) for index, step in enumerate(recording.steps) if isinstance(step, Mark)]
        self._labels = tuple(label for _, label in self._marks)
        self._stops = {
            index + 1: getattr(step, "path", "")
            for index, step in enumerate(recording.steps)
            if isinstance(step, Mark)
            or not recording.exempt.issuperset(nodes_of(step))
            or (isinstance(step, Attributes) and step.node not in recording.exempt)
            or (crash == "power" and isinstance(step, Sync) and step.node not in recording.exempt)
        }
        """The positions at which something has just changed, each with the path that changed."""
        self._real: dict[str, Journaled] = {name: MODELS[name](recording) for name in FILE_SYSTEMS if crash == "power"}
        # The real ones go first, so that a state which one of them can reach is never put down to POSIX alone.
        models: list[Posix | None] = [self._real.get(disk)]
        if crash == "power" and disk == "posix":
            models = [*self._real.values(), Posix(recording)]
        self._first, self._disk = models[0], disk
        groups = [(model, group) for model in models for group in self._groups(model)]
        end = len(recording.steps)
        ends = [_Candidate(0, "0 nothing"), _Candidate(end, "0 nothing")]
        self._chosen = {model: [*ends, _Candidate(end, "2 all")] if model else [*ends] for model in models}
        picks = list(fair_sample([group.size for _, group in groups], limit, Random(seed)))
        for number, index in picks:
            model, group = groups[number]
            self._chosen[model].append(group.pick(index))
        self.candidates = sum(group.size for _, group in groups)
        """How many ways to crash there are, before equal states are merged."""
        self.tried = len(picks)
        """How many of the candidates are tried. It is fewer than all if they were sampled."""
        self.expected = 0
        """An estimate of how many distinct states the latest iteration will yield."""

    def __iter__(self) -> Iterator[CrashState]:
        seen: set[tuple[int, int]] = set()
        ordered = {model: sorted(set(chosen)) for model, chosen in self._chosen.items()}
        total, visited = sum(map(len, ordered.values())), 0
        for model, chosen in ordered.items():
            replay = Replay(self._recording)
            for candidate in chosen:
                visited += 1
                replay.advance(candidate.position)
                lost = self._damage(model, candidate) if model else {}
                tree = replay.tree(lost)
                key = tree.digest, self._marks_passed(candidate.position)
                if key not in seen:
                    seen.add(key)
                    self.expected = total * len(seen) // visited
                    yield self._state(model, tree, candidate.position, lost, key[0])

    def reach(self, state: CrashState, is_bad: Callable[[CrashState], bool]) -> tuple[str, ...]:
        """Returns the file systems on which a bad state's fault can happen.

        One loss can look different on each: a file that is zeros on ext4 is empty on XFS. So a file system that cannot
        reach this very state is tested on its nearest one.
        """
        replay = Replay(self._recording)
        replay.advance(state.position)

        def happens(model: Journaled) -> bool:
            lost = model.nearest(state.lost, state.position)
            tree = replay.tree(lost)
            return is_bad(self._state(model, tree, state.position, lost, tree.digest))

        return tuple(name for name in FILE_SYSTEMS if name in state.file_systems or happens(self._real[name]))

    def _marks_passed(self, position: int) -> int:
        return bisect_right(self._marks, position - 1, key=lambda mark: mark[0])

    def _state(self, model: Posix | None, tree: Tree, position: int, lost: Damage, digest: int) -> CrashState:
        marks = self._labels[: self._marks_passed(position)]
        reach = tuple(
            name
            for name in FILE_SYSTEMS
            if not lost or self._real[name] is model or self._real[name].allows(lost, position)
        )
        variant = "" if not lost else self._disk if self._disk in reach else next(iter(reach), "posix")
        return CrashState(tree, position, marks, lost, reach, self._explain(position, lost), digest, variant)

    def _groups(self, model: Posix | None) -> list[_Group]:
        """Groups the candidates by kind of loss and by file, so that a sample gives each group a fair share."""
        listed: dict[tuple[str, str], list[_Candidate]] = defaultdict(list)
        for position, path in self._stops.items():
            if model is self._first:
                listed["prefix", path].append(_Candidate(position, "0 nothing"))
            if model:
                listed["all", path] += [_Candidate(position, "2 all"), _Candidate(position, "3 all data")]
                listed["some", path].append(_Candidate(position, "4 some"))
        positions = list(self._stops)
        windows: dict[str, list[tuple[int, range]]] = defaultdict(list)
        for index in model.losable if model else ():
            assert model
            path = getattr(self._recording.steps[index], "path", "")
            window = range(bisect_right(positions, index), bisect_right(positions, model.last_at_risk[index]))
            last = positions[window[-1]]
            # A lost step does most harm at the last moment, when the most later steps have overtaken it.
            listed["latest", path].append(_Candidate(last, "1 one step", index))
            windows[path].append((index, window[:-1]))
            for position in [positions[at] for at in window] if len(window) <= _SHORT_WINDOW else (index + 1, last):
                listed["torn", path] += [_Candidate(position, "1 one step", index, (t,)) for t in model.tears(index)]
        groups = [_Group(len(each), each.__getitem__) for each in listed.values()]
        for each in windows.values():
            starts = [0, *accumulate(len(window) for _, window in each)]
            groups.append(_Group(starts[-1], partial(_pick_pair, each, starts, positions)))
        return [group for group in groups if group.size]

    def _damage(self, model: Posix, candidate: _Candidate) -> Damage:
        position, losing, step, tear = candidate
        if losing == "0 nothing":
            return {}
        if losing == "1 one step":
            return model.consequences({step: tear[0] if tear else None}, position)
        at_risk = model.at_risk(position)
        if losing == "3 all data":
            at_risk = [index for index in at_risk if isinstance(self._recording.steps[index], Write)]
        elif losing == "4 some":
            random = Random(f"{self._seed} {position}")
            at_risk = [index for index in at_risk if random.random() < 0.5]
        return model.consequences(dict.fromkeys(at_risk), position)

    def _explain(self, position: int, lost: Damage) -> str:
        steps = self._recording.steps
        telling = (Write, Resize, Rename, Sync, Mark)
        last = next((index for index in reversed(range(position)) if isinstance(steps[index], telling)), None)
        when = "before any change" if last is None else f"after step {last + 1} ({describe(steps[last])})"
        if self._crash == "kill":
            return f"killed {when}"
        if not lost:
            return f"power lost {when}"
        first = min(lost)
        others = f", and {len(lost) - 1} later did not land either" if len(lost) > 1 else ""
        return f"power lost {when}; step {first + 1} ({describe(steps[first])}) {fate(lost[first])}{others}"


def _pick_pair(windows: list[tuple[int, range]], starts: list[int], positions: list[int], number: int) -> _Candidate:
    which = bisect_right(starts, number) - 1
    step, window = windows[which]
    return _Candidate(positions[window[number - starts[which]]], "1 one step", step)


def fate(tear: Tear | None) -> str:
    if tear is None:
        return "did not reach the disk"
    if tear == OLD_NAME_STAYS:
        return "reached the disk, but the old name stayed too"
    shown = "" if tear.fill == "nothing" else f", which show {tear.fill}"
    shown += f" as far as {tear.cut:,}" if shown and tear.cut else ""
    return f"reached the disk without {'some of ' if tear.landed else ''}bytes {tear.start:,} to {tear.end:,}{shown}"
