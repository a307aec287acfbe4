"""Starts actors, tells the writers when to write, and keeps the ledger."""

import json
import os
import re
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from harness.backends.base import execute
from harness.backends.events import Call, Process, Watcher
from harness.engine.actors.base import Actor, Place
from harness.engine.actors.writers import Writer
from harness.engine.streams import Pipe
from harness.errors import CannotJudge
from harness.history import Fired, Trouble, Wrote
from harness.stores.ledger import ledger_row

if TYPE_CHECKING:
    from harness.engine.commands import Command
    from harness.engine.stage import Stage

_WRITES_PER_COMMAND = 12  # A bound, so that a copy which restarts at each commit can finish.
_MESSAGES_PER_SESSION = 20
_TEXT_MAX = 4000  # A request must fit in its pipe, or sending it could block the tracer.
_ANSWER_SECONDS = 90


@dataclass(kw_only=True, eq=False)
class Player:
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
    """Writes to ask for, each as soon as the last is over."""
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


class Cast(Watcher):
    def __init__(self, stage: "Stage", texts: Sequence[str]) -> None:
        self.players: dict[str, Player] = {}
        self._stage, self._texts = stage, texts
        self._requests = 0
        self.on_write: Callable[[Wrote], None] | None = None

    def start(self, actor: Actor) -> None:
        stage = self._stage
        home = stage.world.homes[actor.profile]
        body = partial(actor.play, Place(home, stage.databases[actor.profile]))
        writer = actor if isinstance(actor, Writer) else None
        if (
            writer
            and not writer.uses_plain_sql()
            and (own := stage.target.writer(stage.world, actor.profile, actor.start))
        ):
            body = partial(execute, own, stage.environment)
        self.launch(actor.name, actor.profile, body, is_writer=bool(writer), is_eager=bool(writer and not writer.idle))

    def start_client(self, server: "Command") -> Player | None:
        """The writer that saves through a serving command, if the target has one."""
        stage, name = self._stage, client_of(server.name)
        if client := stage.target.client(stage.world, server.verb_name, server.profile):
            self.launch(
                name, server.profile, partial(execute, client, stage.environment), is_writer=True, is_eager=False
            )
        return self.players.get(name)

    def launch(self, name: str, profile: str, body: Callable[[], None], *, is_writer: bool, is_eager: bool) -> None:
        stage = self._stage
        if name in self.players and self.players[name].is_alive:
            raise CannotJudge(f"{name} is already running; give the second one a name with `as`")
        requests, feed = os.pipe()
        player = self.players[name] = Player(
            name=name, profile=profile, feed=feed, is_writer=is_writer, is_eager=is_eager
        )
        player.output, printed = stage.streams.open_pipe(partial(self._heard, player))
        stdio = (requests, printed, printed)
        player.process = stage.launch(name, body, stdio)
        os.close(requests)
        os.close(printed)
        self.settle(player)
        if not player.is_alive:
            raise CannotJudge(f"{name} could not start: {' '.join(player.last_words)}")
        if is_eager:
            stage.require(name, f"a write by {name}")
            self.write(player)

    def settle(self, *players: Player) -> None:
        """Waits until no write is under way, so that what the database holds is not in doubt."""
        waited = players or tuple(self.players.values())
        if not self._stage.wait(lambda: all(player.is_settled for player in waited), _ANSWER_SECONDS):
            silent = next(player.name for player in waited if not player.is_settled)
            raise CannotJudge(f"{silent} did not answer within {_ANSWER_SECONDS} s")

    def write(self, player: Player) -> bool:
        """Whether the write was acknowledged."""
        self.settle(player)
        before = player.acknowledged
        self.ask(player)
        self.settle(player)
        return player.acknowledged > before

    def eager_writers(self) -> list[Player]:
        return [player for player in self.players.values() if player.is_eager and player.is_alive]

    def command_starts(self) -> None:
        # In lock-step, the schedule says when they write.
        for player in self.eager_writers() if not self._stage.lock_step else ():
            player.allowance = _WRITES_PER_COMMAND

    def command_ended(self) -> None:
        """One more write each shows whether the command has pulled the file from under a writer."""
        for player in self.eager_writers():
            player.allowance = 0
            if not player.backlog:
                self.write(player)

    def database_used(self, profile: str) -> None:
        for player in self.players.values():
            if player.allowance and player.profile == profile and self.ask(player):
                player.allowance -= 1

    def ask(self, player: Player) -> bool:
        """Does not wait. False if the writer is busy, paused or gone."""
        if not player.can_write:
            return False
        self._requests += 1
        request = {
            "id": f"{player.name}-{self._requests}",
            "session": f"{player.name}-{player.asked // _MESSAGES_PER_SESSION}",
            "text": f"{self._texts[self._requests % len(self._texts)][:_TEXT_MAX]} #{self._requests}",
            "time": self._stage.epoch + self._requests / 100,
        }
        player.is_ready, player.asked, player.asked_at = False, player.asked + 1, self._stage.clock()
        with suppress(BrokenPipeError):
            os.write(player.feed, json.dumps(request).encode() + b"\n")
        return True

    def stop(self, player: Player) -> None:
        if player.process.stopped:
            self._stage.tracer.signal(player.process, "resume")
        self._dismiss(player)
        if not self._stage.wait(lambda: not player.is_alive, _ANSWER_SECONDS):
            raise CannotJudge(f"{player.name} did not stop within {_ANSWER_SECONDS} s")

    def kill(self, player: Player) -> None:
        for process in self._stage.tracer.living(player.name):
            self._stage.tracer.signal(process, "kill")
        self._dismiss(player)
        self._stage.wait(lambda: not self._stage.tracer.living(player.name), _ANSWER_SECONDS)

    def _dismiss(self, player: Player) -> None:
        if not player.is_dismissed:
            player.is_dismissed = True
            os.close(player.feed)

    def exited(self, process: Process) -> None:
        player = self.players.get(process.owner)
        if player and player.process is process:
            self._stage.streams.drain(player.output)
            self._record(player, "indeterminate", "the writer ended")
            if not player.is_dismissed or (process.status or 0) > 0:
                words = " ".join(player.last_words)
                self._stage.history.add(
                    Trouble(text=f"{player.name} ended by itself, status {process.status}. {words}")
                )

    def _heard(self, player: Player, line: str, _: Call | None) -> bool:
        try:
            self._handle(player, json.loads(line))
        except (ValueError, KeyError, TypeError):
            player.last_words.append(line[:200])
        return False

    def _handle(self, player: Player, message: dict[str, Any]) -> None:
        history = self._stage.history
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
            for window in self._stage.monitor.windows[player.profile]:
                window.rows_offered += len(rows)
        elif message["event"] in ("acknowledged", "failed", "indeterminate"):
            if player.asked == 1 and player.write:
                history.add(Fired(name=player.name, text="tried its first write"))
            self._record(player, message["event"], message.get("error", ""))

    def _record(self, player: Player, outcome: Any, error: str) -> None:
        if write := player.write:
            write.outcome, write.error, write.latency = outcome, error, self._stage.clock() - player.asked_at
            player.acknowledged += outcome == "acknowledged"
            player.write = None
            self._stage.history.add(write)
            if self.on_write:
                self.on_write(write)
