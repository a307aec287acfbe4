"""The commits a second of `stress`, beside those of the same writers with no harness.

    python benchmarks/stress.py [--size 100MB] [--writers 4] [--seconds 10] [--rounds 3] [--commands]

The untraced writers read ready-made requests from a file, and so never wait to be asked. The traced ones are those of
a whole `hermes-harness stress`, with its ledger, kills and scanner, on a target that has no command to compete with.
"""

import argparse
import json
import multiprocessing
import os
import re
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from measuring import measure

from harness.engine.actors.base import Place
from harness.packs.hermes.writers import ACTORS
from harness.world.texts import sample_texts

PROGRAM = Path(sys.executable).with_name("hermes-harness")
NO_COMMANDS = """
format: 2
name: no-commands
program: "true"
world: synthetic
writers_change: state.db:sessions.message_count
verbs: {nothing: {}}
"""
RATE_MAX = 10_000


class Rate(NamedTuple):
    per_second: float
    per_cpu_second: float
    """For `stress`, its start-up and its checks are in the divisor."""


def write_requests(path: Path, number: int, options: argparse.Namespace) -> None:
    with path.open("w") as file:
        for n, text in enumerate(islice(cycle(sample_texts(0, 50)), int(RATE_MAX * options.seconds))):
            request = {"session": f"{number}-{n // 20}", "text": f"{text} #{n}", "time": 1.8e9 + n / 100}
            print(json.dumps(request), file=file)


def write(kind: str, home: Path, requests: Path, said: Path) -> None:
    os.dup2(os.open(requests, os.O_RDONLY), 0)
    os.dup2(os.open(said, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 1)
    ACTORS[kind].model_validate({"start": kind, "patience": 60}).play(Place(home, home / "state.db"))


def untraced(folder: Path, options: argparse.Namespace) -> Rate:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        home, said = Path(scratch), Path(scratch, "said")
        with open(shutil.copy(folder / "state.db", home)) as database:
            os.fsync(database)
        kinds = islice(cycle(["gateway", "desktop", "cron"]), options.writers)
        fork = multiprocessing.get_context("fork").Process
        writers = [fork(target=write, args=(kind, home, folder / f"{n}.jsonl", said)) for n, kind in enumerate(kinds)]
        spent, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
        for writer in writers:
            writer.start()
        time.sleep(options.seconds)
        for writer in writers:
            writer.kill()
        seconds = time.perf_counter() - began
        for writer in writers:
            writer.join()
        commits = said.read_bytes().count(b'{"event": "acknowledged"')
    return Rate(commits / seconds, commits / (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - spent))


def traced(folder: Path, options: argparse.Namespace, target: str | Path) -> Rate:
    sizes = ["--size", options.size, "--writers", str(options.writers), "--minutes", str(options.seconds / 60)]
    with tempfile.TemporaryDirectory(dir=folder) as out:
        # With no command the verdict is `unknown`, as the target never ran. A lost write would still make it `fail`.
        cost = measure(PROGRAM, "stress", *sizes, "--target", target, "--out", out, statuses=(0, 3))
        (case,) = json.loads(Path(out, "results.json").read_text())["cases"]
    if "summary" not in (data := case.get("data", {})):
        raise SystemExit(f"`stress` did not finish: {'; '.join(case['reasons'])}")
    commits = int(re.search(r"([\d,]+) of", data["summary"]["commits"])[1].replace(",", ""))
    return Rate(commits / data["seconds"][-1], commits / cost.cpu)


def compare(sides: dict[str, Callable[[], Rate]], rounds: int) -> None:
    """Measures the sides in turns, so that a busy machine slows all alike. The first side is the divisor."""
    played = [[side() for side in sides.values()] for _ in range(rounds)]
    for index, name in enumerate(sides):
        print(name)
        for field, unit in enumerate(("second", "second of CPU")):
            rate = statistics.median(each[index][field] for each in played)
            ratios = sorted(each[index][field] / each[0][field] for each in played)
            share = f": {statistics.median(ratios):.2f} of that ({ratios[0]:.2f} to {ratios[-1]:.2f})" if index else ""
            print(f"  {rate:6,.0f} commits a {unit}{share}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", default="100MB")
    parser.add_argument("--writers", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--commands", action="store_true", help="also `stress` beside the reference's commands")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hermes-benchmark-") as scratch:
        folder, target = Path(scratch), Path(scratch, "no-commands.target.yaml")
        target.write_text(NO_COMMANDS)
        measure(PROGRAM, "synth", folder / "state.db", "--size", options.size)
        for number in range(options.writers):
            write_requests(folder / f"{number}.jsonl", number, options)
        sides = {"untraced": lambda: untraced(folder, options), "stress": lambda: traced(folder, options, target)}
        if options.commands:
            sides["stress, beside the reference's commands"] = lambda: traced(folder, options, "reference")
        compare(sides, options.rounds)


if __name__ == "__main__":
    main()
