"""Keeps a target's accidents inside its case. This is no sandbox: a hostile program can race these checks."""

import errno
import ipaddress
import os
import re
import socket
import sys
from pathlib import Path

from harness.backends.base import Fence, Supervisor
from harness.backends.events import Answer, Call, Decision, ops
from harness.backends.linux import isolation, kernel, procfs
from harness.backends.linux.decode import AT_CWD, resolve, signed
from harness.backends.linux.listings import put_in_order
from harness.backends.linux.sockets import LOOPBACK_ONLY, REUSE_ADDRESS, OptionSetter, SocketOption

_CHANGING_OPEN = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Writing to these leaves nothing behind. The semaphores are how Python's multiprocessing makes a lock.
_HARMLESS = re.compile(r"/dev/(null|zero|full|u?random|tty|ptmx|pts/\d+|shm/sem\..*)$|/proc/\d+/|/memfd:|(?!/)")
# Programs count on these. The other files of process 1 would reveal the harness, or the machine's own init.
_OF_PROCESS_ONE = ("/proc/1/stat", "/proc/1/status")
_ADDRESS_MAX, _MESSAGE_HEADER_SIZE, _MESSAGES_MAX = 128, 64, 1024


class Confinement(Fence):
    """Refuses changes outside `folder`, and hides other processes from listings, signals and connections.

    It also gives folder listings an order that does not depend on the machine.
    """

    order = 0
    ops = ops("open", "truncate", "rename", "link", "symlink", "unlink", "mkdir", "rmdir", "mknod", "attributes") | ops(
        "signal", "connect", "bind", "listen"
    )
    names = frozenset({"getdents64"})

    def __init__(self, tracer: Supervisor, folder: Path) -> None:
        self.refused = {}
        self._tracer = tracer
        self._inside = f"{folder.resolve()}/"
        self._abstract_sockets: set[bytes] = set()
        self._socket_options = OptionSetter()

    def before(self, call: Call) -> Decision:
        if call.op == "open":
            pid = call.concerns()
            if pid is not None and not self._tracer.process_of(pid) and call.path not in _OF_PROCESS_ONE:
                # A listed process must seem to have just ended, since a missing file in its entry crashes psutil.
                return Answer(-errno.ESRCH if os.path.exists(f"/proc/{pid}") else -errno.ENOENT)
            if not call.flags & _CHANGING_OPEN:
                return None
        elif call.op == "list":
            return None
        elif call.op == "signal":
            return self._signal(call)
        elif call.op in ("connect", "bind"):
            return self._socket(call)
        elif call.op == "listen":
            return self._listen(call)
        elif call.op == "mkdir" and os.path.lexists(call.path):
            return None  # `mkdir -p` must hear that the folder exists.
        if call.op in ("rename", "link") and not self._may_change(call.other):
            return self._refuse(errno.EROFS, f"{call.op} {call.other}")
        if not self._may_change(call.path):
            # A hard link would let a later write reach outside. EXDEV makes programs copy instead.
            return self._refuse(errno.EXDEV if call.op == "link" else errno.EROFS, f"{call.op} {call.path}")
        return None

    def wants_result(self, call: Call) -> bool:
        return call.op == "list" and f"{call.path}/".startswith(self._inside)

    def after(self, call: Call) -> None:
        put_in_order(call)

    def _may_change(self, path: str) -> bool:
        return f"{path}/".startswith(self._inside) or bool(_HARMLESS.match(path))

    def _refuse(self, code: int, what: str) -> Answer:
        if len(self.refused) < 20 and "__pycache__" not in what:
            self.refused[what] = None
        return Answer(-code)

    def _signal(self, call: Call) -> Decision:
        # Every launch starts a session, so a process group is ours if its leader was, and group 0 always is.
        pid = signed(call.arguments[0])
        if pid == 0 or (pid != -1 and self._tracer.process_of(abs(pid))):
            return None
        return self._refuse(errno.ESRCH, f"signal to process {pid}") if call.flags else Answer(-errno.ESRCH)

    def _socket(self, call: Call) -> Decision:
        try:
            addresses = _addresses(call)
        except ProcessLookupError:
            raise
        except OSError:
            return Answer(-errno.EFAULT)
        for address in addresses:
            family = int.from_bytes(address[:2], sys.byteorder)
            if family == socket.AF_UNIX and (refusal := self._unix(call, address[2:])):
                return refusal
            if family in (socket.AF_INET, socket.AF_INET6) and (refusal := self._internet(call, family, address)):
                return refusal
        return None

    def _unix(self, call: Call, name: bytes) -> Decision:
        if name[:1] in (b"", b"\0"):
            if call.op == "bind":
                self._abstract_sockets.add(name)
            return None if name in self._abstract_sockets else Answer(-errno.ECONNREFUSED)
        path = resolve(call.thread, AT_CWD, os.fsdecode(name.partition(b"\0")[0]), follow=True)
        if path.startswith(self._inside):
            return None
        return self._refuse(errno.EROFS, f"bind {path}") if call.op == "bind" else Answer(-errno.ENOENT)

    def _internet(self, call: Call, family: int, address: bytes) -> Decision:
        address = address.ljust(24, b"\0")
        port = int.from_bytes(address[2:4], "big")
        host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        host = getattr(host, "ipv4_mapped", None) or host
        if call.op == "bind":
            return self._bind(call, host, port)
        if host.is_loopback and (listeners := procfs.listeners(port)):
            ours = {file.path for process in self._tracer.living() for file in process.open_files()}
            if listeners <= ours:
                return None
        code = errno.ECONNREFUSED if host.is_loopback else errno.ENETUNREACH
        return self._refuse(code, f"connection to {host} port {port}")

    def _bind(self, call: Call, host: ipaddress.IPv4Address | ipaddress.IPv6Address, port: int) -> Decision:
        is_exposed = host.is_unspecified and port and not _has_only_loopback()
        wanted: list[SocketOption] = [LOOPBACK_ONLY] if is_exposed else []
        if port and _shares_the_network() and procfs.has_closed_connections(port):
            wanted.append(REUSE_ADDRESS)
        if detour := self._socket_options.next_detour(call, wanted):
            return detour
        is_confined = LOOPBACK_ONLY in self._socket_options.finish(call) or not is_exposed
        if host.is_loopback or (host.is_unspecified and is_confined):
            return None
        return self._refuse(errno.EADDRNOTAVAIL, f"listening on {host} port {port}")

    def _listen(self, call: Call) -> Decision:
        """Connections inherit the option. Only if they have it can the next server take the port while they linger."""
        if detour := self._socket_options.next_detour(call, [REUSE_ADDRESS] if _shares_the_network() else []):
            return detour
        self._socket_options.finish(call)
        return None


def _shares_the_network() -> bool:
    return not isolation.namespaces()[0]


def _has_only_loopback() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def _addresses(call: Call) -> list[bytes]:
    arguments = call.arguments
    places: list[tuple[int, ...]]
    if call.name in ("connect", "bind"):
        places = [arguments[1:3]]
    elif call.name == "sendto":
        places = [arguments[4:6]]
    else:
        count = min(signed(arguments[2]), _MESSAGES_MAX) if call.name == "sendmmsg" else 1
        places = [kernel.read_struct(call.thread, arguments[1] + _MESSAGE_HEADER_SIZE * n, "QI") for n in range(count)]
    return [kernel.read_memory(call.thread, at, min(signed(size), _ADDRESS_MAX)) for at, size in places if at and size]
