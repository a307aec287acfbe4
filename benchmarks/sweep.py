"""Measures sweeps against their baselines, side by side, start-up included.

    python benchmarks/sweep.py [ROW...] [--rounds N] [--scale 0.1]
    python benchmarks/sweep.py [ROW...] --against OTHER/bin/hermes-harness      each row's last sweep, in two versions
    python benchmarks/sweep.py --against OTHER/bin/hermes-harness --arguments '--home DIR -- COMMAND'

The sides take turns, and the figure is the median of each round's ratio, so that a busy machine slows both alike.
CPU time counts every process. Memory is the largest process's.
`large` and `searches` need five times their database free.
"""

import argparse
import os
import resource
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from pathlib import Path

from measuring import Cost, measure, report

HARNESS = str(Path(sys.executable).with_name("hermes-harness"))
PROGRAM = """
import sqlite3, sys
db = sqlite3.connect("state.db", isolation_level=None)
for n in range(int(sys.argv[1])):
    db.execute("insert or ignore into notes values (?, ?)", [f"note {n}", "text " * 20])
db.close()
"""
SAVES = """
import os, sys
for n in range(int(sys.argv[1])):
    with open("new.tmp", "w") as file:
        file.write(f"new text {n}\\n" * 20)
        file.flush()
        os.fsync(file.fileno())
    os.rename("new.tmp", f"note-{n}.txt")
"""
EDITS = """
import sqlite3
db = sqlite3.connect("state.db", isolation_level=None)
for n in range(0, 700, 100):
    db.execute("insert or ignore into notes values (?, ?)", [f"note {n}", "text " * 20])
    db.execute("update notes set body = 'shorter' where rowid = ?", [n + 1])
    if n:
        db.execute("delete from notes where rowid = ?", [n + 50])
db.close()
"""
MESSAGES = """
import sqlite3
db = sqlite3.connect("state.db", isolation_level=None)
(session,) = db.execute("select id from sessions").fetchone()
for n in range(20):
    values = [session, f"note {n}"]
    db.execute("insert into messages (session_id, role, content, timestamp) values (?, 'user', ?, 1)", values)
db.close()
"""
APPENDS = """
import os, sys
old = open("note-0.txt").read()
with open(sys.argv[1], "w") as file:
    print(old + sys.argv[1], file=file)
os.rename(sys.argv[1], "note-0.txt")
"""
CHECKPOINTS = """
import sqlite3, sys
db, count = sqlite3.connect("state.db", isolation_level=None, timeout=30), int(sys.argv[1])
for n in range(count):
    db.execute("insert into notes values (?, ?)", [f"{n} of {count}", "x" * 3000])
for _ in range(2 * (count > 1)):
    db.execute("pragma wal_checkpoint").fetchall()
db.close()
"""
SLOW_START = """
import time
while time.process_time() < 0.5:
    pass
"""
FILL = """
with recursive n(i) as (values (1) union all select i + 1 from n limit ?)
insert into notes select format('old %09d', i), hex(randomblob(480)) from n
"""
BYTES_PER_ROW = 1053
INTEGRITY_CHECK = """
import sqlite3, sys
sys.exit(sqlite3.connect(sys.argv[1]).execute("PRAGMA integrity_check").fetchall() != [("ok",)])
"""
RECORD = """
import os, sys
from pathlib import Path
from harness.sweep.disk.recorder import Recorder
from harness.backends.linux.confinement import Confinement
from harness.backends.linux.isolation import isolated
from harness.backends.linux.tracer import Tracer

def record():
    with Tracer() as tracer:
        recorder = Recorder(tracer, Path.cwd())
        tracer.watch(Confinement(tracer, Path.cwd()), recorder)
        process = tracer.run("command", sys.argv[1:], cwd=Path.cwd(), environment=os.environ, stdio=(0, 1, 2))
        tracer.run_until(lambda: process.status is not None, 600)
    recording = recorder.finish()
    return process.status == 0 and not recording.unaccounted and len(recording.steps) > 10_000

sys.exit(not isolated(record))
"""
# Those of the recorder's calls that the program makes. With no list, strace would stop at every lock and read too.
SAME_CALLS = "trace=openat,write,pwrite64,ftruncate,fsync,fdatasync,unlink,rename,mmap"


def commits(count: int) -> list[str]:
    return [sys.executable, "-c", PROGRAM, str(count)]


def fresh(home: Path) -> Path:
    return Path(shutil.copytree(home, tempfile.mkdtemp(dir=home.parent), dirs_exist_ok=True))


def timed(work: Callable[[], object]) -> Cost:
    def cpu() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    started, spent = time.perf_counter(), cpu()
    work()
    return Cost(time.perf_counter() - started, cpu() - spent, 0)


