"""The JSON-RPC methods that the desktop app and the TUI call, as commands."""

import inspect
import json
import queue
import re
import sys
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from . import hermes
from .model import Json
from .schemas import add_command

# The methods have no schemas. What a handler wraps a parameter in, or checks it for, tells its type.
PARAMETER = re.compile(r"""(?:(\w+)\()?params(?:\.get\(|\[)["'](\w+)["']""")
CHECKED = re.compile(r"isinstance\((\w+), (bool|int|float)\)")
TYPES = {"bool": "boolean", "is_truthy_value": "boolean", "int": "integer", "float": "number", "str": "string"}
IN_A_SESSION = re.compile(r"\b_sess\w*\(params|\b_sessions\.get\(")


def server() -> Any:
    """On import, it takes the standard output for its protocol."""
    output, module = sys.stdout, hermes.load("tui_gateway.server")
    sys.stdout = output
    return module


def source_of(handler: Any) -> str:
    """With that of the handler inside, if it is only a wrapper."""
    inner = [each.cell_contents for each in handler.__closure__ or ()]
    return "".join([inspect.getsource(handler), *map(source_of, filter(inspect.isfunction, inner))])


def add_methods(parent: ArgumentParser, wanted: str) -> None:
    """All of them, unless one is `wanted`."""
    commands = parent.add_subparsers(dest="handler", required=True)
    for method, handler in server()._methods.items():
        name = re.sub(r"[._]", "-", method)
        if wanted and name != wanted:
            continue
        source = source_of(handler)
        is_in_a_session, found = bool(IN_A_SESSION.search(source)), PARAMETER.findall(source)
        properties: Json = {key: {} for _, key in found} | {k: {"type": TYPES[by]} for by, k in found if by in TYPES}
        for key, kind in CHECKED.findall(source):
            properties |= {key: {"type": TYPES[kind]}} if key in properties else {}
        if is_in_a_session:
            properties.pop("session_id", None)
        parser = add_command(
            commands, name, method, {"properties": properties}, method=method, is_in_a_session=is_in_a_session
        )
        if is_in_a_session:
            parser.add_argument("--resume", metavar="SESSION", help="the id of a session to go on with")


def finish_turn(session: Json) -> None:
    """The thread that waits for the agent hands over to another, which the session names before it has started."""
    ended = None
    while (thread := session.get("_run_thread")) not in (None, ended):
        with suppress(RuntimeError):
            thread.join()
            ended = thread


class Client:
    """It is the server's transport, too."""

    def __init__(self) -> None:
        self.server, self.responses = server(), queue.Queue[Json]()

    def write(self, frame: Json) -> bool:
        if "id" in frame:
            self.responses.put(frame)
        return True

    def close(self) -> None:
        """Nothing is held."""

    def call(self, method: str, params: Json) -> Any:
        """Gives the result, or None for an error, once any turn that the call has started is over."""
        response = self.server.dispatch({"jsonrpc": "2.0", "id": method, "method": method, "params": params}, self)
        response = response or self.responses.get()
        print(method, json.dumps(response.get("error", response.get("result")), default=str), flush=True)
        for session in list(self.server._sessions.values()):
            finish_turn(session)
        hermes.finish_background_work()
        return None if "error" in response else response.get("result", {})

    def open(self, stored: str | None) -> Json:
        """Gives the parameters that name the live session."""
        result = self.call("session.resume", {"session_id": stored}) if stored else self.call("session.create", {})
        if not result:
            sys.exit("The session could not be opened.")
        return {"session_id": result["session_id"]}
