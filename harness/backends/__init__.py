"""Starts, watches, holds and fails processes. Nothing outside this package knows which system it is on."""

import sys
from functools import cache

from harness.backends.base import Backend
from harness.errors import CannotJudge


@cache
def backend() -> Backend:
    """Imported on first use, so that what only reads files works on any system."""
    if sys.platform != "linux":
        raise CannotJudge(f"there is no back end for {sys.platform}; run the harness in Linux or Docker")
    from harness.backends.linux.backend import Linux

    return Linux()
