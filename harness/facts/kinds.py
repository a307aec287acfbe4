"""Every fact, by the name that target files and scenarios give it."""

from harness.facts.base import Fact, Nonsense, Values
from harness.history import Evidence
from harness.registry import gather

FACTS: dict[str, Fact] = gather("harness.facts", "FACTS")


def contradiction(fact: str, values: Values, evidence: Evidence) -> str | None:
    try:
        return evidence.get("nonsense") or FACTS[fact].contradiction(values, evidence)
    except Nonsense as nonsense:
        return str(nonsense)
