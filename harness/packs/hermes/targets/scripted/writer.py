"""A writer whose every write is a real turn. It is acknowledged when the user has the answer, and Hermes is idle."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from . import hermes, irc, surroundings
from .model import Json, ScriptedModel, Turn

USER = "ann"


def rows_of(turn: Turn, session: str) -> list[Json]:
    """A turn takes several transactions, so all but its last row are shared: they may be there without the rest."""
    messages = [
        {"role": "user", "content": turn.text},
        {"role": "assistant", "content": turn.notes},
        {"role": "tool", "tool_call_id": turn.call_id(0, 0)},
        {"role": "assistant", "content": turn.answer},
    ]
    return [{"table": "sessions", "key": ["id"], "values": {"id": session}, "shared": True}] + [
        {
            "table": "messages",
            "key": ["session_id", *message],
            "values": {"session_id": session, **message},
            "shared": message is not messages[-1],
        }
        for message in messages
    ]


class Ledger:
    """Our end of the writers' protocol. It takes the standard input and output away from Hermes."""

    def __init__(self) -> None:
        self.requests, self.output = os.fdopen(os.dup(0)), os.dup(1)
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)
        os.dup2(nothing, 1)

    def say(self, event: str, **fields: object) -> None:
        # Hermes's warnings share the pipe, and the last may have no line ending yet.
        os.write(self.output, f"\n{json.dumps({'event': event, **fields})}\n".encode())

    def lines(self, session_id: Callable[[], str], heard: list[str]) -> Iterator[str]:
        """What the user says. `heard` gains what Hermes says in return."""
        # The first turn is not in the ledger: a gateway's session has no id before it.
        yield Turn("greeting", "Hello.").text
        self.say("ready")
        session = None
        for request in map(json.loads, self.requests):
            if session not in (None, request["session"]):
                yield "/new"
            session, name = request["session"], request["id"]
            # Hermes reads a line break as the end of a message, and an at sign as the name of a file.
            words = " ".join(["Note:", *request["text"][-200:].replace("@", " ").split()])
            turn = Turn(name, words, steps=[[("todo", {})]], padding=1, mark=name.rpartition("-")[2])
            self.say("intent", rows=rows_of(turn, session_id()))
            heard.clear()
            yield turn.text
            if any(turn.answer in line for line in heard):
                self.say("acknowledged")
            else:
                self.say("indeterminate", error=" ".join(heard)[:200] or "there was no answer")
            self.say("ready")


def main(database: str, role: str) -> int:
    os.environ["HERMES_HOME"] = str(Path(database).parent)
    surroundings.simplify()
    ledger, model = Ledger(), ScriptedModel()
    settings = {"platform_toolsets": {"irc": ["todo"]}, "approvals": {"destructive_slash_confirm": False}}

    def at_prompt(prompt: Any) -> Iterator[str]:
        heard: list[str] = []
        chat = prompt.chat

        def chat_and_listen(*words: Any, **options: Any) -> Any:
            answer = chat(*words, **options)
            heard.append(str(answer or ""))
            return answer

        prompt.chat = chat_and_listen
        return ledger.lines(lambda: prompt.session_id, heard)

    def through_gateway(runner: Any) -> Iterator[irc.Message]:
        def session_id() -> str:
            entries = runner.session_store.list_sessions()
            return str(next(entry.session_id for entry in entries if entry.session_key.endswith(f":irc:dm:{USER}")))

        return ((USER, irc.NICK, line) for line in ledger.lines(session_id, network.heard))

    with tempfile.TemporaryDirectory(prefix="turns-") as folder:
        hermes.configure(folder, model, settings)
        if role == "agent":
            return hermes.converse(model, at_prompt, "--toolsets", "todo")
        network = irc.Network()
        return irc.serve(network, through_gateway)
