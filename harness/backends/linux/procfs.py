"""Reads what the kernel knows of a process. Asking it, rather than keeping tables, survives `dup` and `fork`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def _read(path: str) -> bytes:
    """Reads a file of /proc, which is empty once the process has gone."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 65536)
        finally:
            os.close(descriptor)
    except (FileNotFoundError, ProcessLookupError):
        return b""


def _field(text: bytes, name: bytes, default: bytes = b"0") -> bytes:
    found = (b"\n" + text).partition(b"\n" + name + b":")[2]
    return found[: found.find(b"\n")].strip() or default


def state(thread: int) -> str:
    """Returns the thread's state: R running, S waiting, D in the kernel, t stopped, Z or X gone."""
    return _read(f"/proc/{thread}/stat").rpartition(b") ")[2][:1].decode() or "X"


def activity(thread: int) -> tuple[str, int]:
    """Returns the thread's state, and a count that rises whenever it has run."""
    status = _read(f"/proc/{thread}/status")
    switches = int(_field(status, b"voluntary_ctxt_switches")) + int(_field(status, b"nonvoluntary_ctxt_switches"))
    return _field(status, b"State", b"X")[:1].decode(), switches


def is_runnable(thread: int) -> bool:
    """Whether the thread can run. One that is preempted on its way into a wait shows the state S without sleeping."""
    with suppress(PermissionError):
        return _read(f"/proc/{thread}/syscall").startswith(b"running")
    return False


def family(thread: int) -> tuple[int, int]:
    """Returns the ids of the thread's process and of that process's parent."""
    status = _read(f"/proc/{thread}/status")
    return int(_field(status, b"Tgid")) or thread, int(_field(status, b"PPid"))


def program(thread: int) -> str:
    return os.fsdecode(_read(f"/proc/{thread}/comm")).strip()


def living_thread(pid: int) -> int:
    """Returns a thread that is alive. The first can exit before the others, and /proc then shows no files for it."""
    if state(pid) == "Z":
        with suppress(FileNotFoundError, ProcessLookupError):
            return next((tid for tid in map(int, os.listdir(f"/proc/{pid}/task")) if state(tid) not in "ZX"), pid)
    return pid


def _descriptor_info(thread: int, descriptor: int) -> bytes:
    return _read(f"/proc/{thread}/fdinfo/{descriptor}") or _read(f"/proc/{living_thread(thread)}/fdinfo/{descriptor}")


def descriptors(pid: int) -> Iterator[tuple[int, str]]:
    folder = f"/proc/{living_thread(pid)}/fd"
    with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        for name in os.listdir(folder):
            with suppress(FileNotFoundError):
                yield int(name), os.readlink(f"{folder}/{name}")


def position_and_flags(thread: int, descriptor: int) -> tuple[int, int]:
    info = _descriptor_info(thread, descriptor)
    return int(_field(info, b"pos")), int(_field(info, b"flags"), 8)


def locks(pid: int, descriptor: int) -> list[str]:
    """Returns `READ` or `WRITE` for each lock that is held through this descriptor."""
    lines = _descriptor_info(pid, descriptor).decode().splitlines()
    return [line.split()[4] for line in lines if line.startswith("lock:")]


def _mappings(pid: int) -> list[list[str]]:
    with suppress(OSError):
        maps = os.fsdecode(Path(f"/proc/{living_thread(pid)}/maps").read_bytes())
        return [row for line in maps.splitlines() if len(row := line.split(maxsplit=5)) == 6]
    return []


def mapped_files(pid: int) -> set[str]:
    return {row[5] for row in _mappings(pid)}


def shared_mappings(pid: int) -> Iterator[tuple[int, int, int, str]]:
    """Yields the start, the end, the offset and the path of each file that is mapped shared."""
    for span, permissions, offset, *_, path in _mappings(pid):
        if permissions.endswith("s"):
            start, end = span.split("-")
            yield int(start, 16), int(end, 16), int(offset, 16), path


def mapped_at(thread: int, address: int) -> tuple[str, int]:
    """Returns the file that is mapped shared at this address, if there is one, and the offset in it."""
    for start, end, offset, path in shared_mappings(thread):
        if start <= address < end:
            return path, offset + address - start
    return "", 0


def maps_shared_file(thread: int, address: int, length: int) -> bool:
    """Whether any part of this memory is a file that is mapped shared."""
    return any(start < address + length and address < end for start, end, *_ in shared_mappings(thread))


def has_memory_that_a_fork_would_not_copy(pid: int) -> bool:
    """Whether it has memory that is shared and writable, or that is marked to be left out of a fork."""
    return bool(re.search(rb"\nVmFlags:.* (sh|dc) ", Path(f"/proc/{pid}/smaps").read_bytes()))


def has_timers(pid: int) -> bool:
    return bool(_read(f"/proc/{pid}/timers"))


def blocked_in(thread: int) -> int | None:
    """Returns the number of the call in which the thread sleeps, if it does."""
    return next(iter(blocking_call(thread)), None)


def blocking_call(thread: int) -> list[int]:
    """Returns the number and the arguments of the call in which the thread sleeps, if it does."""
    words = _read(f"/proc/{thread}/syscall").split()
    return [int(word, 0) for word in words] if words and words[0].isdigit() and state(thread) == "S" else []


def _sockets_on(port: int, table: str) -> list[list[str]]:
    with suppress(FileNotFoundError):
        rows = map(str.split, Path("/proc/self/net", table).read_text().splitlines()[1:])
        return [row for row in rows if int(row[1].rpartition(":")[2], 16) == port]
    return []


def listeners(port: int) -> set[str]:
    """Returns the sockets that receive on this port, named as `descriptors` names them."""
    found = set[str]()
    for table, receiving in (("tcp", "0A"), ("tcp6", "0A"), ("udp", "07"), ("udp6", "07")):
        found.update(f"socket:[{row[9]}]" for row in _sockets_on(port, table) if row[3] == receiving)
    return found


def has_closed_connections(port: int) -> bool:
    """Whether the kernel keeps this port for TCP connections that no process has open any more."""
    return any(row[9] == "0" for table in ("tcp", "tcp6") for row in _sockets_on(port, table))


def status_field(pid: int, name: str) -> str:
    return _field(_read(f"/proc/{pid}/status"), name.encode(), b"").decode()


def peak_memory(pid: int) -> int:
    return int(status_field(pid, "VmHWM").removesuffix("kB") or 0) * 1024


def has_signal(pid: int, field: str, number: int) -> bool:
    """Whether the signal is in one of the sets in the process's status, such as SigCgt."""
    return bool(int(status_field(pid, field) or "0", 16) >> number - 1 & 1)
