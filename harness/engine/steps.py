"""Performs each kind of step."""

import time
from collections.abc import Callable
from functools import partial, singledispatch
from typing import Literal

from harness.backends.events import Process
from harness.checks.soundness import OWN_WRITER
from harness.engine import user
from harness.engine.actor_pool import RunningActor, client_of
from harness.engine.actors.base import Actor, Place, Writer
from harness.engine.actors.scanner import Scanner
from harness.engine.advice import follow_advice
from harness.engine.command import Command
from harness.engine.faults.base import Fault
from harness.engine.faults.damage import damage
from harness.engine.faults.sharing import WindowsSharing
from harness.engine.held_files import require_call_on_any_held_file, require_call_on_held_file
from harness.engine.stage import Stage
from harness.engine.sweeping import sweep
from harness.engine.user_edits import SIGNAL_SECONDS, have_taken_the_signal
from harness.errors import CannotJudge
from harness.facts.base import Values, contradiction
from harness.history import Damaged, Demanded, Evidence, Expected, Fired, Refused, Step
from harness.model import Model, parse_seconds
from harness.scenario import steps
from harness.scenario.paths import anchored, anchored_values
from harness.scenario.steps import TARGET, Expectations, Steps
from harness.world.model import DEFAULT_PROFILE

_COARSE_CLOCK_LAG = 0.02
"""`time()` in C reads a clock that is up to one timer tick behind."""


def perform_all(stage: Stage, script: Steps) -> None:
    for step in script:
        perform(step, stage)


@singledispatch
def perform(step: Model, stage: Stage) -> None:
    raise NotImplementedError(type(step).__name__)


def _tell(stage: Stage, text: str, profile: str = DEFAULT_PROFILE) -> None:
    stage.history.add(Step(text=text if profile == DEFAULT_PROFILE else f"{text} (profile {profile})"))


@perform.register
def _run(step: steps.Run, stage: Stage) -> None:
    _tell(stage, f"run `{step.run}`" + (" in the background" if step.background else ""), step.profile)
    stage.inventory.allowed.changes.add(step.changes)
    command = stage.commands.start(
        step.run, step.profile, step.values, name=step.called, timeout=step.timeout, manner=step
    )
    if command.verb.serves:
        if not stage.commands.wait_until_serving(command):
            raise CannotJudge(f"`{step.run}` ended before it was ready")
        stage.actors.start_client(command)
    elif step.background:
        command.deferred = step.expect
        return
    else:
        stage.commands.finish(command)
    record_expectations(stage, step.expect, command)


def record_expectations(stage: Stage, expect: Expectations, command: Command | None) -> None:
    name = command.name if command else None
    if expect.exits is not None:
        last = command or stage.commands.last_finished
        stage.history.add(Demanded(command=last.name if last else None, demand="exits", value=str(expect.exits)))
    for demand in ("says", "never_says", "fails_if_says", "claims", "never_claims"):
        for value in getattr(expect, demand):
            stage.history.add(Demanded(command=name, demand=demand, value=value))
    for statement in expect.holds:
        profile = statement.get("profile", command.profile if command else DEFAULT_PROFILE)
        stated = anchored_values(stage.observer.settle_values(statement, profile), stage.setting.world, profile)
        values = (command.values if command else {}) | stated
        look = partial(stage.observer.observe, statement["fact"], values, profile, command)
        if "within" in statement:
            _wait_until_true(stage, statement["fact"], values, look, parse_seconds(statement["within"]))
        evidence = look()
        stage.history.add(Expected(command=name or "", fact=statement["fact"], values=values, evidence=evidence))
    for text in expect.shell:
        user.check(text, stage)


def _wait_until_true(stage: Stage, fact: str, values: Values, look: Callable[[], Evidence], seconds: float) -> None:
    """Waits for the fact, which a process that the target left running may yet make true."""
    stage.loop.wait(
        lambda: not stage.loop.target_processes() or (stage.loop.is_idle and not contradiction(fact, values, look())),
        seconds,
    )


@perform.register
def _sweep(step: steps.Sweep, stage: Stage) -> None:
    disk = step.shared_options()["disk"]
    fault = {
        "kill": "a kill",
        "power": f"a power cut on {disk}",
        "errno": "an error",
        "signal": "a signal",
        "race": "a switch",
    }.get(step.faults, step.faults.removeprefix("errno:"))
    _tell(stage, f"run `{step.sweep}`, with {fault} at each point", step.profile)
    sweep(anchored(step, stage.setting.world), stage, perform_all)


@perform.register
def _expect(step: steps.Expect, stage: Stage) -> None:
    record_expectations(stage, step.expect, None)


@perform.register
def _wait(step: steps.Wait, stage: Stage) -> None:
    for command in _commands(stage, step.wait):
        finish_background(stage, command)


def finish_background(stage: Stage, command: Command) -> None:
    stage.commands.finish(command)
    if expect := command.deferred:
        command.deferred = None
        record_expectations(stage, expect, command)


@perform.register
def _start(step: Actor, stage: Stage) -> None:
    _tell(stage, f"{step.name} {step.describe()}", step.profile)
    if fault := step.brings():
        stage.inventory.disturbed()
        stage.faults.inject(fault)
    if handle := step.windows_handle():
        stage.faults.declared_handles[step.name] = handle
    world = stage.setting.world
    stage.actors.start(actor := anchored(step, world, world.homes[step.profile]))
    if isinstance(actor, Scanner):
        place = Place(world.homes[step.profile], stage.setting.databases[step.profile])
        require_call_on_held_file(stage, step.name, actor.file(place), optional=actor.optional)
    is_own = isinstance(step, Writer) and not step.uses_plain_sql()
    if is_own and stage.setting.target.writer(world, step.profile, step.start):
        stage.history.add(Fired(name=OWN_WRITER, text=f"{step.name} runs the target's code"))


