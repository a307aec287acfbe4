"""Splits a sweep among cores and machines. Neither is part of a plan, since neither affects what is found."""

import os
import zlib
from typing import NamedTuple

from harness.errors import UsageError
from harness.sweep.disk.recording import Recording
from harness.sweep.options import Options
from harness.verdicts import Shard

_WORKERS_MAX, _SHARDS_MAX = 256, 10_000


class Parallelism(NamedTuple):
    workers: int | None = None
    """None means one worker for each core that this process may use."""
    shard: tuple[int, int] | None = None
    """This shard's number, counting from 1, and the number of shards."""

    def checked(self) -> "Parallelism":
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        workers = min(cores, _WORKERS_MAX) if self.workers is None else self.workers
        if not isinstance(workers, int) or not 0 <= workers <= _WORKERS_MAX:
            raise UsageError(f"-n: give a number up to {_WORKERS_MAX}, or auto")
        if self.shard is not None:
            is_pair = isinstance(self.shard, tuple | list) and [*map(type, self.shard)] == [int, int]
            if not is_pair or not 1 <= self.shard[0] <= self.shard[1] <= _SHARDS_MAX:
                raise UsageError(f"--shard: give I/N with I from 1 to N, such as 1/4, and N up to {_SHARDS_MAX:,}")
        return self._replace(workers=workers)

    def takes(self, position: int) -> bool:
        return not self.shard or position % self.shard[1] == self.shard[0] - 1

    def part(self, options: Options, recording: Recording | None) -> Shard | None:
        """Describes this shard.

        Its case ids hold a digest of the options and the run, so that unlike runs cannot be merged.
        """
        if not self.shard:
            return None
        steps = [type(step).__name__ for step in recording.steps] if recording else []
        # A script or a program may lie elsewhere on each machine.
        asked = {name: value for name, value in options.plan().items() if f"--{name}" not in options.scripts}
        del asked["home"], asked["command"]
        run, (index, count) = zlib.crc32(ascii((asked, [*options.scripts], steps)).encode()), self.shard
        parts = [f"{part:0{len(str(count))}}" for part in range(1, count + 1)]
        cases = [f"sweep-{fault}[run={run:08x},shard={part}]" for fault in options.faults for part in parts]
        return Shard(index=index, count=count, selection=cases)


ONE_WORKER = Parallelism(workers=1)
