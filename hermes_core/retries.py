"""Bounded retries, for a file that a scanner or another connection holds for a moment."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from hermes_core.system import native

T = TypeVar("T")

BRIEF_SECONDS = 2.5
_PAUSE_FIRST, _PAUSE_MAX = 0.02, 0.5


def attempts(seconds: float = BRIEF_SECONDS) -> Iterator[bool]:
    """Yields once per attempt, True for the last. It adds up its pauses, so a change of clock cannot affect it."""
    pause = _PAUSE_FIRST
    while seconds > 0:
        began = native.retry_clock()
        yield False
        seconds -= native.retry_clock() - began + pause
        time.sleep(pause)
        pause = min(2 * pause, _PAUSE_MAX)
    yield True


def is_refusal(error: Exception) -> bool:
    """Whether it may be a sharing violation, which Windows reports as a permission error."""
    return isinstance(error, PermissionError)


def retry(action: Callable[[], T], when: Callable[[Exception], bool] = is_refusal, seconds: float = BRIEF_SECONDS) -> T:
    for last in attempts(seconds):
        try:
            return action()
        except Exception as error:
            if last or not when(error):
                raise
    raise AssertionError("the last attempt returns or raises")
