"""What a willing user types at a prompt."""

import re
from collections.abc import Sequence
from random import Random

YES, REFUSALS = frozenset(["y", "yes"]), ("n", "")
_YES_OR_NO = re.compile(r"(?i)[\[(]\s*y(es)?\s*/\s*no?\b")
_TO_TYPE = re.compile(r"""(?i)\b(?:type|enter)\b[^'"`‘]*['"`‘]([^'"`’]+)|\b[Tt]ype (?-i:([A-Z]{2,}|yes))\b""")
_MENU_ITEM = re.compile(r"(?m)^\W*(\d+)[.)\]:]")
_SECRET = re.compile(r"(?i)key|token|secret|password")


def answer_to(shown: str, arguments: Sequence[str], random: Random) -> str:
    """`shown` is what was printed since the last answer."""
    prompt = shown.rpartition("\n")[2]
    if _YES_OR_NO.search(prompt):
        return "y" if random.random() < 0.85 else random.choice(REFUSALS)
    if found := _TO_TYPE.search(prompt):
        return found[1] or found[2]
    if "confirm" in prompt.lower():
        return random.choice([*arguments[-1:], "yes"])
    if _SECRET.search(prompt):
        return f"sk-typed-{random.getrandbits(80):020x}"
    if "url" in prompt.lower():
        return "https://heron.example/v1"
    if numbers := _MENU_ITEM.findall(shown):
        return random.choice([*numbers, *numbers[:3], ""])
    return random.choice(["", "", "1", "heron", *arguments[-1:]])
