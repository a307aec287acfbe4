"""Finds out what this machine supports by trying it, since version numbers do not tell."""

import errno
import os
import platform
from pathlib import Path

from harness.backends.base import Capability
from harness.backends.events import Answer, Call, Decision, Watcher, ops
from harness.backends.linux import procfs
from harness.backends.linux.isolation import isolated, namespaces
from harness.backends.linux.tracer import Tracer
from harness.errors import CannotJudge


def probe() -> list[Capability]:
    flags, refusal = namespaces()
    private = "each case gets its own network and process table"
    return [
        _tracing(),
        Capability("namespaces", bool(flags), private if flags else f"{refusal}; the tracer confines alone", False),
    ]


class _RefuseNull(Watcher):
    ops = ops("open")

    def before(self, call: Call) -> Decision:
        return Answer(-errno.EDOM) if call.path == os.devnull else None


def _open_null() -> None:
    try:
        os.open(os.devnull, os.O_RDONLY)
    except OSError as error:
        os._exit(error.errno or 1)


def _fail_one_call() -> int | None:
    null = os.open(os.devnull, os.O_RDWR)
    with Tracer([_RefuseNull()]) as tracer:
        child = tracer.launch("probe", _open_null, cwd=Path("/"), stdio=(null, null, null))
        tracer.run_until(lambda: child.status is not None, 30)
    return child.status


def _tracing() -> Capability:
    try:
        status = isolated(_fail_one_call, seconds=60)
    except CannotJudge as error:
        return Capability("tracing", False, _why_refused() or str(error).splitlines()[0])
    if status != errno.EDOM:
        return Capability(
            "tracing", False, "a seccomp filter had no effect; it needs Linux 5.3, on a CPU that is not emulated"
        )
    return Capability("tracing", True, f"ptrace and seccomp failed a call in a real child, on {platform.machine()}")


def _why_refused() -> str:
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and (scope := int(yama.read_text())) > 1:
        return f"Yama forbids ptrace: kernel.yama.ptrace_scope is {scope}, and must be 0 or 1"
    if procfs.status_field(os.getpid(), "TracerPid") not in ("", "0"):
        return "a debugger or another tracer is attached, and a process can have only one"
    if procfs.status_field(os.getpid(), "Seccomp") == "2":
        return "this container's seccomp profile refuses ptrace; Docker's default profile allows it"
    return ""
