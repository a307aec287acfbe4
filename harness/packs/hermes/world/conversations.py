"""The rows of a synthetic history: sessions one after another in time, each with its messages."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from harness.world.texts import LANGUAGES, lines, passage

Row = dict[str, str | int | float | None]

INDEXED_BYTES_MEAN = 700
"""Of a message at full scale, measured."""
_SOURCES = ("cli", "cli", "cli", "telegram", "discord", "cron", "tui")
_MODELS = ("nous/hermes-4-405b", "nous/hermes-4-70b", "local/qwen3-32b")
_TOOLS = ("terminal", "read_file", "search_files", "patch")
_SECONDS_PER_MESSAGE = 40


@dataclass(frozen=True, kw_only=True)
class Past:
    seed: str
    sessions: int
    messages: int
    begins: float
    ends: float


@dataclass(kw_only=True)
class Lengths:
    """How long the next texts are: short, to keep cases cheap, unless a writer that aims at a size adjusts them."""

    indexed_scale: float = 0.3
    reasoning_mean: float = 150
    allowance: float = float("inf")
    """Bytes still to spend. One text takes only a part, so that the long tail cannot overshoot the size."""

    def draw(self, random: Random, mean: float, *, cost: int) -> int:
        """`cost` is the most bytes of file that one character takes."""
        length = min(mean * _long_tail(random), self.allowance / cost / 4, 2**23 / cost)
        self.allowance -= length
        return max(int(length), 0)


class Conversations:
    def __init__(self, history: Past, lengths: Lengths) -> None:
        self._history = history
        self._lengths = lengths
        self._random = Random(history.seed)
        self._message_id = 0

    def rows(self, until: float) -> Iterator[tuple[str, Row]]:
        """Each row with its table, for the sessions that ended by `until`. A session follows its messages."""
        history, random = self._history, self._random
        parent, first_suffix = None, random.getrandbits(24)
        for number in range(history.sessions):
            count = self._message_count(history.sessions - number)
            started, ended = self._times(number, count)
            if ended > until:
                return
            # The multiplier is odd, so the suffix differs even between sessions that start in the same second.
            suffix = (first_suffix + number * 0x9E3779) % 2**24
            session_id = f"{time.strftime('%Y%m%d_%H%M%S', time.gmtime(started))}_{suffix:06x}"
            tool_calls = tokens = 0
            for message in self._messages(session_id, count, started, ended):
                tool_calls += message["role"] == "tool"
                tokens += int(message["token_count"] or 0)
                yield "messages", message
            continues = random.random() < 0.15 and number + 1 < history.sessions
            usage: Row = {
                "model": random.choice(_MODELS),
                "api_call_count": count // 2,
                "input_tokens": tokens * 3,
                "output_tokens": tokens // 2,
                "estimated_cost_usd": round(tokens * 4e-6, 6),
            }
            yield "session_model_usage", usage | {"session_id": session_id, "first_seen": started, "last_seen": ended}
            session: Row = {
                "id": session_id,
                "source": random.choice(_SOURCES),
                "system_prompt": passage(random, "reasoning", 300),
                "parent_session_id": parent,
                "started_at": started,
                "ended_at": ended,
                "end_reason": "compression" if continues else "user_exit",
                "message_count": count,
                "tool_call_count": tool_calls,
                "title": f"{random.choice(lines('titles'))} ({number + 1})",
            }
            yield "sessions", usage | session
            parent = session_id if continues else None

    def _message_count(self, sessions_left: int) -> int:
        left = self._history.messages - self._message_id
        if sessions_left == 1:
            return left
        wanted = round(left / sessions_left * _long_tail(self._random))
        return min(max(wanted, 1), max(left - sessions_left + 1, 1), left)

    def _times(self, number: int, count: int) -> tuple[float, float]:
        """Sessions never overlap, and the last one ends with the history, so any older snapshot lacks something."""
        history = self._history
        slot = (history.ends - history.begins) / max(history.sessions - 1, 1)
        slots_back = history.sessions - 1 - number
        ended = history.ends - slot * (slots_back + (self._random.random() / 2 if slots_back else 0))
        return round(ended - min((count + 1) * _SECONDS_PER_MESSAGE, slot / 2), 3), round(ended, 3)

    def _messages(self, session_id: str, count: int, started: float, ended: float) -> Iterator[Row]:
        random = self._random
        language = random.choice(LANGUAGES)
        role, tool, call_id = "user", None, None
        for position in range(count):
            self._message_id += 1
            calls = reasoning = finish_reason = None
            if role == "user":
                content, next_role = self._indexed(language, 150), "assistant"
            elif role == "tool":
                content, next_role = self._indexed("output", 1300), "assistant"
            else:
                reasoning = passage(
                    random, "reasoning", self._lengths.draw(random, self._lengths.reasoning_mean, cost=1)
                )
                if position + 1 < count and random.random() < 0.5 * min(self._lengths.indexed_scale * 10, 1):
                    tool, call_id = random.choice(_TOOLS), f"call_{random.getrandbits(48):012x}"
                    content, calls = self._indexed(language, 80), self._tool_calls(tool, call_id)
                    finish_reason, next_role = "tool_calls", "tool"
                else:
                    content = self._indexed("code" if random.random() < 0.25 else language, 800)
                    finish_reason, next_role = "stop", "user"
            yield {
                "id": self._message_id,
                "session_id": session_id,
                "role": role,
                "content": content,
                "tool_call_id": call_id if role == "tool" else None,
                "tool_calls": calls,
                "tool_name": tool if role == "tool" else None,
                "timestamp": started + (ended - started) * (position + 1) / (count + 1),
                "token_count": len(content) // 4 + 1,
                "finish_reason": finish_reason,
                "reasoning": reasoning or None,
            }
            role = next_role

    def _indexed(self, kind: str, mean: int) -> str:
        length = self._lengths.draw(self._random, mean * self._lengths.indexed_scale, cost=16)
        return passage(self._random, kind, length + 8)

    def _tool_calls(self, tool: str, call_id: str) -> str:
        arguments = json.dumps({"path": self._random.choice(lines("paths"))})
        return json.dumps([{"id": call_id, "type": "function", "function": {"name": tool, "arguments": arguments}}])


def _long_tail(random: Random) -> float:
    """A factor with a mean of 1, which passes 10 about once in 400 draws."""
    return random.lognormvariate(-0.5, 1)
