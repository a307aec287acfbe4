"""Keeps a target's accidents inside its case. This is no sandbox: C code in the target goes around it."""

import errno
import ipaddress
import os
import re
from contextlib import suppress
from pathlib import Path

import psutil

from harness.backends.base import Fence, Supervisor
from harness.backends.events import Answer, Call, Decision, ops
from harness.backends.portable import programs
from harness.backends.portable.agent.files import CHANGING
from harness.backends.portable.events import ReportedCall
from harness.errors import CannotJudge

_HARMLESS = re.compile(r"(?i)/dev/(null|zero|u?random|tty)$|/proc/\d+/|//\./(nul$|pipe/(pyc|python-pipe)-)")
_REFUSALS_KEPT = 20


class AgentFence(Fence):
    """Refuses changes outside `folder`, signals and connections to other processes, and stray programs."""

    order = 0
    ops = ops("open", "truncate", "rename", "link", "symlink", "unlink", "mkdir", "rmdir", "attributes") | ops(
        "signal", "connect", "bind", "exec"
    )

    def __init__(self, supervisor: Supervisor, folder: Path) -> None:
        self.refused = {}
        self._supervisor, self._folder = supervisor, folder.resolve()
        self._events: set[str] = set()

    def before(self, call: Call) -> Decision:
        assert isinstance(call, ReportedCall)
        if call.op == "signal":
            return self._signal(call.report["pid"], call.flags)
        if call.op == "exec":
            return self._start(call)
        if name := call.report.get("event"):
            self._events |= {name} if call.op == "bind" else set()
            return None if name in self._events else self._refuse(errno.ENOENT, f"the event {name}")
        if "host" in call.report:
            return self._internet(call.op, call.report["host"], call.report["port"])
        if (call.op == "open" and not call.flags & CHANGING) or (call.op == "mkdir" and os.path.lexists(call.path)):
            return None
        for path in filter(None, (call.other, call.path)):
            if not self._is_inside(path) and not _HARMLESS.match(path):
                # A hard link would let a later write reach outside. EXDEV makes programs copy instead.
                code = errno.EXDEV if (call.op, path) == ("link", call.path) else errno.EROFS
                return self._refuse(errno.ENOENT if call.op == "connect" else code, f"{call.op} {path}")
        return None

    def _is_inside(self, path: str) -> bool:
        return Path(path).is_relative_to(self._folder)

    def _refuse(self, code: int, what: str) -> Answer:
        if len(self.refused) < _REFUSALS_KEPT and "__pycache__" not in what:
            self.refused[what] = None
        return Answer(-code)

    def _signal(self, pid: int, number: int) -> Decision:
        # Every launch starts a group, so a group is ours if its leader was, and group 0 always is.
        process = self._supervisor.process_of(abs(pid)) if pid != -1 else None
        # With no private process table, the id of a process that has ended may be a stranger's by now.
        if pid == 0 or (process and (process.status is None or pid < 0)):
            return None
        return self._refuse(errno.ESRCH, f"signal to process {pid}") if number and not process else Answer(-errno.ESRCH)

    def _start(self, call: ReportedCall) -> Decision:
        words = call.command_line()
        kind = programs.kind_of(call.path, words)
        if kind == "manager" or not os.path.isfile(call.path):
            return self._refuse(errno.ENOENT, f"start of {words[0]}") if kind == "manager" else Answer(-errno.ENOENT)
        if kind == "other" and not programs.is_unfenced():
            raise CannotJudge(programs.refusal(call.path))
        if kind == "tool" and (outside := self._place_outside(call.report["folder"], words)):
            return self._refuse(errno.EROFS, f"start of {words[0]} on {outside}")
        return None

    def _place_outside(self, folder: str, words: list[str]) -> str | None:
        """Returns an argument that names a place outside. A word that is no path resolves inside, and so is allowed."""
        for before, word in zip(words, [*words[1:], "."], strict=True):
            place = os.path.join(folder, word.partition("=")[2] if word.startswith("--") else word)
            if before == "--python":
                # An environment's interpreter is a link to one outside, and a new one is made from one outside.
                place = folder if "venv" in words[:4] else os.path.dirname(place)
            if not self._is_inside(place := os.path.realpath(place)):
                return place
        return None

    def _internet(self, op: str, host: str, port: int) -> Decision:
        is_local = host == "localhost"
        with suppress(ValueError):
            is_local = ipaddress.ip_address(host).is_loopback
        if op == "bind":
            allowed = is_local or (host in ("", "0.0.0.0", "::") and not port)
            return None if allowed else self._refuse(errno.EADDRNOTAVAIL, f"listening on {host} port {port}")
        if is_local and port in self._ports():
            return None
        return self._refuse(errno.ECONNREFUSED if is_local else errno.ENETUNREACH, f"connection to {host} port {port}")

    def _ports(self) -> set[int]:
        ports: set[int] = set()
        for process in self._supervisor.living():
            with suppress(psutil.Error):
                ports |= {each.laddr.port for each in psutil.Process(process.pid).net_connections() if each.laddr}
        return ports