@perform.register
def _inject(step: Fault, stage: Stage) -> None:
    _tell(stage, step.describe())
    stage.inventory.disturbed()
    stage.faults.inject(anchored(step, stage.setting.world))
    if isinstance(step, WindowsSharing):
        require_call_on_any_held_file(stage, optional=step.optional)


@perform.register
def _until(step: steps.Until, stage: Stage) -> None:
    _tell(stage, "the next second begins")
    with stage.loop.frozen():
        time.sleep(1 - time.time() % 1 + _COARSE_CLOCK_LAG)


@perform.register
def _lift(step: steps.Lift, stage: Stage) -> None:
    _tell(stage, f"the fault {step.lift} is lifted")
    stage.faults.lift(step.lift)


@perform.register
def _at(step: steps.At, stage: Stage) -> None:
    at = anchored(step.at, stage.setting.world)
    stage.triggers.arm(step.model_copy(update={"at": at}), partial(perform_all, stage, step.do))


def _commands(stage: Stage, name: str) -> list[Command]:
    if name == TARGET:
        return [command for command in stage.commands.running() if not command.verb.serves][-1:]
    return [stage.commands.by_name[name]] if name in stage.commands.by_name else []


def _running_actor(stage: Stage, name: str) -> RunningActor | None:
    """Returns the actor of that name, or None if the name is that of one of the target's commands."""
    if name not in stage.actors.by_name and not _commands(stage, name):
        raise CannotJudge(f"a step names {name}, which is not running at that point")
    return stage.actors.by_name.get(name)


@perform.register
def _kill(step: steps.Kill, stage: Stage) -> None:
    _tell(stage, f"{step.kill} is killed")
    if player := _running_actor(stage, step.kill):
        stage.actors.kill(player)
    for command in _commands(stage, step.kill):
        stage.commands.kill(command)
        if command.verb.serves or command.deferred:
            finish_background(stage, command)


@perform.register
def _stop(step: steps.Stop, stage: Stage) -> None:
    _tell(stage, f"{step.stop} stops")
    if player := _running_actor(stage, step.stop):
        stage.loop.let_go(player.name)
        stage.actors.stop(player)
    for command in _commands(stage, step.stop):
        stage.commands.stop(command)


def _signal(stage: Stage, name: str, what: Literal["pause", "resume"]) -> None:
    player = _running_actor(stage, name)
    processes: list[Process] = stage.loop.tracer.living(player.name if player else _commands(stage, name)[0].name)
    for process in processes:
        stage.loop.tracer.signal(process, what)
    if player:
        player.is_pausing = False
    stage.loop.wait(lambda: have_taken_the_signal(stage, processes, stopped=what == "pause"), SIGNAL_SECONDS)


@perform.register
def _pause(step: steps.Pause, stage: Stage) -> None:
    _tell(stage, f"{step.pause} is paused")
    _signal(stage, step.pause, "pause")


@perform.register
def _resume(step: steps.Resume, stage: Stage) -> None:
    _tell(stage, f"{step.resume} resumes")
    _signal(stage, step.resume, "resume")


@perform.register
def _write(step: steps.Save, stage: Stage) -> None:
    _tell(stage, f"{step.write} saves " + ("a message" if step.count == 1 else f"{step.count} messages"))
    player = stage.actors.by_name.get(step.write) or stage.actors.by_name.get(client_of(step.write))
    if player is None or not player.is_writer or not player.is_alive or player.process.stopped:
        raise CannotJudge(f"{step.write} cannot write at that point")
    landed = sum(stage.actors.write(player) for _ in range(step.count))
    if step.must == "land" and landed < step.count:
        stage.history.add(Refused(actor=player.name, count=step.count - landed))


@perform.register
def _harm(step: steps.Harm, stage: Stage) -> None:
    _tell(stage, f"the database is damaged: {step.damage}", step.profile)
    database = stage.setting.databases[step.profile]
    with stage.actors.still():
        damage(
            database,
            step.damage,
            layout=stage.inventory.images.take(database).path,
            table=stage.setting.given.main_table,
        )
        stage.inventory.images.forget(database)
        state = stage.inventory.images.take(database).health.state
        if state == "sound":
            raise CannotJudge("the damage had no effect, since the WAL has newer copies of those pages")
        stage.inventory.harmed(database, state)
        stage.history.add(Damaged(profile=step.profile, state=state))
        for window in stage.monitor.windows[step.profile]:
            window.damage.append(state)


@perform.register
def _put(step: steps.Put, stage: Stage) -> None:
    _tell(stage, f"the user writes {step.put}")
    user.put(step, stage)


@perform.register
def _shell(step: steps.Shell, stage: Stage) -> None:
    _tell(stage, f"the user runs `{step.shell.strip()}`")
    user.shell(step, stage)


@perform.register
def _link(step: steps.Link, stage: Stage) -> None:
    _tell(stage, f"the user makes {step.link} a {'dangling ' if step.dangling else ''}link to {step.to}")
    user.link(step, stage)


@perform.register
def _commit(step: steps.Commit, stage: Stage) -> None:
    _tell(stage, f"the {step.repository} gets the commit “{step.commit.strip()}”")
    user.commit(step, stage)


@perform.register
def _follow(step: steps.Follow, stage: Stage) -> None:
    follow_advice(stage)
