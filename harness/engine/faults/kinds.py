"""Every kind of fault, by the name that an `inject:` step gives it."""

from harness.engine.faults.base import Fault
from harness.registry import gather

FAULTS: dict[str, type[Fault]] = gather("harness.engine.faults", "FAULTS")
