"""Draws another value for a column or a key."""

import re
from contextlib import suppress
from datetime import datetime
from random import Random

from harness.compare.trials import DAY
from harness.state.fields import NULL

Value = str | float | bool | None
SECRET = "sk-proj-7Hq2Lw9Zx4Vb8Nm1Kd5Rt3Yc6Fg0Js2P"
"""A key that a user has pasted into a text, for code that should keep such things out of a copy."""
AFTER_THE_SECRET = "(to be rotated in May)"
PASTED = f"{SECRET} {AFTER_THE_SECRET}"
STORED_SECRET = "sk-heron-5d1c8e07b94a63f2d0e7"
"""One that the program has stored as a setting. Unlike a pasted one, it is a secret wherever it is newly printed."""
_NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?")
_SECONDS_SINCE_1970 = re.compile(r"[12]\d{9}(\.\d+)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ].*")


def other_value(column: str, values: list[str], now: float, words: list[str], random: Random) -> Value:
    """One that the program could have put there: another row's, or one of the same kind."""
    is_a_reference = column.endswith(("_id", ".id"))
    known = [each for each in dict.fromkeys(values) if each != NULL]
    moment = int(now + random.choice([-60, -60, -3 * DAY, -400 * DAY, 400 * DAY]))
    if not known:
        first_values: list[Value] = [moment] if column.endswith("_at") else [1, "heron"]
        return None if is_a_reference else random.choice(first_values)
    old = random.choice(known)
    if NULL in values and random.random() < 0.3:
        return None
    if old in ("True", "False"):
        return old == "False"
    if _SECONDS_SINCE_1970.fullmatch(old):
        return moment
    if _DATE.fullmatch(old):
        with suppress(ValueError):
            return datetime.fromtimestamp(moment, datetime.fromisoformat(old).tzinfo).isoformat(old[10])
    if _NUMBER.fullmatch(old):
        number = float(old) if "." in old else int(old)
        if is_a_reference:
            return number
        return (
            1 - number if number in (0, 1) else random.choice([0, 1, number * 2, random.randint(0, abs(int(number)))])
        )
    if is_a_reference or (len(known) > 1 and random.random() < 0.5):
        return old
    if " " in old and old[0] not in "[{" and random.random() < 0.5:
        return f"{old[:60]} {PASTED}"
    return random.choice([*words, "heron", ""])


def sql_literal(value: Value) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return NULL if value is None else str(value)
