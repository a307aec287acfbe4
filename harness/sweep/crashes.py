"""The kill and power sweeps: every state that one recording allows, each judged once."""

from harness.sweep.diagnosis import Diagnosis
from harness.sweep.disk.recording import Recording, nodes_of
from harness.sweep.disk.states import Crash, CrashStates
from harness.sweep.judge import Judge
from harness.sweep.judgement import Problem
from harness.sweep.options import Options
from harness.sweep.tally import SweepTally

Judged = dict[tuple[int, bool], list[Problem]]
"""By a state's digest and whether the command had exited. Every kill state is a power state too."""


def sweep_crashes(
    crash: Crash, options: Options, recording: Recording, judge: Judge, judged: Judged, tally: SweepTally
) -> None:
    if not any(map(nodes_of, recording.steps)):
        tally.reasons.append("the command changed nothing in the home, so there is no point at which to crash it")
        return
    states = CrashStates(recording, crash, disk=options.disk, limit=options.limit_for(crash), seed=options.seed)
    if states.tried < states.candidates:
        tally.notes.append(f"sampled {states.tried:,} of {states.candidates:,} ways to crash, by seed {options.seed}")
    diagnosis = Diagnosis(recording, judge, crash, recovers=bool(options.recover))
    for state in states:
        if state.marks and crash == "kill":
            continue
        key = state.digest, bool(state.marks)
        if key not in judged:
            judged[key] = judge.problems(state.tree, complete=bool(state.marks))
        for problem in judged[key]:
            example = diagnosis.example(state, problem)
            tally.findings.add(len(tally.states), judge.judgement.steady_name(example.path), example)
        if not judged[key]:
            diagnosis.passed(state)
        tally.states.append((state.position, state.variant))
