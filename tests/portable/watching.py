"""Runs a few lines of Python under the portable supervisor, fenced into a folder."""

import os
import sys
import textwrap
import time
from contextlib import contextmanager

from harness.backends import backend
from harness.backends.events import Answer, Watcher
from harness.engine.streams import Streams


class Failing(Watcher):
    def __init__(self, op, name, code):
        self.ops, self._name, self._code = frozenset({op}), name, code

    def before(self, call):
        return Answer(-self._code) if call.path.endswith(f"/{self._name}") else None


class Run:
    def __init__(self, supervisor, folder):
        self.supervisor, self.folder, self.lines = supervisor, folder, []
        self.fence, self.streams = supervisor.fence(folder), Streams(supervisor)
        self.hold_at, self.held = None, None
        supervisor.watch(self.fence, self.streams)

    def start(self, script, *arguments, command=(sys.executable, "-c"), **variables):
        self.pipe, printed = self.streams.open_pipe(self._heard)
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "PYTHONUNBUFFERED": "1", **variables}
        words = [*command, textwrap.dedent(script), *map(str, arguments)]
        with open(os.devnull, "rb") as null:
            stdio = (null.fileno(), printed, printed)
            try:
                return self.supervisor.run("target", words, cwd=self.folder, environment=environment, stdio=stdio)
            finally:
                os.close(printed)

    def until(self, done):
        assert self.supervisor.run_until(done, 120), self.lines

    def finish(self, process):
        self.until(lambda: process.status is not None)
        self.streams.drain(self.pipe)
        return self.lines

    def _heard(self, line, call):
        line = line.rstrip("\r\n")
        self.lines.append(line)
        self.held = call if line == self.hold_at else self.held
        return line == self.hold_at


@contextmanager
def supervised(folder, *watchers, ops=()):
    with backend().supervisor(watchers, ops=ops) as supervisor:
        yield Run(supervisor, folder)


def printed_by(folder, script, *arguments, watchers=(), **variables):
    with supervised(folder, *watchers) as run:
        return run.finish(run.start(script, *arguments, **variables))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited event never came"
        time.sleep(0.01)
