"""Stops the gateways for an update, and sees that each is restarted whatever happens next."""

from hermes_core import terminal
from hermes_core.errors import Failure, cause
from hermes_core.gateway import control, records
from hermes_core.home import Home
from hermes_core.updating.journal import Journal


def stop(home: Home, journal: Journal) -> None:
    if gateway := records.find(home):
        journal.stopped[home.profile] = {"launch": control.launch_of(home, gateway), "pid": gateway.pid}
        journal.save()
        control.stop(home, gateway)
        journal.stopped[home.profile]["pid"] = None
        terminal.say(f"→ Stopped the gateway for the update ({home.label})")


def restart_all(homes: list[Home], journal: Journal) -> bool:
    """Restarts the stopped gateways, and returns True if none is left to restart."""
    failed = False
    for home in homes:
        try:
            if home.profile in journal.stopped or (journal.changed_code and records.find(home)):
                restart(home, journal)
            journal.stopped.pop(home.profile, None)
        except (Failure, OSError) as error:
            failed = True
            terminal.fail(f"The gateway was not restarted ({home.label}): {cause(error)}")
    journal.stopped = {home.profile: journal.stopped[home.profile] for home in homes if home.profile in journal.stopped}
    return not failed


def restart(home: Home, journal: Journal) -> None:
    """Restarts a gateway. One that is running is stopped first, since it may have the old code or be about to stop."""
    debt, running = journal.stopped.get(home.profile), records.find(home)
    came_back = debt is not None and running is not None and running.pid != debt["pid"]
    if running:
        stop(home, journal)
    # What brought it back once is likely a supervisor, which should go on owning it.
    pid = control.await_start(home) if came_back else None
    if pid is None:
        launch = journal.stopped[home.profile]["launch"]
        pid = control.start(home, control.Launch(*launch) if launch else None)
    terminal.say(f"✓ Restarted gateway (PID: {pid}) ({home.label})")
