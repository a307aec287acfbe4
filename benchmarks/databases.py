"""Synthesis, the no-loss check and a verified backup, each beside SQLite doing the same work.

    python benchmarks/databases.py [--size 1.19GB] [--rounds 3] [--scale-to 12GB] [--only synth check backup]

Every figure is a whole process, start-up included. It needs free space of about three times the largest size.
"""

import argparse
import os
import shutil
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import Cost, measure, median

SYNTH = "from harness.packs.hermes.commands.synth import synth; synth()"

# The fastest plain way that we know: the rows come ready-made from another database, with no Python between, and
# each search index is filled by one statement before the triggers exist. FTS5 merges as rarely as in `synth`.
BULK_LOAD = """
import os, sqlite3, sys
source, path = sys.argv[1:]
db = sqlite3.connect(path, isolation_level=None)
db.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-16000")
db.execute("ATTACH ? AS ready", [source])
kinds = dict(db.execute("SELECT name, type FROM pragma_table_list WHERE schema = 'ready'"))
parts = db.execute("SELECT type, name, sql FROM ready.sqlite_master WHERE sql NOTNULL AND name NOT LIKE 'sqlite%'")
db.execute("BEGIN")
for kind, name, sql in sorted(parts, key=lambda part: part[0] != "table"):
    if kinds.get(name) != "shadow":
        db.execute(sql)
    if kinds.get(name) == "table":
        db.execute(f"INSERT INTO main.{name} SELECT * FROM ready.{name}")
    if kinds.get(name) == "virtual":
        db.execute(f"INSERT INTO main.{name} ({name}, rank) VALUES ('hashsize', 8388608), ('automerge', 12)")
        db.execute(f"INSERT INTO main.{name} (rowid, content) SELECT rowid, content FROM ready.{name}")
db.execute("COMMIT")
os.fsync(os.open(path, os.O_RDONLY))
"""

COMPARE = """
import sys
from pathlib import Path
from harness.rows import compare_rows
sys.exit(len(compare_rows(Path(sys.argv[1]), Path(sys.argv[2]), sound=sys.argv[3] == "sound", volatile=sys.argv[4:])))
"""

INTEGRITY_CHECK = """
import sqlite3, sys
sys.exit(sqlite3.connect(sys.argv[1]).execute("PRAGMA integrity_check").fetchall() != [("ok",)])
"""

BACKUP_AND_CHECK = """
import sqlite3, sys
copy = sqlite3.connect(sys.argv[2])
sqlite3.connect(sys.argv[1]).backup(copy)
sys.exit(copy.execute("PRAGMA quick_check").fetchall() != [("ok",)])
"""


def python(code: str, *arguments: str | Path) -> Cost:
    return measure(sys.executable, "-c", code, *arguments)


def synth(database: Path, size: str) -> Cost:
    database.unlink(missing_ok=True)
    return python(SYNTH, database, "--size", size)


def bulk_load(database: Path, scratch: Path) -> Cost:
    cost = python(BULK_LOAD, database, scratch)
    scratch.unlink()
    return cost


def write_later_copy(database: Path, later: Path) -> None:
    """Writes a copy with one more row, so that the check cannot be answered by comparing bytes."""
    shutil.copyfile(database, later)
    with closing(sqlite3.connect(later)) as connection, connection:
        connection.execute("INSERT INTO sessions (id, source, started_at) VALUES ('later', 'cli', 0)")
    os.sync()  # Or the first row would be measured while the copy is still being written out.


def backup(home: Path) -> Cost:
    program = Path(sys.executable).with_name("hermes-core")
    cost = measure(program, "backup", "--quick", environment={"HOME": str(home), "HERMES_HOME": str(home)})
    (snapshot,) = home.glob("state-snapshots/*/state.db")
    shutil.rmtree(snapshot.parent)
    return cost


def plain_backup(database: Path, scratch: Path) -> Cost:
    cost = python(BACKUP_AND_CHECK, database, scratch)
    for file in scratch.parent.glob(f"{scratch.name}*"):
        file.unlink()
    return cost


def uncached(work: Callable[[], Cost], *files: Path) -> Cost:
    """Measures with the files out of the page cache, since two sizes compare only if both come from the disk."""
    for path in files:
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return work()


def side_by_side(work: str, ours: Callable[[], Cost], baseline: Callable[[], Cost], rounds: int) -> Cost:
    """Measures the two in turns, so that a busy machine slows both alike."""
    pairs = [(ours(), baseline()) for _ in range(rounds)]
    mine, theirs = median([pair[0] for pair in pairs]), median([pair[1] for pair in pairs])
    print(f"| {work} | {mine} | {theirs} | {mine.against(theirs)} |", flush=True)
    return mine


def run(folder: Path, options: argparse.Namespace) -> None:
    home, scratch = folder / "home", folder / "scratch.db"
    home.mkdir()
    database, size, rounds = home / "state.db", options.size, options.rounds
    synth(database, "1MB")  # Fills the pool of text, which happens once on a machine.
    print("| Work | Ours | Baseline | Ratio |\n|---|---|---|---|")

    def check(*volatile: str, known: str = "sound") -> Cost:
        """A run has examined the earlier image before it compares rows."""
        return python(COMPARE, database, scratch, known, *volatile)

    def by_pages() -> Cost:
        return check("messages_fts*")

    def row_by_row() -> Cost:
        return check("messages_fts*", known="")

    def integrity_check() -> Cost:
        return python(INTEGRITY_CHECK, database)

    if "synth" in options.only:
        built = side_by_side(
            f"synth, {size}", lambda: synth(database, size), lambda: bulk_load(database, scratch), rounds
        )
    else:
        built = synth(database, size)
    if "backup" in options.only:
        side_by_side("Verified backup", lambda: backup(home), lambda: plain_backup(database, scratch), rounds)
    if "check" in options.only or options.scale_to:
        write_later_copy(database, scratch)
        checked = side_by_side("No-loss check", by_pages, integrity_check, rounds)
        side_by_side("No-loss check, search indexes too", check, integrity_check, rounds)
        side_by_side("No-loss check, row by row", row_by_row, integrity_check, rounds)
    if options.scale_to:
        cold = uncached(by_pages, database, scratch)
        scratch.unlink()
        print_scaling(f"synth, {options.scale_to}", synth(database, options.scale_to), built)
        write_later_copy(database, scratch)
        large = uncached(by_pages, database, scratch)
        print_scaling(f"No-loss check from the disk, {options.scale_to}", large, cold)
        print_scaling("The same, against the small one from the page cache", large, checked)
        whole = uncached(integrity_check, database)
        print(f"| The same, against `integrity_check` from the disk | {large} | {whole} | {large.against(whole)} |")


def print_scaling(work: str, large: Cost, small: Cost) -> None:
    print(
        f"| {work} | {large} | {small} | {large.against(small)}, memory {large.megabytes / small.megabytes:.2f} |",
        flush=True,
    )


def main() -> None:
    rows = ["synth", "check", "backup"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", default="1.19GB")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale-to", metavar="SIZE", help="also run synth and the check once at this size")
    parser.add_argument("--only", nargs="+", choices=rows, default=rows)
    options = parser.parse_args()
    with TemporaryDirectory(prefix="hermes-benchmark-") as folder:
        run(Path(folder), options)


if __name__ == "__main__":
    main()
