"""Facts about the target's other processes. A gateway is one that holds the lock on its home's `gateway.lock`."""

from harness.backends.events import DELETED
from harness.facts.base import Fact, Scene, Values, number
from harness.history import Evidence


def _gateways(scene: Scene) -> list[int]:
    lock = (scene.home / "gateway.lock").as_posix()
    return [
        process.pid
        for process in scene.processes()
        for file in process.open_files()
        if file.path.removesuffix(DELETED) == lock and file.is_locked()
    ]


def _is_among(values: Values, pids: list[int], what: str) -> str | None:
    if not pids:
        return f"no {what} is running"
    return None if "pid" not in values or number(values["pid"]) in pids else f"the {what}'s id is {pids[0]}"


class Running(Fact):
    """A gateway is running. "Seen running" need only have been true at the start, but "restarted" must last."""

    takes = ("pid",)

    def __init__(self, *, lasting: bool) -> None:
        self.lasting = lasting

    def begin(self, scene: Scene) -> list[int]:
        return [] if self.lasting else _gateways(scene)

    def observe(self, scene: Scene, values: Values, memo: list[int]) -> Evidence:
        return {"pids": memo + _gateways(scene)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return _is_among(values, evidence["pids"], "gateway")


class Stopped(Fact):
    """The gateway that ran at the start does so no more. A new one may, by the time a buffered line is seen."""

    def begin(self, scene: Scene) -> list[int]:
        return _gateways(scene)

    def observe(self, scene: Scene, values: Values, memo: list[int]) -> Evidence:
        return {"survivors": [pid for pid in _gateways(scene) if pid in memo]}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return f"the gateway is running, with id {evidence['survivors'][0]}" if evidence["survivors"] else None


class AnotherCommand(Fact):
    takes = ("pid",)

    def begin(self, scene: Scene) -> list[int]:
        return [process.pid for process in scene.processes() if process.owner != scene.window.owner]

    def observe(self, scene: Scene, values: Values, memo: list[int]) -> Evidence:
        return {"pids": memo + self.begin(scene)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return _is_among(values, evidence["pids"], "other command")


FACTS = {
    "gateway-running": Running(lasting=False),
    "gateway-restarted": Running(lasting=True),
    "gateway-stopped": Stopped(),
    "another-command-running": AnotherCommand(),
}
