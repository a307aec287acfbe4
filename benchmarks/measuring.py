"""Runs a command as a process of its own, and says what it cost."""

import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.2f} s CPU, {self.megabytes:.0f} MB)"

    def against(self, baseline: "Cost") -> str:
        return f"{self.wall / baseline.wall:.2f} ({self.cpu / baseline.cpu:.2f} CPU)"


def measure(*command: str | Path, environment: dict[str, str] | None = None, statuses: tuple[int, ...] = (0,)) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen(command, env=os.environ | (environment or {}), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        raise SystemExit(f"this failed: {' '.join(map(str, command))}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def median(costs: list[Cost]) -> Cost:
    """Returns the median times, and the highest memory."""
    return Cost(
        statistics.median(cost.wall for cost in costs),
        statistics.median(cost.cpu for cost in costs),
        max(cost.megabytes for cost in costs),
    )


def report(rounds: list[dict[str, Cost]]) -> None:
    """Prints each side's cost, and its ratio to the first side's."""
    first, *others = rounds[0]
    print(f"{first:26}{median([each[first] for each in rounds])}")
    for other in others:
        print(f"{other:26}{median([each[other] for each in rounds])}")
        for what in ("wall", "cpu", "megabytes")[: 3 if rounds[0][other].megabytes else 2]:
            ratios = sorted(getattr(each[other], what) / getattr(each[first], what) for each in rounds)
            print(
                f"  {what:10}{statistics.median(ratios):6.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f})", flush=True
            )
