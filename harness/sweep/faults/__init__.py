"""One module for each fault. Its `FAULT` is a `SweepFault`, and its name is in `sweep_options.LIMITS`."""

from importlib import import_module
from typing import Any

from harness.sweep.faults.base import SweepFault, SweepSetting


def fault_named(name: str, setting: SweepSetting) -> SweepFault[Any, Any]:
    fault: type[SweepFault[Any, Any]] = import_module(f"{__name__}.{name.partition(':')[0]}").FAULT
    return fault(setting, name)
