"""Where a caller that has run would have called on towards a change, and what has kept it from doing so."""

import ast
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.compare.coverage import Function
from harness.compare.slicing import BackwardSlice
from harness.compare.source import Definition, parse
from harness.compare.statements import Statement, names_in, statements_of


class CallSite(NamedTuple):
    statement: Statement
    backward_slice: BackwardSlice


@cache
def call_sites(tree: Path, caller: Function, name: str) -> list[CallSite]:
    own = [each for each in _statements(tree / caller[0]) if each.function == caller[1]]
    sites = (each for each in own if name in names_in([each]) and not isinstance(each.node, ast.ImportFrom))
    return [CallSite(each, BackwardSlice(each, own)) for each in sites]


def parameters_of(tree: Path, function: Function) -> set[str]:
    own = next((each for each in _statements(tree / function[0]) if each.function == function[1]), None)
    arguments = own.parent.args if own and isinstance(own.parent, Definition) else None
    return {each.arg for each in ast.walk(arguments) if isinstance(each, ast.arg)} - {"self"} if arguments else set()


@cache
def _statements(path: Path) -> list[Statement]:
    return statements_of(module) if (module := parse(path)) else []
