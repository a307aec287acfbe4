"""A clock that moves only with the schedule, and seeded random bytes."""

import errno
import struct
import time
from collections import Counter
from contextlib import suppress
from random import Random

from harness.backends.base import Supervisor, Timekeeper
from harness.backends.events import Answer, Call, Decision, Hold, Process, ops
from harness.backends.linux import clocks, kernel
from harness.backends.linux.isolation import namespaces, set_last_process_id

_CALL_NANOSECONDS = 50_000
_UPTIME = 1000 * clocks.SECOND
# A loop that only watches the clock would otherwise never end.
_READS_IN_A_SPIN, _SPIN_NANOSECONDS = 5000, 50_000_000
_RANDOM_BYTES_MAX = 2**16
_PIDS_PER_LAUNCH = 300


class VirtualTime(Timekeeper):
    ops = ops("clock", "sleep", "timed-wait", "random")
    order = 5

    def __init__(self, tracer: Supervisor, seed: int, epoch: float, dates_only: bool) -> None:
        self._tracer, self._seed, self._epoch = tracer, seed, int(epoch) * clocks.SECOND
        self.dates_only = dates_only
        self.elapsed = self._launches = 0
        self._sleeping: dict[Call, int] = {}
        self._reads: Counter[int] = Counter()
        self._generators: dict[tuple[Process, str], Random] = {}
        self._deadlines: dict[int, int] = {}

    def _origin(self, call: Call) -> int:
        if clocks.asks_time_of_day(call):
            return self._epoch
        return time.monotonic_ns() - self.elapsed if self.dates_only else _UPTIME

    def launching(self) -> None:
        """Fixes the next process's id, which programs print, so that it does not depend on earlier threads."""
        self._launches += 1
        if namespaces()[0]:
            with suppress(OSError):
                set_last_process_id(self._launches * _PIDS_PER_LAUNCH)

    def pass_a_call(self) -> None:
        self.elapsed += _CALL_NANOSECONDS
        self._reads.clear()

    def pass_real_wait(self, nanoseconds: int) -> None:
        self.elapsed += nanoseconds

    def sleepers(self) -> list[tuple[int, Call]]:
        self._sleeping = {call: end for call, end in self._sleeping.items() if self._tracer.is_held(call)}
        left = ((end - self.elapsed, call) for call, end in self._sleeping.items())
        return sorted(left, key=lambda sleeper: (sleeper[0], sleeper[1].thread))

    def wake(self, call: Call) -> None:
        self.elapsed = max(self.elapsed, self._sleeping.pop(call))
        self._tracer.release(call, Answer(0))

    def wake_the_due(self) -> bool:
        return any(left <= 0 for left, _ in self.sleepers()[:1]) and self.skip_to_next_waking()

    def skip_to_next_waking(self) -> bool:
        for _, call in (first := self.sleepers()[:1]):
            self.wake(call)
        return bool(first)

    def executed(self, process: Process) -> None:
        clocks.hide_fast_path(process.pid)

    def before(self, call: Call) -> Decision:
        try:
            return self._serve(call)
        except OSError as error:
            if error.errno == errno.EFAULT:
                return None  # The kernel refuses a bad pointer in its own way.
            raise

    def _serve(self, call: Call) -> Decision:
        origin = self._origin(call)
        if call.op == "clock":
            self._reads[call.thread] += 1
            if self._reads[call.thread] % _READS_IN_A_SPIN == 0:
                self.elapsed += _SPIN_NANOSECONDS
                # The loop may be waiting for a sleeper, and no schedule moves on while it runs.
                while self.wake_the_due():
                    pass
            return Answer(clocks.tell_time(call, origin + self.elapsed))
        if call.op == "random":
            length = min(call.length, _RANDOM_BYTES_MAX)
            # Each length has its own stream, so that an id stays the same even if a library has drawn a seed before it.
            key = call.process, f" {length}" if self.dates_only else ""
            if key not in self._generators:
                self._generators[key] = Random(f"{self._seed} {call.process.owner} {call.process.pid}{key[1]}")
            kernel.write_memory(call.thread, call.arguments[0], self._generators[key].randbytes(length))
            return Answer(length)
        if call.op == "timed-wait":
            self._make_deadline_real(call, origin)
            return None
        end = clocks.wakes_at(call, origin + self.elapsed)
        if end is None:
            return None
        self._sleeping[call] = end - origin
        return Hold()

    def _make_deadline_real(self, call: Call, origin: int) -> None:
        """Converts a timed wait's deadline from our clock to the real one, by which the kernel will end the wait."""
        if (deadline := clocks.deadline_of(call)) is not None:
            now = time.time_ns() if clocks.asks_time_of_day(call) else time.monotonic_ns()
            self._deadlines[call.thread] = deadline
            _store(call, now + max(0, deadline - origin - self.elapsed))

    def wants_result(self, call: Call) -> bool:
        return call.op == "timed-wait" and call.thread in self._deadlines

    def after(self, call: Call) -> None:
        _store(call, self._deadlines.pop(call.thread))

    def interrupted(self, call: Call) -> None:
        self.after(call)


def _store(call: Call, nanoseconds: int) -> None:
    kernel.write_memory(call.thread, call.arguments[3], struct.pack("qq", *divmod(nanoseconds, clocks.SECOND)))
