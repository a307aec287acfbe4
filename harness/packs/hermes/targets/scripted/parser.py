"""The command line of `hermes_turns.py`, built from the tools, slash commands and APIs that Hermes declares."""

import re
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from . import dashboard, desktop
from .hermes import load
from .schemas import add_command, as_help

# These need a network, a browser or a desktop. A toolset that is new is tried, unless it asks for a key.
ONLINE_TOOLSETS = re.compile(
    r"browser.*|computer_use|desktop_ui|web|x_search|tts|vision|video.*|image_gen|bfl|discord.*|feishu.*|homeassistant|.*yuanbao"
)
# It replaces the process with `hermes update`, which is a command of its own.
SKIPPED_SLASH_COMMANDS = {"update"}
VARIANTS = ["plain", "compress", "error", "interrupt"]


def add_tools(parent: ArgumentParser) -> None:
    load("model_tools")
    registry = load("tools.registry").registry
    tools = parent.add_subparsers(dest="tool", required=True)
    for entry in map(registry.get_entry, registry.get_all_tool_names()):
        if entry.requires_env or ONLINE_TOOLSETS.fullmatch(entry.toolset):
            continue
        schema = entry.schema.get("function", entry.schema)
        add_command(tools, entry.name, schema.get("description"), schema.get("parameters", {}), toolset=entry.toolset)


def first_words(command: Any) -> list[str]:
    """The subcommands that a slash command declares, and those that its hint lists: `[create|restore <id>|prune]`."""
    listed = re.findall(r"(?:^[\[<]|\|\s*)([a-z][\w-]*)", command.args_hint) if "|" in command.args_hint else []
    return [word for word in dict.fromkeys([*command.subcommands, *listed]) if not word.startswith("-")]


def add_slash_commands(parent: ArgumentParser, *, in_gateway: bool) -> None:
    commands = parent.add_subparsers(dest="slash", required=True)
    for command in load("hermes_cli.commands").COMMAND_REGISTRY:
        if command.name in SKIPPED_SLASH_COMMANDS or (command.cli_only if in_gateway else command.gateway_only):
            continue
        parser = commands.add_parser(command.name, help=as_help(command.description), allow_abbrev=False)
        parser.set_defaults(first=None, words=[])
        if not in_gateway:
            add_resume(parser)
            parser.add_argument("--new", action="store_true", help="begin a session, in place of the latest")
        if choices := first_words(command):
            parser.add_argument("--do", dest="first", choices=choices, help="the first word after the command")
        names = [name for name in re.findall(r"(?<![\w-])[A-Za-z]\w*", command.args_hint) if name not in choices]
        metavar = "_OR_".join(dict.fromkeys(name.upper() for name in names)) or "WORD"
        parser.add_argument("words", nargs="*", metavar=metavar, help=as_help(command.args_hint))
        for flag in dict.fromkeys(
            re.findall(r"(?<![\w-])--[a-z][\w-]*", " ".join([command.args_hint, *command.subcommands]))
        ):
            if flag not in ("--do", "--resume", "--new", "--help"):
                parser.add_argument(
                    flag, dest="flags", action="append_const", const=flag, help="passed on, before the last word"
                )


def add_resume(parser: ArgumentParser) -> None:
    parser.add_argument("--resume", metavar="SESSION", help="the id or title of a session to go on with")


def build_parser(words: Sequence[str] = ()) -> ArgumentParser:
    """The whole tree, or with `words`, only as much as they need: the registries are slow to import."""
    command, subcommand = [*(words[2:] if "-p" in words[:1] else words), "", ""][:2]
    everything, wanted = command in ("", "-h", "--help"), "" if subcommand.startswith("-") else subcommand
    parser = ArgumentParser(prog="hermes_turns.py", description="Real turns of Hermes's agent, with a scripted model.")
    parser.add_argument("-p", dest="profile", metavar="PROFILE", help="the profile to run in")
    commands = parser.add_subparsers(dest="command", required=True)

    chat = commands.add_parser("chat", help="a conversation at the prompt")
    add_resume(chat)
    chat.add_argument("--continue", dest="latest", action="store_true", help="go on with the latest session")
    chat.add_argument(
        "--variant", choices=VARIANTS, default="plain", help="what happens in the middle of the conversation"
    )
    chat.add_argument("--mode", choices=["interactive", "query", "quiet", "oneshot"], default="interactive")
    chat.add_argument("--topic", metavar="TEXT", default="the garden", help="what the user talks about")

    tool = commands.add_parser("tool", help="one turn, in which the model calls a tool")
    if everything or command == "tool":
        add_tools(tool)

    slash = commands.add_parser("slash", help="a slash command, in the middle of a conversation at the prompt")
    gateway = commands.add_parser("gateway", help="the gateway, with two users").add_subparsers(
        dest="action", required=True
    )
    talk = gateway.add_parser("chat", help="conversations in private and in a channel")
    talk.add_argument("--variant", choices=[*VARIANTS, "restart"], default="plain", help="what happens in the middle")
    talk.add_argument("--topic", metavar="TEXT", default="the garden", help="what the users talk about")
    gateway_slash = gateway.add_parser("slash", help="a slash command, in the middle of one user's conversation")
    if everything or "slash" in (command, subcommand) or (command, wanted) == ("gateway", ""):
        add_slash_commands(slash, in_gateway=False)
        add_slash_commands(gateway_slash, in_gateway=True)

    cron = commands.add_parser("cron", help="run scheduled jobs")
    cron.add_argument("--all", action="store_true", help="make every enabled job due first")

    web = commands.add_parser("web", help="one request to the dashboard's HTTP API")
    if (everything or command == "web") and find_spec("fastapi"):  # Some releases have it only as an extra.
        dashboard.add_routes(web, wanted)
    app = commands.add_parser("desktop", help="one call to the back end of the desktop app and the TUI")
    if everything or command == "desktop":
        desktop.add_methods(app, wanted)
    return parser
