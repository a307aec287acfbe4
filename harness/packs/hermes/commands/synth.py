"""`hermes-harness synth`: a synthetic database in a file of the user's choosing."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from harness.backends import STOP_SIGNALS, backend
from harness.errors import UsageError

HISTORY_ENDS = 1_782_864_000.0  # 1 July 2026. With a fixed end, a seed gives the same rows on any day.


@click.command(epilog="Example: hermes-harness synth state.db --size 1.19GB --sessions 531 --messages 81500")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--size", metavar="S", help="The file's size, like 50MB or 1.19GB. It comes out within 2%.")
@click.option("--sessions", type=click.IntRange(min=1), metavar="N", help="The number of sessions.")
@click.option("--messages", type=click.IntRange(min=0), metavar="N", help="The number of messages.")
@click.option(
    "--target", default="reference", metavar="T", help="Whose schema: reference (default), hermes or hermes==VERSION."
)
@click.option("--seed", type=int, default=0, metavar="N", help="The same seed gives the same rows.")
def synth(path: Path, size: str | None, sessions: int | None, messages: int | None, target: str, seed: int) -> None:
    """Write a synthetic Hermes database, with its search indexes, to the new file PATH."""
    # Imported here, so that the other commands do not wait for them.
    from rich.console import Console
    from rich.progress import Progress

    from harness.cache import needing_space
    from harness.model import parse_size
    from harness.packs.hermes.world.conversations import Past
    from harness.packs.hermes.world.synthesis import HALF_A_YEAR, Recipe, plan_counts, synthesize, use_wal

    try:
        size_bytes = None if size is None else parse_size(size)
    except ValueError as error:
        raise UsageError(f"--size: {error}") from error
    sessions, messages = plan_counts(sessions, messages, size_bytes)
    history = Past(
        seed=str(seed), sessions=sessions, messages=messages, begins=HISTORY_ENDS - HALF_A_YEAR, ends=HISTORY_ENDS
    )
    _refuse_to_overwrite(path)
    recipe = Recipe(schema=_schema(target), history=history, size=size_bytes)
    console = Console(stderr=True)
    with (
        _exiting_on_termination(),
        _appearing_whole(path) as partial,
        needing_space(path.parent),
        Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task = bar.add_task("Writing messages", total=messages)
        synthesize(partial, recipe, progress=lambda written: bar.update(task, completed=written))
        use_wal(partial)
    megabytes = path.stat().st_size / 2**20
    click.echo(
        f"Wrote {click.format_filename(path)}: {sessions:,} sessions, {messages:,} messages, {megabytes:,.1f} MB"
    )


def _schema(target: str) -> str:
    from harness.packs.hermes.world.schema import schema_of
    from harness.programs.releases import install_release

    if target == "reference":
        return schema_of(None)
    if target == "hermes" or target.startswith("hermes=="):
        return schema_of(install_release(target.replace("hermes", "hermes-agent", 1)))
    raise UsageError(f"--target {target}: synth takes reference, hermes or hermes==VERSION")


def _refuse_to_overwrite(path: Path) -> None:
    if os.path.lexists(path):
        raise UsageError(f"{path} exists, and synth never overwrites a file")
    for sidecar in (f"{path}-wal", f"{path}-journal"):
        if os.path.lexists(sidecar):
            raise UsageError(f"{sidecar} belongs to another database, and SQLite would apply it to the new one")


@contextmanager
def _appearing_whole(path: Path) -> Iterator[Path]:
    """Gives a hidden file that is linked into place once it is complete. After a SIGKILL, the next run removes it."""
    partial = path.with_name(f".{path.name}.synth-partial")
    try:
        with open(os.open(partial, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o644), "rb+") as file:
            backend().lock(file.fileno(), wait=False)
            try:
                # A run that was killed just after linking left a second name for a finished database.
                if os.fstat(file.fileno()).st_nlink != 1:
                    raise UsageError(f"{partial} was left by another run, and has been cleared; run again")
                file.truncate(0)
                yield partial
                os.fsync(file)
                os.link(partial, path)  # Unlike a rename, it fails if the name was taken meanwhile.
            finally:
                partial.unlink(missing_ok=True)
    except BlockingIOError as error:
        raise UsageError(f"another synth is writing {path}") from error
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def _exiting_on_termination() -> Iterator[None]:
    """Makes the termination signals clean up, as Ctrl-C does."""

    def leave(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    previous = {number: signal.signal(number, leave) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
