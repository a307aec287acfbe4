"""Spends `--minutes` on every kind of fault, and on the whole length of each."""

import math
import time
from collections import Counter
from collections.abc import Hashable

from harness.errors import CannotJudge

_FOR_TRIALS = 0.85  # Of a fault's time. The rest is for rare kinds of trial, and for explaining what was found.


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
        """Of this share."""
        return max(self._deadline - time.monotonic(), 0)

    def has_spent(self, part: float) -> bool:
        return time.monotonic() > self._start + (self._deadline - self._start) * part

    def require_time(self) -> None:
        if not self.seconds_left:
            raise CannotJudge("--minutes has run out")


class TrialPacer:
    """Passes over trials while a fault is behind time, so that the ones which are judged are spread over all."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._start, self._seconds = time.monotonic(), budget.seconds_left
        self._taken = Counter[Hashable]()
        self._worked = self._slowest = 0.0

    def takes(self, number: int, total: int, kind: Hashable) -> bool:
        """`number` counts from 0. A kind of which few trials were taken may run ahead, so that no other drowns it."""
        # The slowest has usually paid for clean runs, which later trials need not make again.
        usual = (self._worked - self._slowest) / max(self._taken.total() - 1, 1)
        if usual * (total - number) < self._budget.seconds_left * _FOR_TRIALS:
            return True
        allowed = _FOR_TRIALS * (number + 1) / max(total, 1) + (1 - _FOR_TRIALS) / (1 + self._taken[kind])
        return time.monotonic() - self._start < self._seconds * allowed

    def took(self, kind: Hashable, seconds: float) -> None:
        self._taken[kind] += 1
        self._worked, self._slowest = self._worked + seconds, max(self._slowest, seconds)
