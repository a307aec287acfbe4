"""Stops and starts a home's gateway. Each reports success only after seeing it."""

import os
import select
import subprocess
import sys
import time
from typing import NamedTuple

from hermes_core import documents, files, retries
from hermes_core.errors import Failure
from hermes_core.gateway import records
from hermes_core.gateway.records import Gateway
from hermes_core.home import Home
from hermes_core.system import native, owners, processes

STOP_SECONDS = 10
START_SECONDS = 40
SUPERVISOR_SECONDS = 8  # The unit that Hermes installs for systemd waits 5.


class Launch(NamedTuple):
    """How to start Hermes's own gateway again."""

    command: list[str]
    folder: str


def visible_pid(home: Home, gateway: Gateway) -> int:
    if gateway.pid is None:
        raise Failure(
            f"The gateway lock is held by a process that cannot be seen from here ({home.label}), "
            "perhaps in another container. Stop it there."
        )
    return gateway.pid


def launch_of(home: Home, gateway: Gateway) -> Launch | None:
    """Returns how to start the gateway again, or None if `gateway run` will do."""
    pid = visible_pid(home, gateway)
    command = [] if gateway.ours else processes.command_line(pid)
    return Launch(command, processes.working_folder(pid)) if "gateway" in command else None


def stop(home: Home, gateway: Gateway) -> None:
    pid = visible_pid(home, gateway)
    if not gateway.ours:
        _announce_planned_stop(home, pid)
    if not processes.terminate(pid, STOP_SECONDS):
        raise Failure(f"The gateway (PID: {pid}) was asked to stop, and is still running ({home.label})")


def start(home: Home, launch: Launch | None) -> int:
    """Returns the pid of a gateway that has been seen ready."""
    if launch or not native.passes_descriptors:
        child = _spawn(home, launch or _our_launch(home))
        pid = _await_state_file(home, child)
    else:
        child, pid = _start_with_pipe(home)
    if not is_alive(home, child, pid is not None):
        raise Failure(f"it did not come up; see {home.path / 'logs/gateway.log'}")
    return pid or child.pid


def await_start(home: Home) -> int | None:
    """Waits briefly for somebody else to start a gateway, and returns its pid once it is ready."""
    if not any(records.find(home) for _ in retries.attempts(SUPERVISOR_SECONDS)):
        return None
    for _ in retries.attempts(START_SECONDS):
        gateway, state = records.find(home), records.read(home, "gateway_state.json")
        if gateway and gateway.pid and (state.get("pid"), state.get("gateway_state")) == (gateway.pid, "running"):
            return gateway.pid
    raise Failure("another process started one, which did not come up")


def is_alive(home: Home, child: subprocess.Popen[bytes], ready: bool) -> bool:
    return ready and child.poll() is None and records.find(home) is not None


def _our_launch(home: Home, *options: str) -> Launch:
    return Launch([sys.executable, "-m", "hermes_core", "-p", home.profile, "gateway", "run", *options], "/")


def _start_with_pipe(home: Home) -> tuple[subprocess.Popen[bytes], int | None]:
    listen, notify = os.pipe()
    with open(listen, "rb", buffering=0) as pipe:
        try:
            child = _spawn(home, _our_launch(home, f"--ready-fd={notify}"), notify)
        finally:
            os.close(notify)
        ready = select.select([pipe], [], [], START_SECONDS)[0] and pipe.read(1)
        return child, child.pid if ready else None


def _spawn(home: Home, launch: Launch, *descriptors: int) -> subprocess.Popen[bytes]:
    files.make_folder(home.path / "logs")
    with retries.retry(lambda: (home.path / "logs/gateway.log").open("ab")) as log:
        owners.hand_over(home.path / "logs/gateway.log")
        return subprocess.Popen(
            launch.command,
            cwd=launch.folder,
            env=os.environ | {"HERMES_HOME": str(home.path)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=descriptors,
            **native.detached,
        )


def _await_state_file(home: Home, child: subprocess.Popen[bytes]) -> int | None:
    for _ in retries.attempts(START_SECONDS):
        state = records.read(home, "gateway_state.json")
        pid = state.get("pid")
        if state.get("gateway_state") == "running" and isinstance(pid, int) and native.runs_for(pid, child.pid):
            return pid
        if child.poll() is not None:
            break
    return None


def _announce_planned_stop(home: Home, pid: int) -> None:
    """Writes the marker without which Hermes's gateway takes SIGTERM for a crash."""
    marker = {
        "target_pid": pid,
        "target_start_time": processes.start_time(pid),
        "stopper_pid": os.getpid(),
        "written_at": time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
    }
    documents.save_json(home.path / ".gateway-planned-stop.json", marker)
