"""A crash-and-honesty tester for programs that keep their state in SQLite."""

from typing import TYPE_CHECKING

__all__ = [
    "CannotJudge",
    "CaseResult",
    "Results",
    "UsageError",
    "Violation",
    "assert_passed",
    "run_scenario",
    "run_sweep",
]

if TYPE_CHECKING:
    from harness.api import (
        CannotJudge,
        CaseResult,
        Results,
        UsageError,
        Violation,
        assert_passed,
        run_scenario,
        run_sweep,
    )
else:
    # The API is imported on first use, so that a command which needs little of the package starts quickly.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'harness' has no attribute {name!r}")
        from harness import api

        return getattr(api, name)
