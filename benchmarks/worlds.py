"""What a case pays for its world: from an empty cache, from a warm one, and beside `cp -a` of the finished folder.

python benchmarks/worlds.py [--hermes 0.19.0]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.packs.hermes.world.build import build_world
from harness.packs.hermes.world.given import HermesGiven
from harness.programs.releases import Program, install_release
from harness.world.texts import sample_texts

WORLDS = {
    "Small home": {},
    "51 MB WAL": {"database": {"wal": "51MB"}},
    "2,000 messages, old snapshot, checkout": {
        "database": {"sessions": 40, "messages": 2000},
        "snapshots": [{"age": "105 days"}],
        "origin": "unchanged",
    },
    "Two profiles, provider, origin ahead": {
        "profiles": ["work"],
        "provider": {"code": "removed-by-update"},
        "origin": "ahead",
    },
}


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def print_row(name: str, given: HermesGiven, program: Program | None, scratch: Path) -> None:
    builds, copies = [], []
    case = scratch / "round/case"
    for _ in range(12):
        case.mkdir(parents=True)
        builds.append(milliseconds(lambda: build_world(given, case, seed=1, program=program)))
        copies.append(milliseconds(lambda: subprocess.run(["cp", "-a", case, case.with_name("copy")], check=True)))
        shutil.rmtree(case.parent)
    warm, copy = statistics.median(builds[1:]), statistics.median(copies[1:])
    print(f"| {name} | {builds[0]:.0f} ms | {warm:.0f} ms | {copy:.0f} ms | {warm / copy:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hermes", metavar="VERSION", help="also build a git install of this release")
    version = parser.parse_args().hermes
    program = install_release(f"hermes-agent=={version}") if version else None
    with TemporaryDirectory(prefix="hermes-benchmark-") as scratch:
        os.environ["HERMES_HARNESS_CACHE"] = f"{scratch}/cache"
        sample_texts(0, 1)  # Fills the pool of text, which happens once on a machine.
        print("| World | First | Later | `cp -a` | Ratio |\n|---|---|---|---|---|")
        for name, fields in WORLDS.items():
            print_row(name, HermesGiven.model_validate(fields), None, Path(scratch))
        if program:
            print_row(f"Git install of Hermes {version}", HermesGiven(origin="ahead"), program, Path(scratch))


if __name__ == "__main__":
    main()
