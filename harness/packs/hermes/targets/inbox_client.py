"""A writer that saves through the reference's gateway: it puts a message in the inbox, and waits for the receipt."""

import ctypes
import json
import os
import select
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

_PIDFD_OPEN = 434  # By number, since some builds of Python, such as conda-forge's, lack the function.
_MOVED_OR_DELETED = 0x40 | 0x80 | 0x200
# A gateway that is down must not keep the case waiting. The write then stays indeterminate.
_PATIENCE_SECONDS = 30
_POLL_SECONDS = 0.01


def say(event: str, **fields: object) -> None:
    print(json.dumps({"event": event, **fields}), flush=True)


def gateway_of(home: Path) -> int | None:
    """A descriptor that becomes readable when the gateway ends."""
    try:
        pid = json.loads((home / "gateway.pid").read_bytes())["pid"]
    except (OSError, ValueError):
        return None
    descriptor: int = ctypes.CDLL(None).syscall(_PIDFD_OPEN, pid, 0)
    return descriptor if descriptor >= 0 else None


def wait_until_taken(changes: int, home: Path, message: Path) -> None:
    if (gateway := gateway_of(home)) is None:
        return
    while message.exists() and select.select([changes, gateway], [], [], _PATIENCE_SECONDS)[0] == [changes]:
        os.read(changes, 65536)
    os.close(gateway)


def poll_until_taken(home: Path, message: Path) -> None:
    import psutil

    with suppress(OSError, ValueError, psutil.Error):
        gateway = psutil.Process(json.loads((home / "gateway.pid").read_bytes())["pid"])
        for _ in range(int(_PATIENCE_SECONDS / _POLL_SECONDS)):
            if not os.path.exists(message) or not gateway.is_running():
                return
            time.sleep(_POLL_SECONDS)


def waiter(inbox: Path, home: Path) -> Callable[[Path], None]:
    if sys.platform != "linux":
        return partial(poll_until_taken, home)
    libc = ctypes.CDLL(None)
    changes = libc.inotify_init()
    libc.inotify_add_watch(changes, bytes(inbox), _MOVED_OR_DELETED)
    return partial(wait_until_taken, changes, home)


def main(home: Path) -> None:
    inbox = home / "gateway/inbox"
    inbox.mkdir(parents=True, exist_ok=True)
    wait = waiter(inbox, home)
    say("ready")
    for request in map(json.loads, sys.stdin):
        values = {"session_id": request["session"], "role": "user", "content": request["text"]}
        session = {"table": "sessions", "key": ["id"], "values": {"id": request["session"]}, "shared": True}
        say("intent", rows=[session, {"table": "messages", "key": ["session_id"], "values": values}])
        draft, message = inbox / ".draft", inbox / f"{request['id']}.json"
        draft.write_text(json.dumps({"format": 1, "id": request["id"], **values}))
        draft.rename(message)
        wait(message)
        say("acknowledged" if (home / "gateway/acks" / message.name).exists() else "indeterminate")
        say("ready")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
