import os
import sys
from dataclasses import dataclass

from harness.backends.events import Watcher
from harness.backends.linux.confinement import Confinement
from harness.backends.linux.isolation import isolated
from harness.backends.linux.tracer import Tracer


class Recorder(Watcher):
    def __init__(self, folder, *ops):
        self.folder, self.ops, self.seen = f"{folder}/", frozenset(ops), []

    def wants_result(self, call):
        return call.path.startswith(self.folder)

    def after(self, call):
        self.seen.append((call.op, *(path.removeprefix(self.folder) for path in (call.path, call.other) if path)))


@dataclass
class Traced:
    status: int
    output: str
    watchers: tuple


def python(code):
    return [sys.executable, "-I", "-S", "-c", code]


def start(tracer, folder, command, owner="target"):
    output = os.open(folder / f"{owner}.out", os.O_RDWR | os.O_CREAT | os.O_APPEND)
    stdio = (os.open(os.devnull, os.O_RDONLY), output, output)
    return tracer.run(owner, command, cwd=folder, environment={"PATH": os.defpath}, stdio=stdio)


def trace(folder, command, *watchers):
    """Runs a command to its end, confined to the folder."""

    def run():
        with Tracer(watchers) as tracer:
            tracer.watch(Confinement(tracer, folder))
            process = start(tracer, folder, command)
            assert tracer.run_until(lambda: process.status is not None, 60)
        return Traced(process.status, (folder / "target.out").read_text(), watchers)

    return isolated(run)
