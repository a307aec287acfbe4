"""The processes of one case: starts them, learns of their children and their ends, and suspends them."""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from harness.backends.base import execute
from harness.backends.layout import find_program
from harness.backends.portable import programs
from harness.backends.portable.events import Member
from harness.backends.portable.family import Family
from harness.errors import CannotJudge

SITE = Path(__file__).with_name("site")
_KILLED = -9
_REST_SECONDS = 0.25


def command_of(body: Callable[[], None]) -> tuple[list[str], dict[str, str]]:
    if isinstance(body, partial) and body.func is execute:
        (program, *arguments), environment = body.args
        path = program if os.path.isfile(program) else find_program(program, environment.get("PATH", ""))
        if not path:
            raise CannotJudge(f"there is no program {program}")
        return [path, *arguments], dict(environment)
    packed = pickle.dumps((sys.path, pickle.dumps(body))).hex()
    return [sys.executable, "-P", str(SITE.with_name("body.py")), packed], dict(os.environ)


class Members:
    def __init__(self, family: Family) -> None:
        self.family = family
        self.by_pid: dict[int, Member] = {}
        """This has the processes that have ended too."""
        self._launched: dict[Member, subprocess.Popen[bytes]] = {}
        self._awaiting_agent: set[Member] = set()
        self._frozen: list[Member] | None = None
        self._work: dict[Member, tuple[object, float]] = {}

    def living(self, owner: str | None = None) -> list[Member]:
        return [each for each in self.by_pid.values() if each.status is None and owner in (None, each.owner)]

    def start(
        self, owner: str, command: Sequence[str], cwd: Path, environment: Mapping[str, str], stdio: Sequence[int]
    ) -> Member:
        self.thaw()
        try:
            child = self.family.start(owner, command, cwd, environment, stdio)
        except OSError as error:
            raise CannotJudge(f"{command[0]} could not be started: {error.strerror}") from error
        member = self.adopt(child.pid, owner)
        if not member:
            raise CannotJudge(f"{command[0]} ended as it started, with status {child.wait()}")
        self._launched[member] = child
        if programs.kind_of(command[0], command) == "python":
            self._awaiting_agent.add(member)
        return member

    def adopt(self, pid: int, owner: str) -> Member | None:
        """Starts tracking a process, and returns None if it has gone already."""
        known = self.by_pid.get(pid)
        if known and known.status is None:
            return known
        with suppress(psutil.Error):
            system = psutil.Process(pid)
            parent = self.by_pid.get(system.ppid())
            self.by_pid[pid] = Member(pid, owner, parent, system=system, files_of=self.family.files_of)
            return self.by_pid[pid]
        return None

    def greet(self, member: Member) -> None:
        member.is_seen = True
        self._awaiting_agent -= {each for each in self._awaiting_agent if each.owner == member.owner}

    def discover(self) -> list[Member]:
        found = self.family.newcomers(self.by_pid).items()
        adopted = (self.adopt(pid, owner) for pid, owner in found if pid not in self.by_pid or not self._lingers(pid))
        return [member for member in adopted if member]

    def _lingers(self, pid: int) -> bool:
        return self.family.has_ended(self.by_pid[pid].system)

    def ended(self) -> Iterator[Member]:
        for member in self.living():
            child = self._launched.get(member)
            if (child.poll() is None) if child else not self.family.has_ended(member.system):
                continue
            self.discover()  # Its orphans must be known before it is gone, or it would seem that all had ended.
            member.status = _KILLED if member.was_killed else child.returncode if child else 0
            if member in self._awaiting_agent and not member.was_killed:
                raise CannotJudge(f"{member.owner} ended, with status {member.status}, and no agent had started in it")
            yield member

    def signal(self, member: Member, what: str) -> None:
        if member.status is not None:
            return
        with suppress(psutil.Error):
            if what == "kill":
                member.was_killed = True
                member.system.kill()
            elif what == "stop":
                self.discover()
                self.family.ask_to_stop(member, self.living(member.owner))
            elif member.stopped != (what == "pause"):
                member.stopped = what == "pause"
                if self._frozen is None:
                    if member.stopped:
                        self.family.suspend(member.system)
                    else:
                        member.system.resume()
                else:
                    (self._frozen.remove if member.stopped else self._frozen.append)(member)

    def freeze(self) -> None:
        if self._frozen is not None:
            return
        self._frozen = []
        running = [member for member in self.living() if not member.stopped]
        while running := running or self.discover():
            self._frozen.append(member := running.pop(0))
            with suppress(psutil.Error):
                self.family.suspend(member.system)
        self.family.lift_handles()

    def thaw(self) -> None:
        if self._frozen is not None:
            frozen, self._frozen = self._frozen, None
            self.family.restore_handles()
            for member in frozen:
                with suppress(psutil.Error):
                    member.system.resume()

    def stirred(self, member: Member) -> None:
        self._work.pop(member, None)

    def rests(self, member: Member) -> bool:
        """Guesses whether the process is waiting, from its having made no call and no progress lately."""
        try:
            work = member.system.cpu_times()[:2]
            if self._work.get(member, [None])[0] != work or self.family.is_running(member.system):
                self._work[member] = work, time.monotonic()
        except psutil.Error:
            return False
        return time.monotonic() > self._work[member][1] + _REST_SECONDS

    def close(self) -> None:
        while living := self.living() or self.discover():
            for member in living:
                self.signal(member, "kill")
            if not list(self.ended()):
                time.sleep(0.002)
        self.family.close()
