"""Sends a signal to a traced process, or to process groups, so that it lands as it would with no tracer."""

import os
import signal
from collections.abc import Iterable
from contextlib import suppress

from harness.backends.events import Call, Process
from harness.backends.linux import kernel, procfs

NUMBERS = {
    "kill": signal.SIGKILL,
    "stop": signal.SIGTERM,
    "interrupt": signal.SIGINT,
    "pause": signal.SIGSTOP,
    "resume": signal.SIGCONT,
}


def would_take(call: Call, number: int) -> bool:
    """Whether the signal should be aimed at this call's thread, which Linux would pass over while the tracer holds it.

    The thread that Linux chose instead would race the call. Left alone, it prefers the first thread. With no handler,
    the choice makes no other difference.
    """
    is_as_good = call.thread == call.process.pid or not procfs.has_signal(call.thread, "SigCgt", number)
    return is_as_good and not procfs.has_signal(call.thread, "SigBlk", number)


def send(process: Process, number: int, aim: Call | None) -> None:
    """If `aim` is a call of this process, the signal goes to that call's thread."""
    if aim and aim.process is process:
        kernel.signal_thread(process.pid, aim.thread, number)
    else:
        os.kill(process.pid, number)


def send_to_group(group: int, number: int, aim: Call | None, living: Iterable[Process]) -> None:
    if not aim:
        os.killpg(group, number)  # It reaches even a child that has not been announced yet.
        return
    for process in living:
        with suppress(ProcessLookupError):
            if os.getpgid(process.pid) == group:
                send(process, number, aim)
