"""The reference's peak memory on a large database, beside the same commands on a small one.

    python benchmarks/reference_memory.py [--size 1.19GB]

It exits 1 if a command passes 150 MB. It needs free space of about six times the size.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import Cost, measure

SMALL = "10MB"
MEGABYTES_MAX = 150
SYNTH = "from harness.packs.hermes.commands.synth import synth; synth()"
COMMANDS = ["doctor", "backup --quick", "backup -o {}.zip", "import --force {}.zip", "sessions export {}.jsonl"]


def costs(size: str) -> list[Cost]:
    with TemporaryDirectory(prefix="hermes-benchmark-") as folder:
        home, output = Path(folder, "home"), Path(folder, "output")
        home.mkdir()
        measure(sys.executable, "-c", SYNTH, home / "state.db", "--size", size)
        environment = {"HOME": folder, "HERMES_HOME": str(home)}
        commands = [[word.format(output) for word in command.split()] for command in COMMANDS]
        return [measure(sys.executable, "-m", "hermes_core", *words, environment=environment) for words in commands]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", default="1.19GB")
    size = parser.parse_args().size
    small, large = costs(SMALL), costs(size)
    print(f"| Command | {SMALL} | {size} | Memory ratio |\n|---|---|---|---|")
    for command, little, big in zip(COMMANDS, small, large, strict=True):
        print(f"| `{command.format('FILE')}` | {little} | {big} | {big.megabytes / little.megabytes:.2f} |")
    return int(any(cost.megabytes > MEGABYTES_MAX for cost in large))


if __name__ == "__main__":
    sys.exit(main())
