"""Runs tasks in a pytest session of our own, with pytest-xdist for more than one worker.

This module is that session's plugin. The controller hands the tasks to each worker, which therefore needs no files.
"""

import json
import os
import signal
from collections.abc import Callable, Generator, Sequence
from contextlib import redirect_stdout
from importlib.metadata import version
from typing import Any
from unittest.mock import patch

import pytest

from harness.errors import CannotJudge
from harness.history_cache import unpack_result
from harness.running.suite.items import RESULT, CaseItem, Task
from harness.verdicts import CaseResult

_TASKS, _VERSION = "hermes_harness_tasks", "hermes_harness_version"
_RESTARTS_MAX = 3


def run_tasks(
    tasks: Sequence[Task],
    *,
    workers: int,
    machines: Sequence[str] = (),
    on_result: Callable[[Task, CaseResult], None],
) -> list[CaseResult]:
    """Returns one result for each task, in order. A task that never reported back is `unknown`.

    `machines` are pytest-xdist's `--tx` specifications, which take the place of `workers`.
    """
    controller = _Controller(tasks, on_result)
    arguments = ["-p", "xdist.plugin", "-p", __name__, "-p", "no:cacheprovider", "--assert=plain", "--capture=no"]
    # This plugin only warns, and collects all garbage five times as each process ends.
    arguments += ["-p", "no:unraisableexception"]
    # No settings from the folder that we were started in, and a package with no tests as the thing to collect.
    # No argument is a bare path, which xdist would want to copy to a remote worker.
    arguments += [f"--config-file={os.devnull}", "--rootdir=/", "--noconftest", "--pyargs", __package__ or ""]
    if machines:
        arguments += [*(f"--tx={spec}//env:PYTEST_DISABLE_PLUGIN_AUTOLOAD=1" for spec in machines), "--dist=worksteal"]
        # Without a limit, xdist restarts for ever a remote worker that dies as it starts.
        arguments += [f"--max-worker-restart={_RESTARTS_MAX}"]
    elif min(workers, len(tasks)) > 1:
        arguments += [f"--numprocesses={min(workers, len(tasks))}", "--dist=worksteal"]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}
    # execnet starts a worker with `python -c`, which would import the working folder's modules in place of Python's.
    environment["PYTHONSAFEPATH"] = "1"
    with patch.dict(os.environ, environment), open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        status = pytest.main(arguments, plugins=[controller]) if tasks else None
    if controller.was_interrupted:
        raise KeyboardInterrupt
    reason = controller.failure or f"the case never ran: pytest ended with {status!r}"
    if machines:
        reason += "; check that each --tx host answers, and that its python= has hermes-harness installed"
    return [controller.results.get(index) or task.jobs[0].unknown(reason) for index, task in enumerate(tasks)]


class _Controller:
    def __init__(self, tasks: Sequence[Task], on_result: Callable[[Task, CaseResult], None]) -> None:
        self.tasks, self._on_result = tasks, on_result
        self.results: dict[int, CaseResult] = {}
        self.failure = ""
        self.was_interrupted = False

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_TASKS] = json.dumps([task.to_json() for task in self.tasks])
        node.workerinput[_VERSION] = version("hermes-harness")

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error and not self.failure:
            self.failure = f"the case never ran: the worker {node.gateway.id} ended: {_last_line(error)}"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        index = int(report.nodeid)
        if encoded := getattr(report, RESULT, None):
            result = unpack_result(json.loads(encoded))
        elif report.failed:
            result = self.tasks[index].jobs[0].unknown(f"the harness failed: {report.longreprtext}")
        else:
            return
        self.results[index] = result
        self._on_result(self.tasks[index], result)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.failure = self.failure or f"the case never ran: {_last_line(excinfo.exconly())}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.was_interrupted = excinfo.type is KeyboardInterrupt
        # A signal can land on an instruction that has no line, and pytest fails to print such a frame.
        excinfo.traceback = excinfo.traceback[:1]


def _last_line(error: object) -> str:
    return str(error).strip().rpartition("\n")[2]


def pytest_configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        # A worker must clean up when execnet stops it with SIGINT, which it would ignore in a background job.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, config: pytest.Config, items: list[pytest.Item]) -> None:
    if hasattr(config, "workerinput"):
        if (here := version("hermes-harness")) != config.workerinput[_VERSION]:
            raise CannotJudge(f"a worker has hermes-harness {here}, and not {config.workerinput[_VERSION]}")
        tasks: Sequence[Task] = [Task.from_json(each) for each in json.loads(config.workerinput[_TASKS])]
    else:
        tasks = next(each.tasks for each in config.pluginmanager.get_plugins() if isinstance(each, _Controller))
    items[:] = [
        CaseItem.from_parent(session, name=task.name, nodeid=str(index), task=task) for index, task in enumerate(tasks)
    ]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
    report = yield
    if call.when == "call" and isinstance(item, CaseItem):
        setattr(report, RESULT, item.result_json())
    return report
