"""Starts actors, tells the writers when to write, and keeps the ledger."""

import json
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from harness.backends import backend
from harness.backends.base import execute
from harness.backends.events import Call, Process, Watcher
from harness.engine.actors.base import Actor, Place, Writer
from harness.engine.command import Command
from harness.engine.loop import Loop
from harness.engine.monitor import Monitor
from harness.engine.setting import CaseSettings
from harness.engine.streams import Pipe, Streams
from harness.errors import CannotJudge
from harness.history import Fired, History, Trouble, Wrote
from harness.state.ledger import ledger_row

_WRITES_PER_COMMAND = 12  # This is bounded so that a copy which restarts at each commit can finish.
_MESSAGES_PER_SESSION = 20
_TEXT_MAX = 4000  # A request must fit in its pipe, or sending it could block the tracer.
_ANSWER_SECONDS = 90


@dataclass(kw_only=True, eq=False)
class RunningActor:
    """A running actor."""

    name: str
    profile: str
    feed: int
    is_writer: bool
    is_eager: bool
    """Whether it writes whenever the target uses the database."""
    process: Process = field(init=False)
    output: Pipe = field(init=False)
    is_ready: bool = False
    is_pausing: bool = False
    is_dismissed: bool = False
    allowance: int = 0
    backlog: int = 0
    """How many more writes to ask for, each as soon as the last is over."""
    asked: int = 0
    acknowledged: int = 0
    write: Wrote | None = None
    asked_at: float = 0
    last_words: deque[str] = field(default_factory=lambda: deque(maxlen=3))

    @property
    def is_alive(self) -> bool:
        return self.process.status is None

    @property
    def can_write(self) -> bool:
        return self.is_writer and self.is_ready and self.is_alive and not self.is_dismissed and not self.process.stopped

    @property
    def is_settled(self) -> bool:
        return not self.is_alive or self.process.stopped or (self.is_ready and not self.is_pausing)


def client_of(server: str) -> str:
    return re.sub(r"\W+", "-", f"{server} client")


