"""Plays one script from its first step to the audit."""

from collections.abc import Iterator

from harness.backends import backend
from harness.backends.events import Op
from harness.cache import needing_space
from harness.engine.actors.base import Actor
from harness.engine.advice import follow_advice, pending_advice
from harness.engine.faults.base import Fault
from harness.engine.lockstep import TICK_SECONDS
from harness.engine.monitor import SkipSyncs
from harness.engine.setting import Setting
from harness.engine.stage import Stage
from harness.engine.steps import finish_background, perform_all, record_expectations
from harness.errors import CannotJudge
from harness.history import Finished, History, Note, Trouble
from harness.scenario import steps
from harness.scenario.model import Script

HISTORY_FILE = "history.jsonl"


def play(setting: Setting) -> None:
    """Needs a process of its own. Leaves the history in the private folder."""
    private = setting.private
    with needing_space(private):
        history = History.create(private / HISTORY_FILE)
        _trace(setting, history)
        history.save()


def _trace(setting: Setting, history: History) -> None:
    script = setting.script
    tick = TICK_SECONDS if script.schedule else 0.02
    watchers = [] if script.sweeps_or_stresses else [SkipSyncs()]
    with backend().supervisor(watchers, ops=_ops_needed(script), tick=tick) as tracer:
        stage = Stage(setting, tracer, history, perform_all)
        try:
            _play(script, stage)
        except CannotJudge as error:
            history.add(Trouble(text=str(error)))
        # What was refused matters only as a possible cause of a failure.
        if (refused := list(stage.confinement.refused)) and any(each.status for each in history.of(Finished)):
            history.add(Note(text=f"confinement refused: {'; '.join(refused[:3])}"))


def _play(script: Script, stage: Stage) -> None:
    stage.witness.expected_facts = set(_facts_expected(script, stage))
    if script.prepare:
        begin(stage)
        stage.perform(script.prepare)
        stage.baseline = stage.new_baseline()
    begin(stage)
    stage.perform(script.steps)
    for name in list(stage.deferred):
        finish_background(stage, stage.commands.by_name[name])
    stage.triggers.disarm_all()
    for expectations in script.expect:
        record_expectations(stage, expectations, None)
    if pending_advice(stage):
        stage.audit()  # Following advice could put back what was lost.
        follow_advice(stage)
    end(stage)
    stage.audit()


def begin(stage: Stage) -> None:
    with stage.writers_settled(), stage.frozen():
        stage.baseline.capture()
        stage.witness.begin_case()


def end(stage: Stage) -> None:
    """Everyone leaves in good order, since closing a database that was swapped is where some harm is done."""
    stage.faults.lift_all()
    for player in sorted(stage.cast.players.values(), key=lambda player: player.is_writer):
        stage.cast.stop(player)
    stage.stop_servers()


def _ops_needed(script: Script) -> Iterator[Op]:
    for step in script.walk():
        if fault := step if isinstance(step, Fault) else step.brings() if isinstance(step, Actor) else None:
            yield from fault.needs()
        elif isinstance(step, steps.At):
            yield from step.at.watched()


def _facts_expected(script: Script, stage: Stage) -> Iterator[str]:
    inline = [step.expect for step in script.walk() if isinstance(step, steps.Run | steps.Expect)]
    for expectations in [*inline, *script.expect]:
        yield from (statement["fact"] for statement in expectations.holds)
    for claim in stage.target.file.claims.values():
        yield from claim.advice.promises if claim.advice else ()
