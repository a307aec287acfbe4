"""Applies the Windows sharing model to the calls that processes make in the home."""

import errno
import os
from collections.abc import Callable

from harness.backends import backend
from harness.backends.events import Answer, Call, Decision, Op, Watcher, ops
from harness.engine.faults import windows
from harness.engine.faults.base import Fault, Site
from harness.engine.faults.windows import READ_WRITE, Access, Handle
from harness.scenario.calls import describe_call

_ACCESS = {os.O_RDONLY: Access.READ, os.O_WRONLY: Access.WRITE, os.O_RDWR: READ_WRITE}


class WindowsSharing(Fault):
    """Held files cannot be deleted, renamed or replaced. Starting a scanner turns this on by itself."""

    range_locks: bool = False
    """Whether reads and writes are checked against a scanner's locked range too, which slows them."""

    ability = "emulate sharing"

    def needs(self) -> frozenset[Op]:
        rules = ops() if backend().has_share_modes else ops("open", "unlink", "rename", "truncate")
        return rules | (ops("read", "write") if self.range_locks else ops())

    def describe(self) -> str:
        return "Windows sharing rules apply"

    def arm(self, site: Site) -> Watcher:
        site.fired("the rules are in place")
        return _Sharing(site, self.needs())


class _Sharing(Watcher):
    def __init__(self, site: Site, watched: frozenset[Op]) -> None:
        self.ops = watched
        self._site = site

    def before(self, call: Call) -> Decision:
        inside = f"{self._site.root.as_posix()}/"
        if not call.path.startswith(inside) and not call.other.startswith(inside):
            return None
        code = self._windows_error(call)
        if not code:
            return None
        self._site.fired(f"{call.process.owner}: {describe_call(call, self._site.root)} refused, Windows error {code}")
        # These are the errnos that Python on Windows reports for those codes.
        return Answer(-errno.EINVAL if code == windows.FILE_IS_MAPPED and call.op == "open" else -errno.EACCES)

    def _windows_error(self, call: Call) -> int:
        if call.op == "rename" and os.path.isdir(call.path):
            return windows.rename_folder(self._holders(call, lambda path: path.startswith(f"{call.path}/")))
        if call.op == "open" and (call.flags & getattr(os, "O_PATH", 0) or not os.path.isfile(call.path)):
            return 0
        holders = self._holders(call, call.path.__eq__)
        if call.op == "open":
            new = self._handle(call.process.owner, call.flags)
            return windows.open_file(holders, new, truncating=bool(call.flags & os.O_TRUNC))
        if call.op == "truncate":
            opened = windows.open_file(holders, Handle(Access.WRITE)) if call.descriptor < 0 else 0
            return opened or (windows.shrink(holders) if holders and call.length < os.path.getsize(call.path) else 0)
        if call.op in ("read", "write"):
            return windows.transfer(holders, None, call.position(), call.length, writing=call.op == "write")
        replaced = self._holders(call, call.other.__eq__) if call.op == "rename" else []
        return windows.delete_or_rename(holders) or windows.replace(replaced)

    def _handle(self, owner: str, flags: int) -> Handle:
        return self._site.declared_handles.get(owner) or Handle(
            _ACCESS.get(flags & (os.O_WRONLY | os.O_RDWR), Access.NONE)
        )

    def _holders(self, call: Call, wanted: Callable[[str], bool]) -> list[Handle]:
        """Returns other processes' handles.

        The caller's are left out, since SQLite unlinks its open `-shm` only on Linux.
        """
        holders = []
        for process in self._site.tracer.living():
            if process is call.process:
                continue
            for file in process.open_files():
                if wanted(file.path) and not os.path.isdir(file.path):
                    holders.append(self._handle(process.owner, file.flags()))
            if (call.op == "truncate" or call.flags & os.O_TRUNC) and call.path in process.mapped_files():
                holders.append(windows.mapping_left_by(writable=False))
        return holders
