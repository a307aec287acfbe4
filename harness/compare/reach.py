"""Says what a comparison has not reached: changed statements, and commands."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from harness.compare.corpus import Corpus
from harness.compare.coverage import Function
from harness.compare.diff import CodeChange
from harness.compare.discovery import Commands
from harness.compare.exploring import CorpusBuilder
from harness.compare.imports import loadable
from harness.compare.source import SourceIndex

_LINES_NAMED = 8


class Gap(NamedTuple):
    """The changed statements of one function that no run has reached."""

    line: str
    """The line that accepts it."""
    place: str
    may_write: bool


def gaps(unreached: list[CodeChange], corpus: Corpus, source: SourceIndex) -> Iterator[Gap]:
    by_function, files = defaultdict[Function, list[CodeChange]](list), loadable(source.imported, corpus.files_run())
    for change in unreached:
        by_function[change.path, change.function].append(change)
    for (path, name), own in by_function.items():
        lines = ", ".join(str(change.line) for change in own[:_LINES_NAMED])
        may_write = path in files and any(change.may_write for change in own)
        yield Gap(f"unreached {path}:{name}", f"{path}:{lines} in {name}", may_write)


def listing(commands: Commands, corpus: Corpus, explorer: CorpusBuilder, program: str) -> str:
    """A line for each command, with the reason if it was not seen to write."""
    lines = []
    for name in commands:
        record, shown = corpus.records[name], name.strip() or program
        if explorer.writes(name):
            lines.append(f"writes      {shown}\n")
        elif not record.runs:
            lines.append(f"not run     {shown}\n")
        else:
            lines.append(f"no write    {shown}: {record.obstacle}\n")
    return "".join(sorted(lines))
