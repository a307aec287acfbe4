"""One module for each fault. A new one subclasses `Fault` as its `FAULT`, and is named in `sweep_options.LIMITS`."""

from importlib import import_module
from typing import Any

from harness.sweep.faults.base import Fault, Setting


def fault_named(name: str, setting: Setting) -> Fault[Any, Any]:
    fault: type[Fault[Any, Any]] = import_module(f"{__name__}.{name}").FAULT
    return fault(setting)
