"""Commands and parameters, out of the help that common libraries print."""

import argparse

import click
import pytest

from harness.compare.commands import read_help, subcommands_in


def of_argparse():
    parser = argparse.ArgumentParser(prog="app")
    add = parser.add_subparsers().add_parser("add", help="Adds a note.")
    add.add_argument("name")
    add.add_argument("tags", nargs="*")
    add.add_argument("-k", "--kind", choices=["plain", "rich"], required=True)
    add.add_argument("--yes", action="store_true")
    return parser.format_help(), add.format_help()


def of_click():
    kind = click.Option(["-k", "--kind"], type=click.Choice(["plain", "rich"]), required=True)
    arguments = [click.Argument(["name"]), click.Argument(["tags"], nargs=-1)]
    add = click.Command("add", params=[*arguments, kind, click.Option(["--yes"], is_flag=True)], help="Adds a note.")
    context = click.Context(group := click.Group("app", [add]), info_name="app")
    return group.get_help(context), add.get_help(click.Context(add, context, "add"))


@pytest.mark.parametrize("texts", [of_argparse, of_click])
def test_a_commands_parameters(texts):
    top, own = texts()
    assert subcommands_in(top) == ["add"]
    found = [
        (p.name.lower(), bool(p.metavar), p.choices, p.is_required, p.takes_many) for p in read_help("add", own)[1]
    ]
    assert found == [
        ("name", True, (), True, False),
        ("tags", True, (), False, True),
        ("--kind", True, ("plain", "rich"), True, False),
        ("--yes", False, (), False, False),
    ]
