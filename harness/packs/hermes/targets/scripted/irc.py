"""Runs Hermes's gateway in this process, with its own IRC adapter connected to a server of scripted users.

IRC is the platform that needs no package beyond Hermes's plain dependencies.
"""

import asyncio
import os
import queue
import signal
import socket
import sys
import threading
import time
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from . import hermes

CHANNEL, NICK = "#team", "hermes"
Message = tuple[str, str, str]  # Who says it, to whom (CHANNEL or NICK), and the text.


class Network:
    """An IRC server for one client."""

    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.joined = threading.Event()
        self.heard: list[str] = []  # What the gateway has said.
        self.pongs: queue.Queue[str] = queue.Queue()
        os.environ.update(
            IRC_SERVER="127.0.0.1",
            IRC_PORT=str(self.listener.getsockname()[1]),
            IRC_USE_TLS="false",
            IRC_NICKNAME=NICK,
            IRC_CHANNEL=CHANNEL,
            IRC_ALLOWED_USERS="ann,anna",
        )
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self) -> None:
        self.client = self.listener.accept()[0]
        with suppress(OSError):
            for line in self.client.makefile(encoding="utf-8"):
                command, _, rest = line.strip().partition(" ")
                if command == "USER":
                    self.send(f":server 001 {NICK} :Welcome")
                elif command == "JOIN":
                    self.joined.set()
                elif command == "PONG":
                    self.pongs.put(rest)
                elif command == "PRIVMSG":
                    self.heard.append(rest)
                    print(rest, flush=True)

    def send(self, line: str) -> None:
        self.client.sendall(f"{line}\r\n".encode())

    def catch_up(self) -> None:
        """Lines keep their order, so by the answer to a ping, each side has read all that the other had sent."""
        self.send("PING :caught-up")
        self.pongs.get()

    def say(self, user: str, to: str, text: str) -> None:
        addressed = f"{NICK}: {text}" if to == CHANNEL else text
        self.send(f":{user}!{user}@localhost PRIVMSG {to} :{' '.join(addressed.splitlines())}")
        self.catch_up()


def drop_flood_delay(adapter: Any) -> None:
    """The adapter pauses after each line that it sends, for the sake of public servers."""
    quick = types.SimpleNamespace(**vars(asyncio) | {"sleep": lambda _: asyncio.sleep(0)})
    sys.modules[type(adapter).__module__].asyncio = quick  # type: ignore[attr-defined]


def serve(network: Network, script: Callable[[Any], Iterator[Message]]) -> int:
    """`hermes gateway run`. Each message is sent when the last is dealt with, and then the gateway is stopped.

    `script` is given Hermes's runner, and yields the messages.
    """
    runner_class = hermes.load("gateway.run").GatewayRunner
    start = runner_class.start

    def talk(runner: Any) -> None:
        adapter = next(adapter for platform, adapter in runner.adapters.items() if platform.value == "irc")
        drop_flood_delay(adapter)

        def wait_until_idle() -> None:
            while adapter._active_sessions or runner._running_agents:
                time.sleep(0.02)
            hermes.finish_background_work()
            network.catch_up()

        wait_until_idle()
        for message in script(runner):
            network.say(*message)
            wait_until_idle()
        # This is what `hermes gateway stop` does. Without the marker, the gateway takes the signal for a failure.
        hermes.load("gateway.status").write_planned_stop_marker(os.getpid())
        os.kill(os.getpid(), signal.SIGTERM)

    async def start_with_script(runner: Any) -> Any:
        started = await start(runner)
        if not any(platform.value == "irc" for platform in runner.adapters):
            sys.exit("The gateway did not connect to the scripted IRC server.")
        threading.Thread(target=talk, args=[runner], daemon=True).start()
        return started

    runner_class.start = start_with_script
    return hermes.run("gateway", "run")
