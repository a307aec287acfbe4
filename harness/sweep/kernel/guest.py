"""The guest's first process. It mounts the two disks and runs programs on them, as the host asks."""

import ctypes
import json
import mmap
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from harness.errors import CannotJudge
from harness.state.content import BLOCK
from harness.state.tree import scan
from harness.sweep.disk.folder import StateFolder
from harness.sweep.kernel.messages import TreeCodec
from harness.sweep.kernel.writelog import MARK_OFFSET, SECTOR

_LOGGED_DISK, _CUT_DISK = "/dev/vda", "/dev/vdb"
_TEMPORARY = "/dev/temporary"
_READ_ONLY = 1  # The journal is replayed all the same.
_START_WRITING, _WAIT_FOR_WRITING = 2, 4
_BTRFS_START_SYNC, _BTRFS_WAIT_SYNC = 0x80089418, 0x40089416


class KernelWork(NamedTuple):
    """Background work that a kernel may do at any time: writing back cached data, or committing the journal."""

    write: tuple[int, int] | None = None
    """The start and length of the cached data to write out in each file. A length of 0 means all the rest."""
    wait: bool = True
    commit: bool = False


NOTHING, COMMIT, WRITE_AND_COMMIT = KernelWork(), KernelWork(commit=True), KernelWork((0, 0), commit=True)
KERNEL_WORK = (
    *(NOTHING, NOTHING, COMMIT),
    *(KernelWork((0, 0)), KernelWork((0, 0), wait=False)),
    *(KernelWork((0, BLOCK)), KernelWork((BLOCK, BLOCK)), KernelWork((2 * BLOCK, 0))),
    *(WRITE_AND_COMMIT, KernelWork((0, 0), wait=False, commit=True)),
    *(KernelWork((0, BLOCK), commit=True), KernelWork((BLOCK, 0), commit=True)),
)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: object) -> None:
    if getattr(_libc(), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


class KernelControl:
    """Makes the guest's kernel do on demand what it would do at random moments on a busy machine."""

    def __init__(self, top: str, file_system: str) -> None:
        self._top, self._file_system = top, file_system
        self._disk = os.open(_LOGGED_DISK, os.O_WRONLY | os.O_DIRECT)
        self._sector = mmap.mmap(-1, SECTOR)  # O_DIRECT needs an aligned buffer.
        self._neighbour = os.open(f"{top}/neighbour", os.O_WRONLY)

    def mark(self) -> None:
        os.pwrite(self._disk, self._sector, MARK_OFFSET)

    def starve_workers(self) -> None:
        """Lets the program and ext4's journal run ahead of the kernel's workers, as they do when a disk is slow."""
        journals = [int(name.parent.name) for name in Path("/proc").glob("[0-9]*/comm") if _is_journal(name)]
        for process in (0, *journals):
            os.sched_setscheduler(process, os.SCHED_RR, os.sched_param(1))

    def do(self, work: KernelWork) -> None:
        if work.write:
            self._write_back(*work.write, work.wait)
        if work.commit:
            self._commit()

    def _commit(self) -> None:
        """Commits the journal, as its timer or another program's sync does, and writes no file's data."""
        os.fchmod(self._neighbour, 0o600)
        if self._file_system == "btrfs":
            for request in (_BTRFS_START_SYNC, _BTRFS_WAIT_SYNC):
                _call("ioctl", self._neighbour, ctypes.c_ulong(request), None)
        else:
            os.fsync(self._neighbour)

    def _write_back(self, start: int, length: int, wait: bool) -> None:
        """Writes out the cached data of each file, or a part of it, as the flusher does. It commits nothing."""
        for path in (Path(folder, name) for folder, _, names in os.walk(self._top) for name in names):
            if path.is_file() and not path.is_symlink():
                with suppress(FileNotFoundError), open(path, "rb") as file:
                    flags = _START_WRITING | _WAIT_FOR_WRITING if wait else _START_WRITING
                    _call("sync_file_range", file.fileno(), ctypes.c_int64(start), ctypes.c_int64(length), flags)


def _is_journal(name: Path) -> bool:
    with suppress(OSError):
        return name.read_text().startswith("jbd2/")
    return False


@contextmanager
def _mounted(disk: str, top: str, file_system: str, flags: int = 0) -> Iterator[None]:
    _call("mount", disk.encode(), os.fsencode(top), file_system.encode(), flags, None)
    try:
        yield
    finally:
        _call("umount", os.fsencode(top))


class _Agent:
    def __init__(self, top: str, preloaded: ModuleType) -> None:
        self._preloaded = preloaded
        self._top, self._home, self._codec = top, f"{top}/home", TreeCodec()

    def prepare(self, file_system: str, tree: dict[str, Any]) -> None:
        with _mounted(_LOGGED_DISK, self._top, file_system):
            StateFolder(self._home).materialize(self._codec.decode(tree))
            Path(self._top, "neighbour").touch()

    def run(self, file_system: str, code: str) -> Any:
        """Runs Python in a child, with `around` and `preloaded` at hand, and gives back what it left in `result`."""
        with _mounted(_LOGGED_DISK, self._top, file_system):
            reader, writer = os.pipe()
            if not os.fork():
                try:
                    os.chdir(self._home)
                    names: dict[str, Any] = {
                        "around": KernelControl(self._top, file_system),
                        "preloaded": self._preloaded,
                    }
                    exec(code, names)
                    answer = {"result": names.get("result")}
                except CannotJudge as error:
                    answer = {"error": str(error)}
                except BaseException:
                    answer = {"error": traceback.format_exc()}
                with open(writer, "w") as pipe:
                    print(json.dumps(answer), file=pipe)
                os._exit(0)
            os.close(writer)
            with open(reader) as pipe:
                answer = json.loads(pipe.readline())
            _end_all_others()
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer["result"]

    def look(self, file_system: str) -> dict[str, Any]:
        with _mounted(_CUT_DISK, self._top, file_system, _READ_ONLY):
            return self._codec.encode(scan(self._home) if os.path.isdir(self._home) else {})


def _end_all_others() -> None:
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            os.wait()


def serve(top: str, preload: str) -> None:
    if os.getpid() != 1 or not (ports := list(Path("/dev").glob("vport*"))):
        sys.exit("this mounts disks and ends processes, so it runs only as a virtual machine's first process")
    # The content of a large file is kept in a temporary file, and the root folder is read-only.
    os.mkdir(_TEMPORARY)
    _call("mount", b"none", _TEMPORARY.encode(), b"tmpfs", 0, None)
    tempfile.tempdir = _TEMPORARY
    agent, port = _Agent(top, import_module(preload)), os.open(ports[0], os.O_RDWR)
    with open(port, "rb", closefd=False) as requests, open(port, "w") as answers:
        print(json.dumps({"result": os.uname().release}), file=answers, flush=True)
        for line in requests:
            action, arguments = json.loads(line)
            try:
                answer = {"result": getattr(agent, action)(**arguments)}
            except (OSError, RuntimeError) as error:
                answer = {"error": str(error)}
            print(json.dumps(answer), file=answers, flush=True)
