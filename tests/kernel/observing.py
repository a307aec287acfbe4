"""Runs the programs on a real kernel, and keeps what it left as a table.

python -m tests.kernel.observing    renews the table of the kernel that it finds
"""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from random import Random

from harness.disks import FILE_SYSTEMS
from harness.state.tree import scan
from harness.sweep.kernel.bench import opened
from harness.sweep.kernel.guest import COMMIT, KERNEL_WORK, NOTHING, WRITE_AND_COMMIT
from tests.kernel.programs import HOME, PRELUDE, PROGRAMS
from tests.kernel.table import Table, shape


def fill_home(home, program):
    home.mkdir()
    if program.startswith("connect("):
        with closing(sqlite3.connect(home / "db")) as database:
            mode = "wal" if "'wal'" in program else "delete"
            database.executescript(f"pragma journal_mode={mode}; create table t(x)")
        return
    for name, data in HOME.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_bytes(data)


def in_surroundings(program, trial, seed):
    """The first trials have one thing happen after every statement, and the later ones draw what does."""
    random, fixed = Random(f"{program} {trial} {seed}"), [NOTHING, COMMIT]
    lines = [
        "from harness.sweep.kernel.guest import KernelWork",
        PRELUDE,
        "around.starve_workers()" * (trial != 2),
        "around.mark()",
    ]
    for statement in program.split("; "):
        work = fixed[trial] if trial < len(fixed) else random.choice(KERNEL_WORK)
        lines += [statement, f"around.do({work})", "around.mark()"]
    return "\n".join([*lines, f"around.do({WRITE_AND_COMMIT})" * (trial == 1), "around.mark()"])


def observe(programs, seed=0, progress=lambda text: None):
    with tempfile.TemporaryDirectory() as folder:
        scratch, top = Path(folder), Path(folder, "top")
        top.mkdir()
        for name, program in programs.items():
            fill_home(top / name, program)
        with opened(scratch, top, FILE_SYSTEMS, preload="sqlite3") as bench:
            table = Table(bench.kernel_version, sqlite3.sqlite_version)
            for name, program in programs.items():
                for file_system in FILE_SYSTEMS:
                    image = bench.prepare(file_system, scan(top / name))
                    for trial in range(max(4, 10 // len(program.split("; ")))):
                        for tree, first, last in bench.cuts(
                            bench.run(image, in_surroundings(program, trial, seed)), trial
                        ):
                            table.add(name, program, file_system, shape(tree), first, last)
                table.mounts = bench.mounts
                progress(f"{name}: {bench.mounts:,} disks mounted so far")
    return table


if __name__ == "__main__":
    print(observe(PROGRAMS, progress=lambda text: print(text, file=sys.stderr)).save())