def run_in_copy(home: Path, command: list[str]) -> Cost:
    copy = fresh(home)
    cost = timed(lambda: subprocess.run(command, cwd=copy, check=True))
    shutil.rmtree(copy)
    return cost


def swept(
    home: Path,
    command: list[str],
    options: tuple[str, ...] = ("--no-rerun",),
    *,
    faults: str = "kill",
    program: str = HARNESS,
    environment: dict[str, str] | None = None,
) -> Cost:
    """Measures a sweep, which must pass with no state left out for a limit."""
    if "--no-rerun" in options and "--no-rerun" not in sweep_help(program):
        options = ()  # That version never runs the command again.
    words = ["--home", home, "--faults", faults, "--limit", "1000000", *options, "--", *command]
    return measure(program, "sweep", *words, environment=environment)


@cache
def sweep_help(program: str) -> str:
    return subprocess.check_output([program, "sweep", "--help"], text=True)


def database_home(scratch: Path, size: float = 0) -> Path:
    home = Path(tempfile.mkdtemp(dir=scratch))
    with closing(sqlite3.connect(home / "state.db", isolation_level=None)) as database:
        database.executescript("pragma journal_mode=off; create table notes(title text primary key, body)")
        database.execute(FILL, [int(size / BYTES_PER_ROW)])
        database.execute("pragma journal_mode=wal")
    return home


def files_home(scratch: Path, count: int) -> Path:
    home = Path(tempfile.mkdtemp(dir=scratch))
    for n in range(count):
        (home / f"note-{n}.txt").write_text(f"old text {n}\n" * 20)
    return home


def kill_by_rerunning(home: Path) -> None:
    """Kills the program at its first write, its second and so on until it survives, and checks each database."""
    for nth in range(1, 10_000):
        copy = fresh(home)
        # strace cannot inject a signal at a seccomp stop, so this runs without --seccomp-bpf.
        inject = [
            "strace",
            "-f",
            "-o",
            os.devnull,
            "-e",
            "trace=pwrite64",
            "-e",
            f"inject=pwrite64:signal=9:when={nth}",
        ]
        status = subprocess.run([*inject, *commits(60)], cwd=copy).returncode
        with closing(sqlite3.connect(copy / "state.db")) as database:
            database.execute("pragma synchronous=off")
            if database.execute("pragma integrity_check").fetchall() != [("ok",)]:
                raise SystemExit("a killed run left a damaged database")
        shutil.rmtree(copy)
        if status == 0:
            print(f"  strace killed it {nth - 1} times")
            break


Sides = dict[str, Callable[[], Cost]]
"""The first is the one that the others are divided by."""


def kill(scratch: Path, scale: float) -> Sides:
    home = database_home(scratch)
    return {
        "kill sweep, 60 commits": partial(swept, home, commits(60)),
        "strace -e inject": lambda: timed(lambda: kill_by_rerunning(home)),
    }


def record(scratch: Path, scale: float) -> Sides:
    home, command = database_home(scratch), commits(5000)
    strace = ["strace", "-f", "--seccomp-bpf", "-y", "-o", str(scratch / "strace.log"), "-e", SAME_CALLS]
    prefixes = {"recorder": [sys.executable, "-c", RECORD], "strace": strace, "untraced": []}
    return {name: partial(run_in_copy, home, [*prefix, *command]) for name, prefix in prefixes.items()}


def more_commits(scratch: Path, scale: float) -> Sides:
    home, counts = database_home(scratch), (int(600 * scale), int(6000 * scale))
    return {f"{count:,} commits": partial(swept, home, commits(count)) for count in counts}


def more_files(scratch: Path, scale: float) -> Sides:
    return {
        f"{count:,} files": partial(swept, files_home(scratch, count), [sys.executable, "-c", SAVES, str(count)])
        for count in (int(300 * scale), int(3000 * scale))
    }


def memory(scratch: Path, scale: float) -> Sides:
    return {
        f"20 commits, {size / 1e6:g} MB": partial(swept, database_home(scratch, size), [sys.executable, "-c", EDITS])
        for size in (20e6 * scale, 200e6 * scale)
    }


def large(scratch: Path, scale: float) -> Sides:
    home = database_home(scratch, 1.19e9 * scale)
    size = (home / "state.db").stat().st_size
    return {
        "integrity_check": partial(measure, sys.executable, "-c", INTEGRITY_CHECK, home / "state.db"),
        f"20 commits, {size / 1e9:.2f} GB": partial(swept, home, [sys.executable, "-c", EDITS]),
    }


def journal_mode(scratch: Path, scale: float) -> Sides:
    in_wal, other = (database_home(scratch, 200e6 * scale) for _ in range(2))
    with closing(sqlite3.connect(other / "state.db")) as database:
        database.execute("pragma journal_mode=delete")
    command = [sys.executable, "-c", EDITS.replace("for n", 'db.execute("pragma journal_mode=wal")\nfor n')]
    return {"in WAL mode": partial(swept, in_wal, command), "switches to it": partial(swept, other, command)}


