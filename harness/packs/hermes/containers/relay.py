"""The two ends of a writer that lives in another container. A socket on the shared volume carries its protocol.

`stand-in` runs beside the target, as the case's writer. `writer` runs in the other container, and takes the locks.
"""

import os
import selectors
import socket
import sys
from pathlib import Path

from harness.engine.actors.base import Place
from harness.packs.hermes.writers import Gateway

VOLUME = Path("/harness/tmp")
# This is a FIFO. The stand-in may write nothing outside its case, but opening this to read wakes the writer.
_BELL = VOLUME / "bell"
_SOCKET = "writer.socket"


def writer() -> None:
    os.mkfifo(_BELL)
    print("ready", flush=True)
    while True:
        with _BELL.open("wb"):
            (address,) = VOLUME.rglob(_SOCKET)
            os.chdir(address.parent)  # A socket's path may have only 108 bytes.
            connection = socket.socket(socket.AF_UNIX)
            connection.connect(_SOCKET)
            address.unlink()
        with connection:
            if (child := os.fork()) == 0:
                os.dup2(connection.fileno(), 0)
                os.dup2(connection.fileno(), 1)
                database = Path(os.fsdecode(connection.recv(4096)))
                Gateway(start="gateway").play(Place(database.parent, database))
                os._exit(0)
        os.waitpid(child, 0)


def stand_in(database: Path) -> None:
    os.chdir(database.parent)
    # The open file takes no lock. It is how the harness knows that the database is held.
    with database.open("rb"), socket.socket(socket.AF_UNIX) as listener:
        listener.bind(_SOCKET)
        listener.listen()
        _BELL.read_bytes()
        connection, _ = listener.accept()
        connection.sendall(os.fsencode(database))
        _carry(connection)


def _carry(connection: socket.socket) -> None:
    with selectors.DefaultSelector() as selector:
        selector.register(0, selectors.EVENT_READ)
        selector.register(connection, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select():
                data = os.read(key.fd, 2**16)
                if key.fd != 0 and not data:
                    return
                if key.fd != 0:
                    os.write(1, data)
                elif data:
                    connection.sendall(data)
                else:
                    selector.unregister(0)
                    connection.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    if sys.argv[1] == "writer":
        writer()
    else:
        stand_in(Path(sys.argv[2]))
