"""The `stress` step: writers at full speed, while commands, kills and sharing violations come by seed."""

import sys
from collections.abc import Callable, Iterator
from random import Random

from pydantic import Field

from harness.backends.events import ops
from harness.engine.actors.base import Writer
from harness.engine.actors.scanner import Scanner
from harness.engine.stage import Stage
from harness.engine.steps import perform
from harness.history import Step
from harness.model import Seconds
from harness.packs.hermes.agents import Agent, AgentGateway, allow_side_effects
from harness.packs.hermes.meter import Meter
from harness.packs.hermes.writers import Cron, Desktop, Gateway
from harness.programs import repositories
from harness.scenario.steps import Campaign
from harness.world.model import DEFAULT_PROFILE

_KINDS: list[tuple[str, type[Writer]]] = [("gateway", Gateway), ("desktop", Desktop), ("cron", Cron)]
_PATIENCE_SECONDS = 60
_COMMAND_SECONDS = 3600
_WRITES_BETWEEN = 100  # This many follow each event, so that there is a normal rate to compare with.


class Stress(Campaign):
    """Writers at full speed, while commands, kills and sharing violations come by seed. It needs an origin."""

    stress: Seconds
    """For how long."""
    writers: int = Field(default=4, ge=1, le=64)
    agents: int = Field(default=0, ge=0, le=16)
    """How many more write whole turns of the agent. The second of them is a gateway."""


@perform.register
def _stress(step: Stress, stage: Stage) -> None:
    stage.history.add(Step(text=f"{step.writers + step.agents} writers save at full speed for {step.stress:g} s"))
    _Stress(step, stage).run()


class _Stress:
    def __init__(self, step: Stress, stage: Stage) -> None:
        self._step, self._stage = step, stage
        self._random = Random(f"stress {stage.setting.seed}")
        kinds = [_KINDS[number % len(_KINDS)] for number in range(step.writers)]
        # A home can have only one gateway.
        kinds += [("agent-gateway", AgentGateway) if number == 1 else ("agent", Agent) for number in range(step.agents)]
        self._writers = [
            kind.model_validate({"start": name, "as": f"{name}-{number}", "patience": _PATIENCE_SECONDS})
            for number, (name, kind) in enumerate(kinds, start=1)
        ]
        self._meter = Meter(stage.loop, stage.actors, stage.setting.databases[DEFAULT_PROFILE], step.stress)

    def run(self) -> None:
        stage = self._stage
        for writer in self._writers:
            self._start(writer)
        with self._meter.measuring():
            for number, event in enumerate(self._events()):
                # The first round is always played out, so that a short run still meets every kind of event.
                if number >= len(self._round()) and self._meter.elapsed() >= self._step.stress:
                    break
                event()
                self._let_writers_write()
            for player in stage.actors.by_name.values():
                player.backlog = 0
            stage.actors.settle()
        stage.history.add(self._meter.report())

    def _round(self) -> list[Callable[[], None]]:
        events = [self._doctor, self._backup, self._update, self._real_update]
        return [*events, self._kill_writer, self._kill_command, self._scan]

    def _events(self) -> Iterator[Callable[[], None]]:
        while True:
            yield from self._random.sample(self._round(), len(self._round()))

    def _start(self, writer: Writer) -> None:
        actors = self._stage.actors
        # Most of a writer's calls are locks, and the monitor follows only the target's.
        self._stage.loop.tracer.spare(writer.name, self._stage.monitor, ops("lock"))
        if isinstance(writer, Agent):
            allow_side_effects(writer, self._stage)
        actors.start(writer)
        player = actors.by_name[writer.name]
        player.backlog = sys.maxsize
        actors.ask(player)

    def _let_writers_write(self) -> None:
        goal = self._meter.attempts + _WRITES_BETWEEN
        self._stage.loop.wait(lambda: self._meter.attempts >= goal, _PATIENCE_SECONDS)

    def _run(self, verb: str, *, label: str = "", kill_after: int | None = None) -> None:
        stage = self._stage
        if stage.setting.target.lacks(verb):
            return
        stage.history.add(Step(text=f"run `{verb}`{label and f' ({label})'}"))
        command = stage.commands.start(verb, DEFAULT_PROFILE, {}, name=None, timeout=_COMMAND_SECONDS)
        with self._meter.during(f"{verb} ({label})" if label else verb):
            if kill_after is not None:
                goal = stage.monitor.uses + kill_after
                stage.loop.wait(
                    lambda: stage.monitor.uses >= goal or command.process.status is not None, _COMMAND_SECONDS
                )
                if command.process.status is None:
                    stage.commands.kill(command)
            stage.commands.finish(command)
        stage.observer.forget(command)

    def _doctor(self) -> None:
        self._run("doctor")

    def _backup(self) -> None:
        self._run("backup --quick")

    def _update(self) -> None:
        world = self._stage.setting.world
        self._run(
            "update", label="no-op" if repositories.head(world.checkout) == repositories.head(world.origin) else "real"
        )

    def _real_update(self) -> None:
        origin = self._stage.setting.world.origin
        if origin and repositories.head(origin) == repositories.head(self._stage.setting.world.checkout):
            identity = ("-c", "user.name=Origin", "-c", "user.email=origin@example.org")
            commit = repositories.git(origin, *identity, "commit-tree", "-p", "HEAD", "-m", "Move on", "HEAD^{tree}")
            repositories.git(origin, "update-ref", "HEAD", commit)
        self._update()

    def _kill_command(self) -> None:
        self._run(
            self._random.choice(["doctor", "backup --quick"]), label="killed", kill_after=self._random.randint(1, 12)
        )

    def _kill_writer(self) -> None:
        stage, writer = self._stage, self._random.choice(self._writers)
        stage.history.add(Step(text=f"{writer.name} is killed, and starts again"))
        with self._meter.during("a writer's kill and restart"):
            stage.actors.kill(stage.actors.by_name[writer.name])
            self._start(writer)

    def _scan(self) -> None:
        """Starts a scanner that holds the config and denies reading, and applies Windows's rules to every open file."""
        stage = self._stage
        if stage.setting.target.lacks("backup --quick"):
            return
        scanner = Scanner.model_validate(
            {"start": "scanner", "holds": "config.yaml", "shares": self._random.choice(["none", "write"])}
        )
        perform(scanner, stage)
        self._run("backup --quick", label="beside a scanner")
        stage.actors.stop(stage.actors.by_name[scanner.name])
        stage.faults.lift("windows")
