"""Runs the work that only explains a finding in a separate process, so that it cannot change a verdict."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from harness.backends import FORKS, backend
from harness.backends.layout import remove_tree
from harness.errors import CannotJudge, UsageError
from harness.sweep.session import Session
from harness.sweep.workspace import Workspace
from harness.workers import Send, forked_workers

T = TypeVar("T")

_OUTPUT_MAX = 64 << 20


def find_lines_in_fork(workspace: Workspace, work: Callable[[], T | None]) -> T | None:
    """Works like `run_in_fork`, but returns None at once if the command has no source lines of its own."""
    return (
        run_in_fork(workspace, work) if workspace.options.has_functions or workspace.sources.may_have_lines() else None
    )


def run_in_fork(workspace: Workspace, work: Callable[[], T | None]) -> T | None:
    """Returns the work's result, which must pickle, or None if the work fails in any way."""
    if not workspace.can_record_anew:
        return None  # Each run of a scenario's step is part of its history, so no extra one may be made.

    def begun() -> T | None:
        os.environ[FORKS] = "off"  # A fork server is not worth starting for a single run.
        os.environ.pop("DEBUGINFOD_URLS", None)  # With it, libdw would ask a server for debug information.
        Session.output_max = _OUTPUT_MAX
        return work()

    def job(send: Send) -> None:
        has_begun = os.path.join(own, "begun")

        def in_own_folder() -> None:
            (workspace.scratch / "begun").touch()
            send((begun(), False))

        with suppress(CannotJudge, UsageError):
            backend().isolated_worker(in_own_folder, workspace.scratch, own)
        if not os.path.exists(has_begun):
            # Without namespaces it must use its parent's folder.
            send((None, True))
            with suppress(CannotJudge, UsageError):
                send((backend().isolated(begun), True))

    own, result, was_shared = Path(tempfile.mkdtemp(dir=workspace.scratch)), None, False
    with suppress(CannotJudge), forked_workers([job]) as messages:
        for message in messages:
            result, was_shared = message
    remove_tree(own)
    if was_shared:
        workspace.materialize({})  # The child has changed the folder, so our cached view of it is stale.
    return result
