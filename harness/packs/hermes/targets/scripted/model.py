"""An OpenAI-compatible model server on loopback, whose every reply follows from the request alone.

A user's message carries its own script, as `Turn.text` writes it. Each answer holds a digest of the conversation that
the model was sent, so history that the program loses shows in what it stores next. Only the standard library is used.
"""

import hashlib
import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
Call = tuple[str, Json]

MODEL = "scripted"
UNSCRIPTED = "unscripted"  # The name of any turn that brings no script.
CONTEXT_TOKENS = 128_000
SCRIPT = re.compile(r"\[turn ([\w.-]+)\](?: script=(?=\{))?")
DIGEST = re.compile(r"\[digest \w+\]")


@dataclass(frozen=True)
class Turn:
    """What a user says, and what the model does about it."""

    name: str
    words: str = "Please go on."
    steps: Sequence[Sequence[Call]] = ()  # The tool calls of each reply before the answer.
    tokens: int = 1000  # The size of the prompt, as reported with each of those replies.
    padding: int = 0  # The sentences that come with each of those replies.
    ending: str = "answer"  # Or "error", or "stall": the model says nothing until the turn is interrupted.
    mark: str = ""  # It takes the digest's place, for a caller that must know the replies beforehand.

    @property
    def notes(self) -> str:
        return " ".join(f"Note {number} on {self.name} is long." for number in range(self.padding))

    @property
    def answer(self) -> str:
        return f"Answer to {self.name}. [digest {self.mark}]"

    def call_id(self, step: int, index: int) -> str:
        return f"call_{self.mark}_{step}_{index}"

    @property
    def text(self) -> str:
        plain = asdict(Turn(self.name, self.words))
        script = {key: value for key, value in asdict(self).items() if value != plain[key]}
        return f"{self.words} [turn {self.name}]" + (f" script={json.dumps(script)}" if script else "")


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)


def digest(messages: Sequence[Json]) -> str:
    """Covers each message's role and what the script put in it, since the program's own words may vary."""
    parts = [
        (
            message["role"],
            SCRIPT.findall(text_of(message)),
            DIGEST.findall(text_of(message)),
            [(call["id"], call["function"]["name"]) for call in message.get("tool_calls") or ()],
            message.get("tool_call_id"),
        )
        for message in messages
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]


def open_turn(messages: Sequence[Json]) -> tuple[Turn | None, int]:
    """The scripted turn that has no answer yet, and the number of replies that it has had."""
    replies = 0
    for message in reversed(messages):
        if message["role"] == "assistant":
            if not message.get("tool_calls") and text_of(message).startswith("Answer to "):
                break
            replies += bool(message.get("tool_calls"))
        elif message["role"] == "user" and (marks := list(SCRIPT.finditer(text := text_of(message)))):
            script: Json = {}
            with suppress(ValueError):  # A program may quote a message, and cut it short.
                script = json.JSONDecoder().raw_decode(text, marks[-1].end())[0] if marks[-1][0].endswith("=") else {}
            return Turn(marks[-1][1], **script), replies
    return None, replies


def auxiliary_reply(request: Json, messages: Sequence[Json]) -> str:
    """A request without tools asks for a title, a summary or a judgement."""
    mark, prompt = digest(messages), " ".join(map(text_of, request["messages"]))
    if (request.get("response_format") or "JSON" in prompt) and "summar" not in prompt[:400].lower():
        return json.dumps({"title": f"Talk {mark}", "done": True, "verdict": "done", "reason": "It is done."})
    if "title" in prompt[:400].lower():
        return f"Talk {mark}"
    return f"The conversation so far had {len(set(SCRIPT.findall(prompt)))} turns. [digest {mark}]"


class ScriptedModel(ThreadingHTTPServer):
    """Serves from a thread of its own, and notes how far each turn got."""

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.ended: set[str] = set()  # The names of the turns that reached the end of their script.
        self.not_offered: set[str] = set()  # The tools that a script called, and the program did not offer.
        self.results: dict[str, str] = {}  # What each tool call returned, by its id.
        self.summarized = False  # Whether a turn was sent a summary in the place of its history.
        self.on_stall: Callable[[], object] = lambda: None
        threading.Thread(target=self.serve_forever, name="scripted-model", daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """A client may hang up at any time. Any other fault shows as a turn that did not end."""

    def reply(self, request: Json) -> tuple[Json | str, int]:
        """The assistant's message, or the way in which the model fails; and the size of the prompt."""
        messages = [message for message in request["messages"] if message["role"] not in ("system", "developer")]
        turn, replies = open_turn(messages)
        if not request.get("tools"):
            return {"role": "assistant", "content": auxiliary_reply(request, messages)}, 1000
        turn = turn or Turn(UNSCRIPTED)
        turn = replace(turn, mark=turn.mark or digest(messages))
        self.summarized |= any("The conversation so far had" in text_of(message) for message in messages)
        self.results |= {m["tool_call_id"]: text_of(m) for m in messages if m["role"] == "tool"}
        message: Json = {"role": "assistant", "reasoning_content": f"I was sent {len(messages)} messages."}
        if replies < len(turn.steps):
            offered = {tool["function"]["name"] for tool in request["tools"]}
            self.not_offered |= {name for name, _ in turn.steps[replies]} - offered
            calls = [
                {
                    "id": turn.call_id(replies, index),
                    "type": "function",
                    "function": {"name": name, "arguments": json.dumps(values)},
                }
                for index, (name, values) in enumerate(turn.steps[replies])
            ]
            return message | {"content": turn.notes or None, "tool_calls": calls}, turn.tokens
        self.ended.add(turn.name)
        if turn.ending != "answer":
            return turn.ending, 0
        return message | {"content": turn.answer}, 1000


def chunks(message: Json, finish: str, usage: Json) -> Iterator[Json]:
    """A message as a stream, with its text and each call's arguments in two pieces."""
    deltas: list[Json] = [{"role": "assistant", "reasoning_content": message.get("reasoning_content")}]
    if text := message["content"]:
        deltas += [{"content": text[:8]}, {"content": text[8:]}]
    for index, call in enumerate(message.get("tool_calls", ())):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        deltas.append({"tool_calls": [call | {"index": index, "function": {"name": name, "arguments": arguments[:1]}}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": arguments[1:]}}]})
    for delta in deltas:
        yield {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
    yield {"choices": [], "usage": usage}


class Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def log_message(self, format: str, *args: object) -> None:
        """Every line that is printed is the program's own."""

    def send(self, status: int, body: Json | str) -> None:
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if isinstance(body, str) else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self) -> None:
        if self.path == "/v1/models":
            self.send(
                200, {"object": "list", "data": [{"id": MODEL, "object": "model", "context_length": CONTEXT_TOKENS}]}
            )
        else:
            self.send(404, {"error": {"message": "There is no such page."}})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            return self.send(404, {"error": {"message": "There is no such page."}})
        message, tokens = self.server.reply(request)
        if message == "stall":
            self.server.on_stall()
            self.rfile.read()  # This returns when the client hangs up.
            return None
        if isinstance(message, str):  # Clients do not try again after this status, so there is no back-off to wait for.
            return self.send(
                400, {"error": {"message": "The script ends in an error.", "type": "invalid_request_error"}}
            )
        finish = "tool_calls" if "tool_calls" in message else "stop"
        usage = {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}
        head = {"id": "reply", "created": 0, "model": request.get("model", MODEL)}
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            return self.send(200, head | {"object": "chat.completion", "choices": [choice], "usage": usage})
        events = [
            json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks(message, finish, usage)
        ]
        return self.send(200, "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]))
