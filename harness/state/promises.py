"""Looks in a state for the texts that printed lines have promised."""

import os
import re
from collections.abc import Iterator
from functools import cached_property

from harness.rows.contents import SCHEMA
from harness.state.references import References
from harness.state.tree import Tree

_WORD = re.compile(rb"[0-9A-Za-z]")
_NEW_DATA, _ALL_NEW, _ALL = range(3)
"""Scopes to search, narrowest first. The first skips append-only files, since a log may only mention the text."""


class PromisedTexts:
    """Searches for a text as strictly as a clean run allows. If it can, a `7` must be new and not part of a `17`."""

    def __init__(self, references: References) -> None:
        self._references = references
        self._clean = _Texts(self, references.after)
        self._ways: dict[bytes, tuple[int, bool] | None] = {}

    def first_missing(self, tree: Tree, texts: list[bytes]) -> bytes | None:
        state = _Texts(self, tree)
        return next((text for text in texts if not state.hold(text, *(self.way(text) or (_ALL, False)))), None)

    def way(self, text: bytes) -> tuple[int, bool] | None:
        """Returns the narrowest scope in which a clean run leaves the text, and whether it is a whole word there."""
        if text not in self._ways:
            ways = ((scope, whole) for scope in (_NEW_DATA, _ALL_NEW, _ALL) for whole in (True, False))
            self._ways[text] = next((way for way in ways if self._clean.hold(text, *way)), None)
        return self._ways[text]

    def lines(self, tree: Tree, scope: int) -> Iterator[bytes]:
        lines = self._all_lines(tree, scope)
        return lines if scope == _ALL else (line for line in lines if line not in self._old_lines)

    @cached_property
    def _old_lines(self) -> set[bytes]:
        return set(self._all_lines(self._references.before, _ALL))

    def _all_lines(self, tree: Tree, scope: int) -> Iterator[bytes]:
        references = self._references
        for path, node in tree.items():
            if not references.holds_data(path) or (scope == _NEW_DATA and path in references.usage.appended):
                continue
            yield os.fsencode(path)
            if not references.reader.has_tables(tree, path):
                yield from bytes(node.content).split(b"\n")
                continue
            for name, table in references.reader.tables(tree, path).items():
                for row in () if name == SCHEMA else table.rows:
                    yield b"\t".join([cell if isinstance(cell, bytes) else str(cell).encode() for cell in row])


class _Texts:
    def __init__(self, promised: PromisedTexts, tree: Tree) -> None:
        self._promised, self._tree = promised, tree
        self._scopes: dict[int, bytes] = {}

    def hold(self, text: bytes, scope: int, whole: bool) -> bool:
        if scope not in self._scopes:
            self._scopes[scope] = b"\n".join(self._promised.lines(self._tree, scope))
        found, at = self._scopes[scope], -1
        while (at := found.find(text, at + 1)) >= 0:
            if not whole or not ((at and _WORD.match(found, at - 1)) or _WORD.match(found, at + len(text))):
                return True
        return False
