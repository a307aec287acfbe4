"""Measures the sweep against strace, side by side, start-up included.

    python benchmarks/sweep.py [kill|record] [--rounds N]
    python benchmarks/sweep.py --against OTHER/bin/hermes-harness      the kill sweep of two versions

The sides take turns, and the figure is the median of each round's ratio, so that a busy machine slows both alike.
"""

import argparse
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

PROGRAM = """
import sqlite3, sys
db = sqlite3.connect("state.db", isolation_level=None)
for n in range(int(sys.argv[1])):
    db.execute("insert into notes values (?, ?)", [f"note {n}", "text " * 20])
db.close()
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


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def run_in_copy(home: Path, command: list[str]) -> float:
    copy = fresh(home)
    seconds = timed(lambda: subprocess.run(command, cwd=copy, check=True))
    shutil.rmtree(copy)
    return seconds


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


def kill_round(home: Path) -> dict[str, float]:
    program = str(Path(sys.executable).with_name("hermes-harness"))
    command = [program, "sweep", "--home", str(home), "--faults", "kill", "--", *commits(60)]

    def sweeps() -> list[float]:
        return [timed(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(3)]

    earlier, rerunning, later = sweeps(), timed(lambda: kill_by_rerunning(home)), sweeps()
    return {"sweep": statistics.median(earlier + later), "strace -e inject": rerunning}


def version_round(other: str, home: Path) -> dict[str, float]:
    arguments = ["sweep", "--home", str(home), "--faults", "kill", "--", *commits(60)]
    programs = {"sweep": str(Path(sys.executable).with_name("hermes-harness")), "other version": other}
    return {
        name: timed(partial(subprocess.run, [program, *arguments], check=True, capture_output=True))
        for name, program in programs.items()
    }


def record_round(home: Path) -> dict[str, float]:
    strace = ["strace", "-f", "--seccomp-bpf", "-y", "-o", str(home.parent / "strace.log")]
    return {
        "recorder": run_in_copy(home, [sys.executable, "-c", RECORD, *commits(5000)]),
        "strace": run_in_copy(home, [*strace, "-e", SAME_CALLS, *commits(5000)]),
        "untraced": run_in_copy(home, commits(5000)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("which", nargs="?", choices=["kill", "record"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--against", metavar="PROGRAM")
    arguments = parser.parse_args()
    if not shutil.which("strace"):
        parser.error("the baselines need strace")
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "home")
        home.mkdir()
        with closing(sqlite3.connect(home / "state.db")) as database:
            database.executescript("pragma journal_mode=wal; create table notes(title text primary key, body)")
        if arguments.against:
            report([version_round(arguments.against, home) for _ in range(arguments.rounds)])
            return
        for name, one_round in (("kill", kill_round), ("record", record_round)):
            if arguments.which in (None, name):
                report([one_round(home) for _ in range(arguments.rounds)])


def report(rounds: list[dict[str, float]]) -> None:
    ours, *others = rounds[0]
    print(f"{ours:24}{statistics.median(each[ours] for each in rounds):7.2f} s")
    for other in others:
        ratios = sorted(each[other] / each[ours] for each in rounds)
        print(
            f"{other:24}{statistics.median(each[other] for each in rounds):7.2f} s"
            f"   {statistics.median(ratios):.2f} times the {ours}'s time ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        )


if __name__ == "__main__":
    main()
