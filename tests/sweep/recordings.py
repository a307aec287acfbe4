import os
import sqlite3
import sys
from contextlib import closing

import pytest

from harness.backends.linux.isolation import isolated
from harness.backends.linux.tracer import Tracer
from harness.state.tree import scan
from harness.sweep import sweep
from harness.sweep.disk.recorder import Recorder


def seeds(quick, nightly):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.nightly) for seed in range(quick, nightly))]


def python(code):
    return [sys.executable, "-I", "-S", "-c", f"import os\n{code}"]


def shell(script):
    return ["sh", "-ec", script]


def make_home(tmp_path, files):
    home = tmp_path / "home"
    home.mkdir()
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    return home


def causes(home, command, faults, **options):
    """The causes found, or the verdict and its reasons if there is neither a finding nor a pass."""
    cases = sweep(home, command, faults=faults.split(","), **options).cases
    unknown = {reason for case in cases if case.verdict == "unknown" for reason in case.reasons}
    return {violation.cause for case in cases for violation in case.violations} | unknown


def sql(script, *, first="", then=""):
    opening = "import sqlite3; db = sqlite3.connect('db', isolation_level=None); run = db.executescript"
    return python(f"{first}{opening}\nrun({script!r})\n{then}")


def make_database(home, script):
    with closing(sqlite3.connect(home / "db")) as db:
        db.executescript(script)


def record(home, command, *, watchers=lambda tracer: (), status=0, **options):
    """Runs the command in `home` itself, with a mark at its exit."""

    def run():
        (home.parent / "tmp").mkdir(exist_ok=True)
        environment = {"PATH": os.defpath, "TMPDIR": str(home.parent / "tmp"), "HOME": str(home.parent)}
        with Tracer() as tracer:
            recorder = Recorder(tracer, home, **options)
            tracer.watch(recorder, *watchers(tracer))
            null = os.open(os.devnull, os.O_RDWR)
            process = tracer.run("target", command, cwd=home, environment=environment, stdio=(null, null, 2))
            tracer.run_until(lambda: False, 120)
            recorder.mark("exit")
            return recorder.finish(), process.status

    recording, actual = isolated(run)
    assert status in (None, actual)
    return recording


def plain(tree):
    return {path: (node.kind, node.content) for path, node in tree.items() if not path.endswith("-shm")}


def on_disk(folder):
    return plain(scan(folder))
