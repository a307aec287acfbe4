"""The scheduler that follows a given order, and notes at each step which other threads could have run."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from harness.backends.base import Supervisor
from harness.backends.events import DELETED, Call, Process, ops
from harness.schedule.conflicts import uses_of
from harness.schedule.orders import Order, Position, RaceStep, command_of
from harness.schedule.scheduler import Scheduler

_LOOKS_IN_A_SPIN = 40  # Beyond those that the command makes when it has nobody to wait for.
_PASSIVE = ("open", "close", "read", "stat", "list", "lock", "access", "mkdir", "link", "symlink")
"""The calls with which a thread can wait for something, by trying again and again."""
# A longer sleep may be a timeout, and waking it early would make a held thread seem to have run out of time.
_EARLY_WAKING_MAX = 10**9


class OrderScheduler(Scheduler):
    ops = Scheduler.ops | ops(
        "open", "close", "read", "write", "copy", "truncate", "allocate", "map", "lock", "rename", "link", "symlink",
        "unlink", "mkdir", "rmdir", "mknod", "attributes", "stat", "list", "access",
    )  # fmt: skip
    busy_seconds_max = 5.0

    def __init__(
        self, tracer: Supervisor, seed: int, epoch: float, home: str, names: Mapping[str, str], order: Order
    ) -> None:
        """`names` maps each scheduled owner to its command's number."""
        super().__init__(tracer, seed, epoch)
        self.is_on = self.sees_all_memory = False
        self.nanoseconds_per_call = 0
        self.switches_to_come = list(order.switches)
        self.on_step: Callable[[Position, Call], None] | None = None
        """Sees each step just before it is made, while its thread is still stopped."""
        self.most_looks = Counter[str]()
        """For each command, the most times that it has repeated one passive call with no change in between."""
        self.looks_alone = Counter[str]()
        """`most_looks` of the serial runs. Many queries in a row are no spin if a command makes them alone too."""
        self._home, self._owners, self._rank = home, names, [*map(str, order.commands), "s"]
        self._threads: dict[int, str] = {}
        self._calls, self._accesses, self._looks = Counter[str](), Counter[str](), Counter[object]()
        self._locked: dict[Process, set[str]] = defaultdict(set)
        self._turns: list[str] = []
        """A stack of threads: the last is running, and those before it were interrupted."""
        self._steps: list[tuple[RaceStep, Call]] = []
        self._has_switched = False

    @property
    def steps(self) -> list[RaceStep]:
        return [
            step._replace(has_stored=True) if step.op == "access" and call.result else step
            for step, call in self._steps
        ]

    def wants_memory(self, process: Process, path: str) -> bool:
        """Whether to watch this mapping.

        Each access costs four stops, so watching ends after the last switch at an access.
        """
        awaited = {command_of(each.at.thread) for each in self.switches_to_come if each.at.access}
        return bool(self._inside(path)) and (self.sees_all_memory or self._owners.get(process.owner) in awaited)

    def _inside(self, *paths: str) -> list[str]:
        inside = (path[len(self._home) + 1 :] for path in paths if f"{path}/".startswith(f"{self._home}/"))
        return [path.removesuffix(DELETED) for path in inside]

    def _paths(self, call: Call) -> list[str]:
        has_two_paths = call.op in ("rename", "link", "copy")
        return self._inside(call.path, call.other) if has_two_paths else self._inside(call.path)

    def schedules(self, process: Process) -> bool:
        return self.is_on and process.owner in self._owners

    def matters(self, call: Call) -> bool:
        """A mere look at the home itself is no step, since every shell makes one."""
        paths = self._paths(call)
        return any(paths) or (bool(paths) and call.op not in ("stat", "open", "close"))

    def lets_pass(self, past: Sequence[Call]) -> int:
        return next((index for index, call in enumerate(past) if call.op in self.ops and self.matters(call)), len(past))

    def join(self, past: Sequence[Call]) -> None:
        """The calls before a fork point are not steps, so there is nothing to note."""

    def may_skip_time(self) -> bool:
        """Time may not skip while a thread waits in real time, since it may hold what a sleeper is waiting for."""
        return not self.tracer.awaits_real_time()

    def _name(self, call: Call) -> str:
        if call.thread not in self._threads:
            command = self._owners[call.process.owner]
            earlier = sum(command_of(name) == command for name in self._threads.values())
            self._threads[call.thread] = f"{command}t{earlier}" if earlier else command
        return self._threads[call.thread]

    def choose(self) -> Call | None:
        while ready := {self._name(call): call for call in self.ready()}:
            name = self._by_default(ready)
            call, sleepers = ready[name], self._sleepers(ready)
            place = Position(name, self._calls[name], self._accesses[name] + 1 if call.op == "access" else 0)
            others = tuple(other for other in (*ready, *sleepers) if other != name)
            switch = self.switches_to_come[0] if self.switches_to_come else None
            if not switch or switch.at != place or switch.to not in others:
                self._note(call, place, others)
                return call
            self._turns.append(self.switches_to_come.pop(0).to)
            self._has_switched = True
            if switch.to in sleepers:
                self.time.wake(sleepers[switch.to])
                self.settle()
        return None

    def _sleepers(self, ready: Mapping[str, Call]) -> dict[str, Call]:
        """Returns the sleeping threads that a switch may wake.

        A runtime's own threads, which never touch the home, are not.
        """
        found, busy = {}, set(map(command_of, ready))
        for left, call in self.time.sleepers():
            if call.process.owner in self._owners:
                has_begun = self._calls[self._threads.get(call.thread, "")]
                if left <= _EARLY_WAKING_MAX if has_begun else self._owners[call.process.owner] not in busy:
                    found[self._name(call)] = call
        return found

    def _by_default(self, ready: Mapping[str, Call]) -> str:
        """Picks the thread that ran last, or else another of its command, or else the one that it interrupted."""
        turns = self._turns
        others = [name for name in ready if name != turns[-1]] if self._looks else []
        if others and max(self._looks.values()) > self.looks_alone[command_of(turns[-1])] + _LOOKS_IN_A_SPIN:
            # The thread is spinning. The others take turns, so that two spinners cannot keep a third thread out.
            self._looks.clear()
            turns[:] = [next((name for name in others if name > turns[-1]), others[0])]
        while turns and turns[-1] not in ready:
            command = command_of(turns.pop())
            turns += [name for name in ready if command_of(name) == command and name not in turns][:1]
        if not turns:
            turns.append(min(ready, key=lambda name: self._rank.index(command_of(name))))
        return turns[-1]

    def _note(self, call: Call, place: Position, others: tuple[str, ...]) -> None:
        name, paths = place.thread, self._paths(call)
        if self.on_step:
            self.on_step(place, call)
        if self._steps and self._steps[-1][0].place.thread != name:
            self._looks.clear()
        if call.op == "access":
            self._accesses[name] += 1
            site: object = call.arguments[1] % 4096  # Code is loaded at another page in each run.
        else:
            self._calls[name], self._accesses[name], site = self._calls[name] + 1, 0, (call.op, *paths)
            self.time.pass_real_wait(self.nanoseconds_per_call)
            self._looks[site, call.offset] += 1
            self.most_looks |= Counter({command_of(name): self._looks[site, call.offset]})
            if call.op not in _PASSIVE:
                self._looks.clear()
        if call.op == "lock":
            self._locked[call.process].update(paths)
        uses = uses_of(call, paths, self._locked[call.process])
        step = RaceStep(place, call.op, paths[-1], _describe_call(call, paths), uses, others, site, call.offset)
        self._steps.append((step._replace(is_after_a_switch=self._has_switched), call))
        self._has_switched = False


def _describe_call(call: Call, paths: list[str]) -> str:
    names = [path or "." for path in paths]
    if call.op == "lock":
        lock = call.lock()
        verb = {"unlock": "unlock", "query": "test a lock on", "shared": "lock (shared)"}.get(lock.kind, "lock")
        return f"{verb} {names[0]}" + (f" at {lock.start:,}" if lock.start else "")
    if call.op == "open" and call.flags & os.O_TRUNC:
        return f"open and empty {names[0]}"
    if call.op == "copy":
        return f"copy {' -> '.join(reversed(names))}"
    return f"{call.op} {' -> '.join(names)}" + (f" at {call.offset:,}" if call.offset else "")
