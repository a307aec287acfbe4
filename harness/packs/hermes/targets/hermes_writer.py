"""A writer that saves through Hermes's own `SessionDB`, or in the role of an agent, through whole turns.

It runs in Hermes's interpreter, and imports none of ours but the folder `scripted`, which is beside it.
"""

import json
import sqlite3
import sys
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from pathlib import Path
from typing import Any


def say(event: str, **fields: object) -> None:
    print(json.dumps({"event": event, **fields}), flush=True)


def main(stack: ExitStack, database: str, role: str) -> None:
    open_store = import_module("hermes_state").SessionDB
    store: Any = None
    sessions = set()
    if role != "cron":
        try:
            store = open_store(db_path=Path(database))
        except Exception as error:  # It tries again at each write, where a refusal goes in the ledger.
            print(error, flush=True)
            # The scenario counts on a holder, and one that had started before the damage would still be connected.
            with suppress(sqlite3.Error):
                held = stack.enter_context(closing(sqlite3.connect(f"{Path(database).as_uri()}?mode=rw", uri=True)))
                held.executescript("SELECT 1 FROM sqlite_master")
    say("ready")
    for request in map(json.loads, sys.stdin):
        session, text = request["session"], request["text"]
        message = {"session_id": session, "role": "user", "content": text}
        holder = {"table": "sessions", "key": ["id"], "values": {"id": session}, "shared": True}
        say("intent", rows=[holder, {"table": "messages", "key": ["session_id"], "values": message}])
        try:
            store = store or open_store(db_path=Path(database))
            if session not in sessions:
                store.create_session(session, role)
                sessions.add(session)
            store.append_message(session, "user", content=text)
            say("acknowledged")
        except Exception as error:
            say("indeterminate", error=str(error))
        if store and role == "cron":
            store.close()
            store = None
        say("ready")
    if store:
        store.close()


if __name__ == "__main__":
    if sys.argv[2].startswith("agent"):
        sys.path.insert(0, str(Path(__file__).parent))
        sys.exit(import_module("scripted.writer").main(*sys.argv[1:]))
    with ExitStack() as connections:
        main(connections, *sys.argv[1:])