def searches(scratch: Path, scale: float) -> Sides:
    """Since 3.44, SQLite's check takes in search indexes."""
    home = Path(tempfile.mkdtemp(dir=scratch))
    measure(HARNESS, "synth", home / "state.db", "--size", f"{int(1190 * scale)}MB")
    check = partial(measure, sys.executable, "-c")
    current = INTEGRITY_CHECK.replace("sqlite3.connect", "apsw.Connection").replace("sqlite3", "apsw")
    return {
        "integrity_check, current": partial(check, current, home / "state.db"),
        f"the same in {sqlite3.sqlite_version}": partial(check, INTEGRITY_CHECK, home / "state.db"),
        "20 messages, next run too": partial(swept, home, [sys.executable, "-c", MESSAGES], ()),
        "20 messages": partial(swept, home, [sys.executable, "-c", MESSAGES]),
    }


def crowded(scratch: Path, scale: float) -> Sides:
    home, save = files_home(scratch, int(50_000 * scale)), ["sh", "-c", "echo new > t; mv t note-0.txt"]
    return {
        "cp -a": lambda: measure("cp", "-a", home, tempfile.mkdtemp(dir=scratch)),
        "kill sweep, next run too": partial(swept, home, save, ()),
        "kill sweep": partial(swept, home, save),
    }


def forks(scratch: Path, scale: float) -> Sides:
    command = [sys.executable, "-c", SLOW_START + PROGRAM, "2"]
    run = partial(swept, database_home(scratch), command, (), faults="errno")
    return {"errno sweep, forked": run, "fresh starts": partial(run, environment={"HERMES_HARNESS_FORKS": "off"})}


def races(scratch: Path, scale: float) -> Sides:
    """Each must be found. The second needs a SQLite before 3.51.3."""
    files, events = files_home(scratch, 1), database_home(scratch)

    def raced(home: Path, code: str, first: str, second: str) -> Cost:
        beside = shlex.join([sys.executable, "-c", code, second])
        words = ["--home", home, "--faults", "race", "--beside", beside, "--", sys.executable, "-c", code, first]
        return measure(HARNESS, "sweep", *words, statuses=(1,))

    return {
        "a lost update": partial(raced, files, APPENDS, "a", "b"),
        "the WAL-reset bug": partial(raced, events, CHECKPOINTS, "4", "1"),
    }


def cores(scratch: Path, scale: float) -> Sides:
    if len(os.sched_getaffinity(0)) < 2:
        raise SystemExit("`cores` needs two cores")
    home, two = database_home(scratch), sorted(os.sched_getaffinity(0))[:2]

    def on(chosen: list[int]) -> Cost:
        """One worker's tracer and program could use a core each, so the cores are limited and not the workers."""
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, chosen)
        try:
            return swept(home, commits(max(int(10 * scale), 1)), faults="errno")
        finally:
            os.sched_setaffinity(0, allowed)

    return {"errno sweep, two cores": partial(on, two), "one core": partial(on, two[1:])}


ROWS = {
    "kill": kill,
    "record": record,
    "commits": more_commits,
    "files": more_files,
    "memory": memory,
    "large": large,
    "journal-mode": journal_mode,
    "searches": searches,
    "crowded": crowded,
    "forks": forks,
    "races": races,
    "cores": cores,
}


def in_two_versions(sides: Sides, other: str) -> Sides:
    sweeps = [(name, run) for name, run in sides.items() if isinstance(run, partial) and run.func is swept]
    return {
        name: run
        for own, ours in sweeps[-1:]
        for name, run in ((own, ours), ("other version", partial(ours, program=other)))
    }


def compare(sides: Sides, rounds: int) -> None:
    if sides:
        report([{name: side() for name, side in sides.items()} for _ in range(rounds)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; all by default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="of the sizes")
    parser.add_argument("--against", metavar="PROGRAM")
    parser.add_argument("--arguments", type=shlex.split, help="of a sweep to compare, in place of any row")
    arguments = parser.parse_args()
    if arguments.arguments:
        programs = {"this version": HARNESS, "other version": arguments.against or parser.error("give --against")}
        run = partial(measure, statuses=(0, 1, 3))
        return compare(
            {name: partial(run, each, "sweep", *arguments.arguments) for name, each in programs.items()},
            arguments.rounds,
        )
    names = arguments.rows or list(ROWS)
    if unknown := set(names) - ROWS.keys():
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if {"kill", "record"}.intersection(names) and not arguments.against and not shutil.which("strace"):
        parser.error("the baselines need strace")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            sides = ROWS[name](Path(scratch), arguments.scale)
            compare(in_two_versions(sides, arguments.against) if arguments.against else sides, arguments.rounds)
    return None


if __name__ == "__main__":
    main()
