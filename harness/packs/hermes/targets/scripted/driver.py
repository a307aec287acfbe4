"""The conversations that `hermes_turns.py` plays, and its check that each turn took place."""

import os
import shutil
import signal
import sys
import tempfile
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NoReturn

from . import dashboard, desktop, hermes, irc, surroundings
from .hermes import TOOLSETS
from .irc import CHANNEL, NICK
from .model import CONTEXT_TOKENS, UNSCRIPTED, Call, Json, ScriptedModel, Turn
from .parser import build_parser
from .schemas import given_values

# Hermes stores the model's address with each session, so the port is fixed. The rest are for runs side by side.
PORTS = range(18080, 18100)
SECONDS_MAX = 240
Line = tuple[str, str, Turn | str]  # Who says it, to whom, and a turn or a slash command.


def opening(topic: str, user: str) -> list[Turn]:
    """Two turns: one with two calls in one reply and then a third, and one with none."""
    note = ("memory", {"action": "add", "target": "memory", "content": f"{user} cares about {topic}."})
    plan = ("todo", {"todos": [{"id": "1", "content": f"Look after {topic}", "status": "completed"}]})
    return [
        Turn(f"{user}-1", f"Remember that I care about {topic}.", steps=[[note, plan], [("todo", {})]]),
        Turn(f"{user}-2", "What did I say? Answer in café English ☕."),
    ]


def middle(variant: str, user: str) -> list[Turn]:
    look: list[list[Call]] = [[("todo", {})]]
    if variant == "compress":
        long = [Turn(f"{user}-long-{number}", steps=look, padding=400) for number in range(4)]
        return [*long, Turn(f"{user}-full", steps=look, tokens=CONTEXT_TOKENS - 1000)]
    if variant in ("error", "interrupt"):
        return [Turn(f"{user}-{variant}", steps=look, ending="error" if variant == "error" else "stall")]
    return []


def slash_line(options: Namespace) -> str:
    words, flags = options.words, getattr(options, "flags", None) or []
    return " ".join(filter(None, [f"/{options.slash}", options.first, *words, *flags]))


