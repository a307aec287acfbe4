"""Tells a timestamp that a program updates at each run from data that it has overwritten."""

from collections.abc import Sequence

from harness.state.lost_records import Loss
from harness.state.references import FileUsage

_STAMPS_MAX = 3  # If more rows than this get the time of the run, their own times were data.


def is_a_timestamp(loss: Loss, losses: Sequence[Loss], usage: FileUsage) -> bool:
    if not loss.successor or not all(_tells_the_time(loss.successor.get(column), usage) for column in loss.columns):
        return False
    alike = (each for each in losses if each[:2] == loss[:2] and each.columns == loss.columns and each.successor)
    stamped = (each for each in alike if _tells_the_time((each.successor or {}).get(loss.columns[0]), usage))
    return all(number < _STAMPS_MAX for number, _ in enumerate(stamped))


def _tells_the_time(value: object, usage: FileUsage) -> bool:
    text = value if isinstance(value, bytes) else str(value).encode()
    return any(each in text for each in usage.clock_texts)
