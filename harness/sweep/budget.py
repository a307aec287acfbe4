"""Shares `--minutes` among the faults, and spreads each fault's share over all of its trials."""

import math
import time
from collections import Counter
from collections.abc import Hashable

from harness.errors import CannotJudge

# This much of a fault's time goes to trials. The rest is for rare kinds, and for explaining findings.
_FOR_TRIALS = 0.85


class Budget:
    """Each fault gets an equal share of the time that is left, so what one does not need goes to the later ones."""

    def __init__(self, minutes: float | None = None) -> None:
        self.minutes, self._start = minutes, time.monotonic()
        self._end = self._deadline = self._start + (minutes or math.inf) * 60

    def begin_share(self, faults_left: int) -> None:
        self._start = time.monotonic()
        self._deadline = self._start + (self._end - self._start) / faults_left

    @property
    def seconds_left(self) -> float:
        """The time that is left of the current fault's share."""
        return max(self._deadline - time.monotonic(), 0)

    def has_spent(self, part: float) -> bool:
        return time.monotonic() > self._start + (self._deadline - self._start) * part

    def require_time(self) -> None:
        if not self.seconds_left:
            raise CannotJudge("--minutes has run out")


class TrialPacer:
    """Skips trials while a fault is behind time, so that the judged ones are spread over the whole run."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._start, self._seconds = time.monotonic(), budget.seconds_left
        self._taken = Counter[Hashable]()
        self._worked = self._slowest = 0.0

    def takes(self, number: int, total: int, kind: Hashable) -> bool:
        """Whether to run this trial, numbered from 0. A kind that has had few trials is favoured."""
        # The slowest trial is left out of the mean, since it has usually included the one-off clean runs.
        usual = (self._worked - self._slowest) / max(self._taken.total() - 1, 1)
        if usual * (total - number) < self._budget.seconds_left * _FOR_TRIALS:
            return True
        allowed = _FOR_TRIALS * (number + 1) / max(total, 1) + (1 - _FOR_TRIALS) / (1 + self._taken[kind])
        return time.monotonic() - self._start < self._seconds * allowed

    def took(self, kind: Hashable, seconds: float) -> None:
        self._taken[kind] += 1
        self._worked, self._slowest = self._worked + seconds, max(self._slowest, seconds)