class ActorPool(Watcher):
    def __init__(self, setting: CaseSettings, history: History, loop: Loop, streams: Streams, monitor: Monitor) -> None:
        self.by_name: dict[str, RunningActor] = {}
        self.on_write: Callable[[Wrote], None] | None = None
        self._setting, self._history, self._loop = setting, history, loop
        self._streams, self._monitor, self._requests = streams, monitor, 0

    def start(self, actor: Actor) -> None:
        setting, writer = self._setting, actor if isinstance(actor, Writer) else None
        place = Place(setting.world.homes[actor.profile], setting.databases[actor.profile])
        body = partial(actor.play, place)
        if writer and not writer.uses_plain_sql():
            own = setting.target.writer(setting.world, actor.profile, actor.start)
            body = partial(execute, own, setting.environment) if own else body
        self.launch(actor.name, actor.profile, body, is_writer=bool(writer), is_eager=bool(writer and not writer.idle))
        if (handle := actor.windows_handle()) and backend().has_share_modes:
            self._loop.tracer.give_handle(self.by_name[actor.name].process, actor.file(place), handle.share.value)
        if writer and not place.database.exists():
            self._history.add(Trouble(text=f"{actor.name} could not write: there is no {place.database.name}"))

    def start_client(self, server: Command) -> RunningActor | None:
        """Starts and returns the writer that saves through a serving command, if the target has one."""
        setting, name = self._setting, client_of(server.name)
        if client := setting.target.client(setting.world, server.verb_name, server.profile):
            body = partial(execute, client, setting.environment)
            self.launch(name, server.profile, body, is_writer=True, is_eager=False)
        return self.by_name.get(name)

    def launch(self, name: str, profile: str, body: Callable[[], None], *, is_writer: bool, is_eager: bool) -> None:
        if name in self.by_name and self.by_name[name].is_alive:
            raise CannotJudge(f"{name} is already running; give the second one a name with `as`")
        requests, feed = os.pipe()
        player = self.by_name[name] = RunningActor(
            name=name, profile=profile, feed=feed, is_writer=is_writer, is_eager=is_eager
        )
        player.output, printed = self._streams.open_pipe(partial(self._heard, player))
        stdio = (requests, printed, printed)
        player.process = self._loop.launch(name, body, stdio)
        os.close(requests)
        os.close(printed)
        self.settle(player)
        if not player.is_alive:
            raise CannotJudge(f"{name} could not start: {' '.join(player.last_words)}")
        if is_eager:
            self._history.add(self._setting.requirement(name, f"a write by {name}"))
            self.write(player)

    def settle(self, *players: RunningActor) -> None:
        """Waits until no write is under way, so that what the database holds is not in doubt."""
        waited = players or tuple(self.by_name.values())
        if not self._loop.wait(lambda: all(player.is_settled for player in waited), _ANSWER_SECONDS):
            silent = next(player.name for player in waited if not player.is_settled)
            raise CannotJudge(f"{silent} did not answer within {_ANSWER_SECONDS} s")

    @contextmanager
    def still(self) -> Iterator[None]:
        """Freezes the case with no write under way, since a commit shows in a copy before readers can see it."""
        waiting = {player: (player.allowance, player.backlog) for player in self.by_name.values()}
        for player in waiting:
            player.allowance = player.backlog = 0
        self.settle()
        with self._loop.frozen():
            yield
        for player, (player.allowance, player.backlog) in waiting.items():
            if player.backlog:
                self.ask(player)

    def write(self, player: RunningActor) -> bool:
        """Has the actor make one write, and returns whether it was acknowledged."""
        self.settle(player)
        before = player.acknowledged
        self.ask(player)
        self.settle(player)
        return player.acknowledged > before

    def eager_writers(self) -> list[RunningActor]:
        return [player for player in self.by_name.values() if player.is_eager and player.is_alive]

    def command_starts(self) -> None:
        # In lock-step, the schedule says when they write.
        for player in self.eager_writers() if not self._setting.schedule else ():
            player.allowance = _WRITES_PER_COMMAND

    def command_ended(self) -> None:
        """Has each writer write once more, which shows whether the command has replaced the file under it."""
        for player in self.eager_writers():
            player.allowance = 0
            if not player.backlog:
                self.write(player)

    def database_used(self, profile: str) -> None:
        for player in self.by_name.values():
            if player.allowance and player.profile == profile and self.ask(player):
                player.allowance -= 1

    def ask(self, player: RunningActor) -> bool:
        """Asks for a write without waiting. Returns False if the writer is busy, paused or gone."""
        if not player.can_write:
            return False
        self._requests += 1
        texts = self._setting.texts
        request = {
            "id": f"{player.name}-{self._requests}",
            "session": f"{player.name}-{player.asked // _MESSAGES_PER_SESSION}",
            "text": f"{texts[self._requests % len(texts)][:_TEXT_MAX]} #{self._requests}",
            "time": self._setting.epoch + self._requests / 100,
        }
        player.is_ready, player.asked, player.asked_at = False, player.asked + 1, self._loop.clock()
        with suppress(OSError):
            os.write(player.feed, json.dumps(request).encode() + b"\n")
        return True

    def stop(self, player: RunningActor) -> None:
        if player.process.stopped:
            self._loop.tracer.signal(player.process, "resume")
        self._dismiss(player)
        if not self._loop.wait(lambda: not player.is_alive, _ANSWER_SECONDS):
            raise CannotJudge(f"{player.name} did not stop within {_ANSWER_SECONDS} s")

    def kill(self, player: RunningActor) -> None:
        for process in self._loop.tracer.living(player.name):
            self._loop.tracer.signal(process, "kill")
        self._dismiss(player)
        self._loop.wait(lambda: not self._loop.tracer.living(player.name), _ANSWER_SECONDS)

    def _dismiss(self, player: RunningActor) -> None:
        if not player.is_dismissed:
            player.is_dismissed = True
            os.close(player.feed)

    def exited(self, process: Process) -> None:
        player = self.by_name.get(process.owner)
        if player and player.process is process:
            self._streams.drain(player.output)
            self._record(player, "indeterminate", "the writer ended")
            if not player.is_dismissed or (process.status or 0) > 0:
                words = " ".join(player.last_words)
                self._history.add(Trouble(text=f"{player.name} ended by itself, status {process.status}. {words}"))

    def _heard(self, player: RunningActor, line: str, _: Call | None) -> bool:
        try:
            self._handle(player, json.loads(line))
        except (ValueError, KeyError, TypeError):
            player.last_words.extend(line[:200].splitlines())
        return False

    def _handle(self, player: RunningActor, message: dict[str, Any]) -> None:
        history = self._history
        if message["event"] == "ready":
            player.is_ready, player.is_pausing = True, message.get("pausing", False)
            if player.backlog and self.ask(player):
                player.backlog -= 1
        elif message["event"] == "intent":
            rows = [ledger_row(row) for row in message["rows"]]
            player.write = Wrote(
                actor=player.name,
                profile=player.profile,
                began_at=history.length + 1,
                rows=rows,
                outcome="indeterminate",
            )
            for window in self._monitor.windows[player.profile]:
                window.rows_offered += len(rows)
        elif message["event"] in ("acknowledged", "failed", "indeterminate"):
            if player.asked == 1 and player.write:
                history.add(Fired(name=player.name, text="tried its first write"))
            self._record(player, message["event"], message.get("error", ""))

    def _record(self, player: RunningActor, outcome: Any, error: str) -> None:
        if write := player.write:
            write.outcome, write.error, write.latency = outcome, error, self._loop.clock() - player.asked_at
            player.acknowledged += outcome == "acknowledged"
            player.write = None
            for window in self._monitor.windows[player.profile] if outcome == "acknowledged" else ():
                window.rows_saved.update(row["table"] for row in write.rows if not row.get("shared"))
            self._history.add(write)
            if self.on_write:
                self.on_write(write)
