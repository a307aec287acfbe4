"""Compares a kernel's table with the models."""

import os
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

from harness.backends.events import Watcher, ops
from harness.backends.linux.isolation import isolated
from harness.backends.linux.tracer import Tracer
from harness.sweep.disk.persistence import MODELS
from harness.sweep.disk.recorder import Recorder
from harness.sweep.disk.recording import Mark, Rename, Resize, Write, nodes_of
from harness.sweep.disk.replay import Replay
from harness.sweep.disk.states import CrashStates
from tests.kernel.observing import fill_home
from tests.kernel.programs import PRELUDE
from tests.kernel.table import load, shape

LOSSES_MAX = 4


class StatementEnds(Watcher):
    ops = ops("stat")

    def __init__(self, recorder):
        self.recorder = recorder

    def before(self, call):
        if call.path.endswith("/end-of-statement"):
            self.recorder.mark("")


def recordings_of(programs):
    """With a mark before the first statement and after each."""

    def record(home, program):
        fill_home(home, program)
        mark = "\nos.access('end-of-statement', 0)\n"
        code = PRELUDE + mark + program.replace("; ", mark) + mark
        with Tracer() as tracer:
            recorder = Recorder(tracer, home)
            tracer.watch(recorder, StatementEnds(recorder))
            process = tracer.launch("program", lambda: (exec(code, {}), os._exit(0)), cwd=home, stdio=(0, 2, 2))
            tracer.run_until(lambda: False, 60)
            assert process.status == 0
            return recorder.finish()

    with tempfile.TemporaryDirectory() as folder:
        return isolated(lambda: {name: record(Path(folder, name), each) for name, each in programs.items()})


class Prediction:
    """What one model makes of one recording."""

    def __init__(self, recording, file_system):
        self.recording, self.model = recording, MODELS[file_system](recording)
        self.marks = [index for index, step in enumerate(recording.steps) if isinstance(step, Mark)]
        self.swept = list(CrashStates(recording, "power", disk=file_system, limit=10**6))
        self._swept_at = defaultdict(set)
        for state in self.swept:
            passed = len(state.marks) - 1
            exactly = passed >= 0 and state.position == self.marks[passed] + 1
            self._swept_at[shape(state.tree)] |= {passed + 0.5, *[passed] * exactly}
        self._damages, self._ways = cache(self._damages), cache(self._ways)

    def is_swept(self, state, moment):
        return moment in self._swept_at[state]

    def allows(self, state, moment):
        """A sweep tries the likely states. The model allows more: those that take several losses at once."""
        return self.is_swept(state, moment) or any(self.ways(state, moment, losses) for losses in range(LOSSES_MAX + 1))

    def ways(self, state, moment, losses):
        positions = range(self.marks[int(moment)], self.marks[int(moment + 0.5)] + 1)
        return [(position, damage) for position in positions for damage in self._ways(position, losses)[state]]

    def _damages(self, position, losses):
        if not losses:
            return {frozenset()}
        fates = [(index, fate) for index in self.model.at_risk(position) for fate in (None, *self.model.tears(index))]
        fewer = self._damages(position, losses - 1)
        more = (self.model.consequences(dict([*damage, fate]), position) for damage in fewer for fate in fates)
        return fewer | {frozenset(damage.items()) for damage in more}

    def _ways(self, position, losses):
        replay, found = Replay(self.recording), defaultdict(list)
        replay.advance(position)
        for damage in map(dict, self._damages(position, losses)):
            found[shape(replay.tree(damage))].append(damage)
        return found

    def kinds(self, position, damage):
        """The rules of the model that a state rests on."""
        steps, found = self.recording.steps, set()
        for index, tear in damage.items():
            step = steps[index]
            later = [steps[each] for each in range(index + 1, position) if damage.get(each, True)]
            renames = any(isinstance(each, Rename) for each in later)
            written = {each.node for each in later if isinstance(each, Write)}
            if isinstance(step, Rename):
                kinds = {
                    "a moved file keeps its old name too" if tear else "a change of names is lost": True,
                    "a change of names is overtaken by another": renames and not tear,
                    "a change of names is overtaken by data": written and not tear,
                }
            elif isinstance(step, Resize):
                kinds = {
                    "a truncation clears the end of a block, and no more" if tear else "a truncation is lost": True
                }
            else:
                kinds = {
                    self._write_kind(index, tear): True,
                    "data is overtaken by a change of names": renames,
                    "data is overtaken by later data of its file": step.node in written,
                    "data is overtaken by another file's": written - {step.node},
                }
            found |= {kind for kind, applies in kinds.items() if applies}
        return found

    def _write_kind(self, index, tear):
        step, replay = self.recording.steps[index], Replay(self.recording)
        replay.advance(index)
        size, end = replay.content(step.node).size, step.offset + len(step.data)
        if end <= size or (tear and tear.start < size):
            return "an overwrite lands in part" if tear else "an overwrite is lost"
        if not tear:
            return "an append is lost"
        if tear.fill == "zeros":
            return "an append ends in zeros"
        return "an append has a gap of zeros" if tear.end < end or tear.landed else "an append is cut short"


class Comparison:
    """Of one kernel's table with one model."""

    def __init__(self, table, recordings, file_system):
        self.outside, self.states, self.swept = [], 0, 0
        self.model_kinds, self.shown_kinds = set(), set()
        for name, recording in recordings.items():
            prediction = Prediction(recording, file_system)
            for state in prediction.swept:
                self.model_kinds |= prediction.kinds(state.position, state.lost)
            for state, moments in table.states[name][file_system].items():
                self.states += 1
                self.swept += all(prediction.is_swept(state, moment) for moment in moments)
                self.outside += [(name, state, each) for each in moments if not prediction.allows(state, each)]
                # A kind has shown if the model has no way to a state without it, where all ways can be tried.
                for moment in moments if sum(map(bool, map(nodes_of, recording.steps))) <= LOSSES_MAX else ():
                    if ways := [prediction.kinds(*way) for way in prediction.ways(state, moment, LOSSES_MAX)]:
                        self.shown_kinds |= set.intersection(*ways)


def figures(comparisons):
    """The table in docs/disks.md."""
    yield "| Model | States that the kernel left | Outside the model | Tried by a sweep | Kinds of state shown |"
    yield "|---|---|---|---|---|"
    for name, each in comparisons.items():
        shown, kinds = len(each.shown_kinds & each.model_kinds), len(each.model_kinds)
        cells = f"`{name}`", each.states, len(each.outside), each.swept, f"{shown} of {kinds} ({shown / kinds:.0%})"
        yield f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    observed = load()
    recorded = recordings_of(observed.programs)
    compared = {name: Comparison(observed, recorded, name) for name in MODELS}
    print(*figures(compared), sep="\n")
    for name, each in compared.items():
        print(f"Not shown on {name}: {'; '.join(sorted(each.model_kinds - each.shown_kinds)) or 'none'}")
