"""Gives a tracer a process of its own, in its own namespaces where the system allows them.

    caller -> keeper -> function (process 1 of the namespace) -> traced processes

Each dies with the one before it, and the keeper outlasts all that come after, so nothing survives a return.
"""

import fcntl
import gc
import os
import pickle
import select
import signal
import socket
import struct
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NoReturn, TypeVar, cast

from harness.backends.linux import kernel
from harness.errors import CannotJudge, UsageError

T = TypeVar("T")

_MOUNTS, _USERS, _PROCESSES, _NETWORK = 0x20000, 0x10000000, 0x20000000, 0x40000000
_PRIVATE_THROUGHOUT, _NO_SUID_DEVICES_OR_EXEC, _BIND = 0x44000, 0xE, 0x1000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1
_LAST_PROCESS_ID = Path("/proc/sys/kernel/ns_last_pid")


def isolated(function: Callable[[], T], *, seconds: float | None = None) -> T:
    """Calls `function` in a forked process. Its result must pickle; any crash becomes CannotJudge."""
    if kernel.MACHINE not in ("x86_64", "aarch64") or not hasattr(kernel.libc, "prctl"):
        raise CannotJudge("the tracer needs Linux on x86-64 or AArch64; `hermes-harness probe` says more")
    return _call_in_child(function, namespaces()[0], seconds)


def isolated_worker(work: Callable[[], None], folder: Path, own: Path) -> None:
    """Runs a worker in namespaces of its own.

    Call it in a fresh fork, which has the newest id of the parent's namespace.
    """
    if not namespaces()[0]:
        raise CannotJudge(f"a worker needs namespaces: {namespaces()[1]}")
    newest_id = os.getpid()

    def set_up_and_work() -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        kernel.checked(kernel.libc.mount(os.fsencode(own), os.fsencode(folder), None, _BIND, None))
        # A new namespace counts from 1 again. An id that an earlier run left in a pid file must not come back to life.
        set_last_process_id(newest_id)
        work()

    isolated(set_up_and_work)


def set_last_process_id(number: int) -> None:
    """Makes the next process get a higher id than this. It works only in a namespace of our own."""
    _LAST_PROCESS_ID.write_text(str(number))


@contextmanager
def next_process_id(number: int | None) -> Iterator[None]:
    """Gives this id, if it is free, to a process that starts inside the block. Later ones get ids that none has had."""
    if number is None:
        yield
        return
    last = int(_LAST_PROCESS_ID.read_text())
    set_last_process_id(number - 1)
    try:
        yield
    finally:
        set_last_process_id(last)


@cache
def namespaces() -> tuple[int, str]:
    """Returns the `unshare` flags that work here, or 0 and the reason why none do."""
    if os.environ.get("HERMES_HARNESS_NAMESPACES") == "off":
        return 0, "HERMES_HARNESS_NAMESPACES is off"
    reason = ""
    for flags in (_MOUNTS | _PROCESSES | _NETWORK, _MOUNTS | _PROCESSES | _NETWORK | _USERS):
        try:
            _call_in_child(os.getpid, flags, None)
            return flags, ""
        except CannotJudge as error:
            reason = str(error)
    return 0, reason


def _call_in_child(function: Callable[[], T], flags: int, seconds: float | None) -> T:
    sys.stdout.flush()  # Or a child could write what is buffered a second time.
    reader, writer = os.pipe()
    caller = os.getpid()
    # Signals are blocked until the keeper has its handlers, or one would unwind the caller's stack in the child.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
    with warnings.catch_warnings():
        # A test runner has threads, but the child takes none of their locks.
        warnings.simplefilter("ignore", DeprecationWarning)
        keeper = os.fork() or _keep(function, flags, writer, caller)
    try:
        os.close(writer)
        with open(reader, "rb") as pipe:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            if not select.select([pipe], [], [], seconds)[0]:
                raise CannotJudge(f"the tracer did not finish within {seconds:.0f} s")
            value, error = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        raise CannotJudge("the tracer died") from None
    finally:
        os.kill(keeper, signal.SIGTERM)
        os.waitpid(keeper, 0)
    if error:
        raise error
    return cast(T, value)


def _keep(function: Callable[[], object], flags: int, writer: int, caller: int) -> NoReturn:
    try:
        gc.freeze()  # The caller's garbage is not ours to finalise.
        os.setsid()
        kernel.prctl(kernel.SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)
        kernel.prctl(kernel.SET_CHILD_SUBREAPER, 1)
        if os.getppid() != caller:
            os._exit(1)
        _unshare(flags)
        child = os.fork() or _work(function, flags, writer)
        os.close(writer)
        signal.sigwait({signal.SIGTERM})
        os.kill(child, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()
    except OSError as error:
        os.write(writer, pickle.dumps((None, CannotJudge(f"cannot isolate a process: {error.strerror}"))))
    finally:
        os._exit(0)


def _unshare(flags: int) -> None:
    user, group = os.geteuid(), os.getegid()
    if flags:
        kernel.checked(kernel.libc.unshare(flags))
    if flags & _USERS:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _furnish_namespaces() -> None:
    try:
        kernel.checked(kernel.libc.mount(None, b"/", None, _PRIVATE_THROUGHOUT, None))
        kernel.checked(kernel.libc.mount(b"proc", b"/proc", b"proc", _NO_SUID_DEVICES_OR_EXEC, None))
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    except OSError as error:
        raise CannotJudge(f"cannot set up a private /proc and loopback: {error.strerror}") from error
    # This network is ours alone. In it, a server that is started again finds its port free at once.
    with suppress(OSError):
        Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").write_text("0")


def _work(function: Callable[[], object], flags: int, writer: int) -> NoReturn:
    try:
        kernel.prctl(kernel.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        kernel.prctl(kernel.SET_CHILD_SUBREAPER, 1)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        try:
            if flags:
                _furnish_namespaces()
            outcome = pickle.dumps((function(), None))
        except (CannotJudge, UsageError) as error:
            outcome = pickle.dumps((None, error))
        except Exception as error:
            outcome = pickle.dumps((None, CannotJudge(f"the harness failed: {error!r}\n{traceback.format_exc()}")))
        with open(writer, "wb") as pipe:
            pipe.write(outcome)
    finally:
        os._exit(0)
