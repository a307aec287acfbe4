"""What passes between an agent and the supervisor: dictionaries, each behind the case's secret and a length."""

from __future__ import annotations

import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SETTINGS = "HERMES_HARNESS_AGENT"
"""The variable that holds the secret, port, ops, owner and folder. It also marks a process as the case's."""
STREAM = "stream"
"""The path of a write to a standard stream that is no file."""

_VERSION = 2  # Of marshal's format. The two ends may be different Pythons.


def pack(secret: str, message: dict[str, Any]) -> bytes:
    body = marshal.dumps(_plain(message), _VERSION)
    return secret.encode() + len(body).to_bytes(4, "big") + body


def _plain(value: Any) -> Any:
    """Converts subclasses, such as an enum of flags or `subprocess`'s handles, to base types that marshal accepts."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    if isinstance(value, str):
        return "".join(value)
    return int(value) if isinstance(value, int) else value


def unpack(secret: str, received: bytes) -> dict[str, Any] | None:
    """Returns the message, or None until it is whole.

    Each end waits for an answer, so there is never a second message.
    """
    start = len(secret) + 4
    if len(received) < start:
        return None
    if not received.startswith(secret.encode()):
        raise ConnectionError("a stranger has connected")
    if len(received) < start + int.from_bytes(received[start - 4 : start], "big"):
        return None
    message: dict[str, Any] = marshal.loads(received[start:])
    return message
