"""The `hermes-harness` command. Each subcommand is imported only when it is used."""

import gc
import io
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pkgutil import iter_modules

import click

from harness import commands
from harness.backends import STOP_SIGNALS
from harness.errors import CannotJudge, UsageError
from harness.registry import Registry

_OWN = [module.name for module in iter_modules(commands.__path__)]
_FROM_PACKS = Registry[click.Command]("commands")


@contextmanager
def _loading_code() -> Iterator[None]:
    """Keeps the garbage collector away from imported modules, which last as long as the process anyway."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*_OWN, *_FROM_PACKS])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        with _loading_code():
            if cmd_name not in _OWN:
                return _FROM_PACKS.get(cmd_name)
            module = import_module(f"harness.commands.{cmd_name}")
        return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == cmd_name)


@click.group(cls=_Commands, epilog="Example: hermes-harness run healthy-home --target hermes==0.19.0")
@click.version_option(package_name="hermes-harness")
def cli() -> None:
    """Asks two questions of a program, under any fault: is the data still there, and was every line true?

    Exit status: 0 all pass; 1 a violation; 2 bad usage or a bad file; 3 unknown, or nothing was judged.
    """


def main(argv: Sequence[str] | None = None) -> None:
    sys.exit(_status(argv))


def _status(argv: Sequence[str] | None) -> int:
    for number in STOP_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(cli.main(argv, prog_name="hermes-harness", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return 2
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return 130
    except (UsageError, CannotJudge, OSError) as error:
        click.echo(f"error: {error}", err=True)
        return 2 if isinstance(error, UsageError) else 3
    except Exception:
        # Python's own status for a crash is 1, which here would mean a violation.
        traceback.print_exc()
        return 3