class Driver:
    def __init__(self) -> None:
        self.folder, self.pid = tempfile.mkdtemp(prefix="turns-"), os.getpid()
        self.owed: list[str] = []  # The names of the turns that must take place.
        self.owes_summary = False
        self.model = self.start_model()
        hermes.configure(self.folder, self.model, {})
        # Hermes leaves through `os._exit` in its gateway and its one-shot mode.
        self.exit, os._exit = os._exit, self.leave
        watchdog = threading.Timer(SECONDS_MAX, self.give_up)
        watchdog.daemon = True
        watchdog.start()

    @staticmethod
    def start_model() -> ScriptedModel:
        for port in PORTS:
            try:
                return ScriptedModel(port)
            except OSError as error:
                refusal = error
        sys.exit(f"The scripted model cannot listen on loopback: {refusal}")

    def give_up(self) -> None:
        os.write(2, f"Hermes did not finish in {SECONDS_MAX} seconds.\n".encode())
        self.leave(1)

    def leave(self, status: int) -> NoReturn:
        self.exit(self.judge(status) if os.getpid() == self.pid else status)

    def judge(self, status: int) -> int:
        problems = [f"Turn {name} did not take place." for name in self.owed if name not in self.model.ended]
        problems += [f"Hermes did not offer the tool {name}." for name in sorted(self.model.not_offered)]
        if self.owes_summary and not self.model.summarized:
            problems.append("The conversation was not compressed.")
        os.write(2, "".join(f"{problem}\n" for problem in problems).encode())
        shutil.rmtree(self.folder, ignore_errors=True)
        return status or int(bool(problems))

    def prepare(self, turns: Iterable[Turn], variant: str = "plain", **settings: object) -> None:
        self.owed += [turn.name for turn in turns]
        self.owes_summary = variant == "compress"
        if self.owes_summary:  # By default, the last 20 messages and a fifth of the context are left as they are.
            settings["compression"] = {
                "enabled": True,
                "protect_last_n": 4,
                "target_ratio": 0.1,
                "threshold_tokens": 40_000,
            }
        hermes.configure(self.folder, self.model, settings)

    def chat(self, options: Namespace) -> int:
        words = ["--toolsets", ",".join(TOOLSETS), *(["--resume", options.resume] if options.resume else [])]
        words += ["--continue"] if options.latest else []
        first, second = opening(options.topic, "user")
        if options.mode == "interactive":
            turns = [first, *middle(options.variant, "user"), second]
            self.prepare(turns, options.variant)
            return hermes.converse(self.model, lambda _: (turn.text for turn in turns), *words)
        turn = [first, *middle(options.variant, "user")][-1]
        self.prepare([turn])
        self.model.on_stall = lambda: os.kill(self.pid, signal.SIGINT)
        if options.mode == "oneshot":
            return hermes.run(*words, "--oneshot", turn.text)
        return hermes.run("chat", *words, *(["--quiet"] if options.mode == "quiet" else []), "--query", turn.text)

    def tool(self, options: Namespace) -> int:
        turn = Turn("tool", f"Please use {options.tool}.", steps=[[(options.tool, given_values(options))]])
        # Some tools, such as the board's, are offered only to a profile whose settings name them.
        self.prepare([turn], toolsets=[options.toolset])
        status = hermes.converse(self.model, lambda _: iter([turn.text]), "--toolsets", options.toolset)
        print(*self.model.results.values(), sep="\n")
        return status

    def slash(self, options: Namespace) -> int:
        turns, last = opening("the garden", "user"), Turn("user-last")
        self.prepare(turns)

        def lines(_: object) -> Iterator[str]:
            yield from (turn.text for turn in turns)
            yield slash_line(options)
            self.owed.append(last.name)  # Only now, since the command may end the session.
            yield last.text

        # What an earlier slash command has set up, such as a goal, mostly belongs to its session.
        resume = ["--resume", options.resume] if options.resume else [] if options.new else ["--continue"]
        return hermes.converse(self.model, lines, "--toolsets", ",".join(TOOLSETS), *resume)

    def gateway(self, options: Namespace) -> int:
        variant = getattr(options, "variant", "plain")
        topic = getattr(options, "topic", "the garden")
        first, second = opening(topic, "ann")
        script: list[Line] = [("ann", NICK, first), ("anna", NICK, Turn("anna-1"))]
        if options.action == "slash":
            script += [("ann", NICK, second), ("ann", NICK, slash_line(options))]
        else:
            script += [("anna", CHANNEL, Turn("team-1")), *(("ann", NICK, turn) for turn in middle(variant, "ann"))]
        ending: list[Line] = [("ann", NICK, Turn("ann-last")), ("anna", NICK, Turn("anna-last"))]
        script = (
            ending if getattr(options, "restarted", False) else script if variant == "restart" else [*script, *ending]
        )
        settings: Json = {"platform_toolsets": {"irc": TOOLSETS}}
        self.prepare([], variant, **settings)
        network = irc.Network()
        self.model.on_stall = lambda: network.say("ann", NICK, "/stop")

        def messages(_: object) -> Iterator[irc.Message]:
            may_refuse = False  # After a command such as /pause, the gateway is right to take no turn.
            for user, to, said in script:
                if isinstance(said, Turn):
                    self.owed += [] if may_refuse else [said.name]
                    yield user, to, said.text
                    continue
                heard, may_refuse = len(network.heard), True
                yield user, to, said
                if any("/approve" in line and "/cancel" in line for line in network.heard[heard:]):
                    yield user, to, "/approve"

        self.owed += [said.name for _, _, said in script[:1] if isinstance(said, Turn)]
        return irc.serve(network, messages)

    def web(self, options: Namespace) -> int:
        self.prepare([])
        return dashboard.request(options.route, given_values(options))

    def desktop(self, options: Namespace) -> int:
        turns = opening("the garden", "user") if options.is_in_a_session else []
        self.prepare(turns, platform_toolsets={"cli": TOOLSETS})
        client = desktop.Client()
        if not turns:
            return int(client.call(options.method, given_values(options)) is None)
        session = client.open(options.resume)
        for turn in turns:
            client.call("prompt.submit", session | {"text": turn.text})
        result = client.call(options.method, given_values(options) | session)
        client.call("prompt.submit", session | {"text": Turn("user-last").text})  # The call may have ended the session.
        client.call("session.close", session)
        return int(result is None)

    def cron(self, options: Namespace) -> int:
        self.prepare([], platform_toolsets={"cron": TOOLSETS})
        jobs = hermes.load("cron.jobs")
        for job in jobs.list_jobs() if options.all else ():
            jobs.trigger_job(job["id"])
            if not job.get("no_agent"):
                self.owed = [UNSCRIPTED]
        return hermes.run("cron", "tick")


def enter_profile(words: list[str]) -> None:
    """Hermes reads its home as it is imported, which is before the whole command line can be parsed."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-p", dest="profile")
    if profile := parser.parse_known_args(words[:2])[0].profile:
        home = Path(os.environ["HERMES_HOME"])
        home = home if profile == "default" else home / "profiles" / profile
        if not home.is_dir():
            sys.exit(f"There is no profile {profile}.")
        os.environ["HERMES_HOME"] = str(home)


def main() -> int:
    words = sys.argv[1:]
    enter_profile(words)
    # The gateway's first life is a child's, forked before anything of Hermes is imported.
    child = (
        os.fork()
        if "gateway chat" in " ".join(words) and "--variant restart" in " ".join(words).replace("=", " ")
        else 0
    )
    if child and (failure := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])):
        return failure
    surroundings.simplify()
    driver = Driver()
    try:
        options = build_parser(words).parse_args(words, Namespace(restarted=bool(child)))
        status: int = getattr(driver, options.command)(options)
        hermes.finish_background_work()
        return driver.judge(status)
    finally:
        shutil.rmtree(driver.folder, ignore_errors=True)
