"""Plays one script from its first step to the audit."""

from collections.abc import Iterator

from harness.backends import backend
from harness.cache import needing_space
from harness.engine.advice import follow_advice, pending_advice
from harness.engine.lockstep import SWITCH
from harness.engine.monitor import SkipSyncs
from harness.engine.needs import ops_needed
from harness.engine.setting import CaseSettings
from harness.engine.stage import Stage, assemble
from harness.engine.steps import finish_background, perform_all, record_expectations
from harness.errors import CannotJudge
from harness.history import Finished, History, Note, Trouble
from harness.scenario import steps
from harness.scenario.model import Script
from harness.schedule.scheduler import TICK_SECONDS
from harness.state.allowed import AllowedChanges
from harness.state.images import Images
from harness.state.inventory import Inventory
from harness.state.survey import Survey

HISTORY_FILE = "history.jsonl"


def play(script: Script, setting: CaseSettings) -> None:
    """Plays the script, and leaves the history in the private folder. It needs a process of its own."""
    tick, watchers = TICK_SECONDS if script.schedule else 0.02, [] if script.has_campaign else [SkipSyncs()]
    with needing_space(setting.private):
        history = History.create(setting.private / HISTORY_FILE)
        with backend().supervisor(watchers, ops=ops_needed(script), tick=tick) as tracer:
            stage = assemble(setting, tracer, history, _new_inventory(script, setting))
            if script.schedule and (script.schedule.switches or script.schedule.density):
                history.add(setting.requirement(SWITCH, "a switch of the schedule"))
            try:
                _play(script, stage)
            except CannotJudge as error:
                history.add(Trouble(text=str(error)))
            # What was refused matters only as a possible cause of a failure.
            if (refused := list(stage.fence.refused)) and any(each.status for each in history.of(Finished)):
                history.add(Note(text=f"confinement refused: {'; '.join(refused[:3])}"))
            if unseen := " and ".join(tracer.unseen):
                history.add(Note(text=f"the calls of {unseen} were out of sight, so no fault or trigger reached them"))
        history.save()


def _new_inventory(script: Script, setting: CaseSettings) -> Inventory:
    world, file = setting.world, setting.target.file
    verbs = [file.verbs[verb] for verb in map(steps.verb_of, script.walk()) if verb]
    has_writers = (
        script.has_campaign
        or any(verb.client for verb in verbs)
        or any(isinstance(step, steps.Start) and step.writes for step in script.walk())
    )
    volatile = [*file.volatile, *(file.writers_change if has_writers else ())]
    return Inventory(
        world=world,
        survey=Survey(Images(setting.private, world.pristine_databases), {*setting.databases.values()}),
        allowed=AllowedChanges(world, volatile, file.installed, file.adds, file.tightens),
        leftovers=file.leftovers,
        database_name=file.database,
        documents=file.documents,
        retention=file.retention,
    )


def _play(script: Script, stage: Stage) -> None:
    stage.observer.expected_facts = set(_facts_expected(script, stage))
    for part in filter(None, (script.prepare, script.steps)):
        with stage.actors.still():
            stage.inventory.capture()
            stage.observer.begin_case()
        perform_all(stage, part)
    for command in list(stage.commands.by_name.values()):
        if command.deferred:
            finish_background(stage, command)
    stage.triggers.disarm_all()
    for expectations in script.expect:
        record_expectations(stage, expectations, None)
    if pending_advice(stage):
        stage.audit()  # Following advice could put back what was lost.
        follow_advice(stage)
    stage.end()
    stage.audit()


def _facts_expected(script: Script, stage: Stage) -> Iterator[str]:
    for expectations in script.expectations:
        yield from (statement["fact"] for statement in expectations.holds)
    for claim in stage.setting.target.file.claims.values():
        yield from claim.advice.promises if claim.advice else ()
