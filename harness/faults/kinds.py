"""Every kind of fault, by the name that an `inject:` step gives it."""

from harness.faults.base import Fault
from harness.registry import gather

FAULTS: dict[str, type[Fault]] = gather("harness.faults", "FAULTS")
