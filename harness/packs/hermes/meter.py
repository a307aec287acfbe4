"""Measures a stress run, in memory that does not grow with its length. Time spent frozen for checks is left out.

Each time that it reports is the age of the case, as in the timeline.
"""

import math
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.backends import backend
from harness.engine.actor_pool import ActorPool
from harness.engine.loop import Loop
from harness.history import Measured, Wrote
from harness.state.checkpoints import wal_size

_POINTS_MAX = 600
_LOOK_SECONDS = 0.1
_PROGRESS_SECONDS = 5
_STEP = 1.02  # Latencies are counted in bins this far apart, so a percentile is within 2%.
_MB = 2**20
_COMMITS, _WAL = "commits per second", "WAL size, MB"


class Latencies:
    def __init__(self) -> None:
        self._bins: Counter[int] = Counter()

    def add(self, seconds: float) -> None:
        self._bins[math.ceil(math.log(max(seconds, 1e-6), _STEP))] += 1

    def milliseconds_at(self, fraction: float) -> float | None:
        remaining = fraction * self._bins.total()
        for power in sorted(self._bins):
            remaining -= self._bins[power]
            if remaining <= 0:
                return round(1000 * _STEP**power, 2)
        return None


class Meter:
    def __init__(self, loop: Loop, actors: ActorPool, database: Path, seconds: float) -> None:
        self.attempts = 0
        self._loop, self._actors, self._database, self._planned = loop, actors, database, seconds
        self._interval = max(1.0, seconds / _POINTS_MAX)
        self._began = self._next_look = self._point_began = self._next_progress = 0.0
        self._commits = self._recent_commits = 0
        self._all, self._recent = Latencies(), Latencies()
        self._stall = (0.0, 0.0)
        """The longest write: how long it took, and when it ended."""
        self._wal_peaked_at = 0.0
        self._peaks: Counter[str] = Counter()
        self._recent_peaks: Counter[str] = Counter()
        self._seconds: list[float] = []
        self._series: dict[str, list[float | None]] = {}
        self._commands: list[tuple[str, float, float]] = []
        self._doing = ""

    def elapsed(self) -> float:
        return self._loop.clock() - self._began

    @contextmanager
    def measuring(self) -> Iterator[None]:
        pump = self._loop.pump

        def pump_and_look() -> bool:
            if self.elapsed() >= self._next_look:
                self._look()
            return pump()

        self._began, self._loop.pump, self._actors.on_write = self._loop.clock(), pump_and_look, self._count
        yield
        self._loop.pump, self._actors.on_write = pump, None
        self._add_point()

    @contextmanager
    def during(self, name: str) -> Iterator[None]:
        start, self._doing = self._loop.age(), name
        yield
        self._commands.append((name, round(start, 2), round(self._loop.age(), 2)))
        self._doing = ""

    def _count(self, write: Wrote) -> None:
        self.attempts += 1
        self._stall = max(self._stall, (write.latency, self._loop.age()))
        if write.outcome == "acknowledged":
            self._commits += 1
            self._recent_commits += 1
            self._all.add(write.latency)
            self._recent.add(write.latency)

    def _look(self) -> None:
        now = self.elapsed()
        self._next_look = now + _LOOK_SECONDS
        seen = Counter(wal=wal_size(self._database), harness=backend().peak_memory())
        for process in self._loop.tracer.living():
            who = "target" if self._loop.is_target(process) else "harness"
            seen[who] = max(seen[who], process.peak_memory())
        if seen["wal"] > self._peaks["wal"]:
            self._wal_peaked_at = self._loop.age()
        self._recent_peaks |= seen
        self._peaks |= seen
        if now - self._point_began >= self._interval:
            self._add_point()
        if now >= self._next_progress:
            self._next_progress = now + _PROGRESS_SECONDS
            line = f"{now:4.0f} s of {self._planned:.0f}: {self._commits:,} commits, WAL {seen['wal'] / _MB:,.0f} MB"
            print(line + (self._doing and f", {self._doing}"), file=sys.stderr, flush=True)

    def _add_point(self) -> None:
        now = self.elapsed()
        point = {
            _COMMITS: round(self._recent_commits / max(now - self._point_began, 1e-3), 1),
            "median latency, ms": self._recent.milliseconds_at(0.5),
            "99th percentile latency, ms": self._recent.milliseconds_at(0.99),
            _WAL: round(self._recent_peaks["wal"] / _MB, 1),
            "target's peak memory, MB": round(self._recent_peaks["target"] / _MB, 1) or None,
        }
        self._seconds.append(round(self._loop.age(), 2))
        for label, value in point.items():
            self._series.setdefault(label, []).append(value)
        self._point_began, self._recent_commits, self._recent, self._recent_peaks = now, 0, Latencies(), Counter()

    def _blame(self) -> str:
        """Returns the command that overlaps the longest write most, if it covers at least half of it."""
        length, end = self._stall
        overlaps = [(min(end, stop) - max(end - length, start), name) for name, start, stop in self._commands]
        overlap, name = max(overlaps, default=(0, ""))
        return f"during {name}" if overlap >= length / 2 > 0 else "with no command running"

    def report(self) -> Measured:
        seconds = self._point_began
        length, stall_ended = self._stall
        stall_began, wal_at = max(stall_ended - length, 0), self._wal_peaked_at
        percentiles = (
            f"{name} {self._all.milliseconds_at(at)} ms" for name, at in (("p50", 0.5), ("p95", 0.95), ("p99", 0.99))
        )
        tried = f"{self._commits:,} of {self.attempts:,} attempts"
        peaks = {what: self._peaks[what] / _MB for what in ("wal", "target", "harness")}
        summary = {
            "commits": f"{self._commits / seconds:,.0f} per second: {tried} in {seconds:.0f} s",
            "latency": ", ".join(percentiles),
            "longest stall": f"{length:.2f} s, from second {stall_began:.1f}, {self._blame()}",
            "largest WAL": f"{peaks['wal']:,.1f} MB, at second {wal_at:.1f}",
            "peak memory": f"target {peaks['target']:.0f} MB, harness and writers {peaks['harness']:.0f} MB",
        }
        commands = [{"name": name, "start": start, "end": end} for name, start, end in self._commands]
        marks = [
            {"name": f"{name}: {summary[name]}", "series": series, "start": round(start, 2), "end": round(end, 2)}
            for name, series, start, end in (
                ("longest stall", _COMMITS, stall_began, stall_ended),
                ("largest WAL", _WAL, wal_at, wal_at),
            )
        ]
        drawn = {"seconds": self._seconds, "series": self._series, "commands": commands, "peaks": marks}
        return Measured(data={"summary": summary, **drawn})
