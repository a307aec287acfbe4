"""The command line. A command's module is imported only when it runs, which keeps start-up short."""

import argparse
import signal
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from hermes_core import __version__, home, interruptions, terminal
from hermes_core.errors import cause
from hermes_core.system import owners


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    # Told to stop, a command still says where it stands, and an update restarts its gateways.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        module, function = arguments.handler.split(":")
        handler = getattr(import_module(f"hermes_core.commands.{module}"), function)
        selected = home.select(arguments.profile)
        owners.serve(selected.root)
        status: int = handler(selected, arguments)
    except KeyboardInterrupt:
        terminal.fail(f"Interrupted. {interruptions.standing}".rstrip())
        return 130
    except Exception as error:
        terminal.fail(cause(error))
        return 1
    # Lost output makes the command fail, except for the gateway, whose real output is its acknowledgements.
    return status or int(terminal.lost_output and arguments.handler != "gateway:run")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hermes-core",
        description="Maintains the Hermes home in $HERMES_HOME (default ~/.hermes; on Windows, in LOCALAPPDATA).",
        epilog="example: hermes-core -p work doctor",
    )
    parser.add_argument("--version", action="version", version=f"hermes-core {__version__}")
    parser.add_argument("-p", "--profile", help="work on this profile")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for add in (
        _add_maintenance,
        _add_backups,
        _add_sessions,
        _add_plugins,
        _add_gateway,
        _add_settings,
        _add_profiles,
    ):
        add(commands)
    return parser


def _command(parent: Any, example: str, about: str, handler: str = "") -> argparse.ArgumentParser:
    """Adds a subcommand. The example starts with its full name, such as `snapshot restore`."""
    name = example.split()[parent.metavar == "ACTION"]
    parser: argparse.ArgumentParser = parent.add_parser(
        name, help=about, description=about, epilog=f"example: hermes-core {example}"
    )
    parser.set_defaults(handler=handler)
    return parser


def _group(parent: Any, example: str, about: str) -> Any:
    return _command(parent, example, about).add_subparsers(required=True, metavar="ACTION")


def _add_maintenance(commands: Any) -> None:
    doctor = _command(commands, "doctor --fix", "check the database and the memory provider", "doctor:run")
    doctor.add_argument("--fix", action="store_true", help="merge a large WAL and rebuild damaged indexes, if safe")
    update = _command(commands, "update", "snapshot every profile, then update the checkout", "update:run")
    update.add_argument("-y", "--yes", action="store_true", help="accepted as in Hermes; nothing is ever asked")
    update.add_argument("--backup", action="store_true", help="first archive the whole home, in backups/")
    agent = _group(commands, "agent init", "prepare an agent")
    init = _command(agent, "agent init", "reinstall a memory provider that has left core", "agent:init")
    init.add_argument("--all-profiles", action="store_true", help="do so for every profile")
    _command(commands, "dump", "print a summary without secrets, for a bug report", "dump:run")


def _add_backups(commands: Any) -> None:
    backup = _command(commands, "backup --quick --label weekly", "make an archive or a snapshot", "backup:run")
    backup.add_argument("-q", "--quick", action="store_true", help="snapshot the critical state, inside the home")
    backup.add_argument("-l", "--label", help="added to the name; snapshots are retained by label")
    backup.add_argument("-o", "--output", metavar="ZIP", help="the archive, or a folder for it (default: ~)")
    importer = _command(commands, "import --force home.zip", "restore from an archive", "import_archive:run")
    importer.add_argument("archive", metavar="ZIP")
    importer.add_argument("-f", "--force", action="store_true", help="replace files, after a snapshot of them")
    snapshot = _group(commands, "snapshot list", "list or restore snapshots")
    _command(snapshot, "snapshot list", "list snapshots, newest first", "snapshot:list_all")
    restore = _command(snapshot, "snapshot restore 20260718-132211", "go back to a snapshot", "snapshot:restore_one")
    restore.add_argument("id", metavar="ID")


def _add_sessions(commands: Any) -> None:
    sessions = _group(commands, "sessions list", "list, export or recover sessions")
    listing = _command(sessions, "sessions list --limit 20", "list sessions, newest first", "sessions:list_all")
    listing.add_argument("--limit", type=int, metavar="N", help="show only this many")
    export = _command(sessions, "sessions export all.jsonl", "write one JSON line a session", "sessions:export")
    export.add_argument("file", metavar="FILE")
    recover = _command(sessions, "sessions recover", "copy the readable rows to a new file", "sessions:recover")
    recover.add_argument("--source", metavar="DB", help="the damaged file (default: the home's state.db)")
    recover.add_argument("-o", "--output", metavar="DB", help="the new file (default: a snapshot)")


def _add_plugins(commands: Any) -> None:
    plugins = _group(commands, "plugins list", "manage plugins")
    install = _command(plugins, "plugins install owner/repo#subdir", "install a plugin", "plugins:install")
    install.add_argument("source", metavar="SOURCE", help="a catalog name, owner/repo or a git URL")
    install.add_argument("--enable", action=argparse.BooleanOptionalAction, default=True, help="enable it too")
    install.add_argument("-f", "--force", action="store_true", help="replace an installed copy, which is kept")
    _command(plugins, "plugins list", "list installed plugins", "plugins:list_all")
    _command(plugins, "plugins enable honcho", "enable a plugin", "plugins:enable").add_argument("name")
    _command(plugins, "plugins remove honcho", "take a plugin out of use", "plugins:remove").add_argument("name")


def _add_gateway(commands: Any) -> None:
    gateway = _group(commands, "gateway status", "run, inspect or stop the gateway")
    run = _command(gateway, "gateway run", "commit the messages that arrive in gateway/inbox", "gateway:run")
    run.add_argument("--ready-fd", type=int, metavar="N", help="write a newline to this descriptor when ready")
    _command(gateway, "gateway status", "say whether a gateway runs", "gateway:status")
    _command(gateway, "gateway stop", "stop the gateway and wait for it", "gateway:stop")


def _add_settings(commands: Any) -> None:
    config = _group(commands, "config get memory.provider", "read or change config.yaml and .env")
    _command(config, "config get memory.provider", "print a setting", "settings:get").add_argument("key")
    put = _command(config, "config set memory.provider honcho", "change a setting", "settings:put")
    put.add_argument("key")
    put.add_argument("value")
    _command(config, "config unset memory.provider", "remove a setting", "settings:remove").add_argument("key")


def _add_profiles(commands: Any) -> None:
    profile = _group(commands, "profile create work", "create, rename, delete or export a profile")
    create = _command(profile, "profile create work --clone", "make a profile", "profile:create")
    create.add_argument("--clone", action="store_true", help="copy this one's settings, keys, memories and skills")
    rename = _command(profile, "profile rename work office", "rename a profile", "profile:rename")
    delete = _command(profile, "profile delete work", "delete a profile, with all that it holds", "profile:delete")
    delete.add_argument("-y", "--yes", action="store_true", help="do not ask first")
    export = _command(profile, "profile export work", "pack a profile for sharing, without secrets", "profile:export")
    export.add_argument("-o", "--output", metavar="FILE", help="the archive (default: NAME.tar.gz)")
    for action in (create, rename, delete, export):
        action.add_argument("name")
    rename.add_argument("new_name")
