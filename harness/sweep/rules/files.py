"""One plain file, against its versions from before the command and after each clean run."""

import re
from collections.abc import Sequence
from functools import cached_property

from harness.rows.variants import Variants
from harness.state.content import BLOCK
from harness.state.tree import Node
from harness.state.wording import node_in_words
from harness.sweep.problems import Problem, Rule
from harness.sweep.rules.habits import is_opaque

_WHOLE_FILE_MAX = 8 << 20  # A larger file is compared block by block.
_DIGITS = re.compile(rb"\d+")


class FileRules:
    def __init__(self, path: str, old: Node | None, versions: Sequence[Node]) -> None:
        self._path, self.old, self._versions = path, old, versions
        self._contents = tuple(dict.fromkeys(version.content for version in versions))
        self.steady_size = self._contents[0].size if len(versions) > len(self._contents) == 1 else 0
        """Known once several clean runs have left the same bytes."""
        self._likeness: dict[tuple[str, int], bool] = {}
        self.suspects_the_clock = False

    @cached_property
    def opaque(self) -> bool:
        return any(node and node.kind == "file" and is_opaque(node.content) for node in (self.old, *self._versions[:1]))

    @cached_property
    def only_appended_to(self) -> bool:
        old = self.old
        return bool(old and old.kind == "file") and all(
            old and version.kind == "file" and version.content.starts_with(old.content) for version in self._versions
        )

    @cached_property
    def _variants(self) -> Variants:
        return Variants([bytes(content) for content in self._contents])

    def is_new(self, node: Node, *, exactly: bool = False) -> bool:
        """Whether it is as after a clean run, if need be but for values that vary."""
        if any(map(node.same, self._versions)):
            return True
        if exactly or len(self._contents) < 2 or node.kind != self._versions[0].kind:
            return False
        if (key := (node.kind, hash(node.content))) not in self._likeness:
            self._likeness[key] = self._is_a_variant(node)
        return self._likeness[key]

    def _is_a_variant(self, node: Node) -> bool:
        contents = self._contents
        if max(content.size for content in (node.content, *contents)) <= _WHOLE_FILE_MAX:
            return self._variants.matches(bytes(node.content))
        return node.content.size == contents[0].size and all(
            Variants([content.read(block * BLOCK, BLOCK) for content in contents]).matches(
                node.content.read(block * BLOCK, BLOCK)
            )
            for block in node.content.differing_blocks(contents[0])
        )

    def is_between(self, node: Node) -> bool:
        """Part of the way through an append, or as before but for a value that varies."""
        if node.kind != "file" or not self.old:
            return False
        old, content, contents = self.old.content, node.content, self._contents
        appended = self.only_appended_to and content.starts_with(old)
        if appended and any(each.starts_with(content) for each in contents):
            return True
        skipped = old.size if appended else 0
        if len(contents) == 1 or max(each.size for each in (content, old, *contents)) - skipped > _WHOLE_FILE_MAX:
            return False
        if appended:
            *tails, tail = (each.read(skipped, each.size) for each in (*contents, content))
            return Variants(tails).matches(tail, in_part=True)
        return self._variants.same_but_for_values(bytes(old), bytes(content))

    def is_cut(self, node: Node | None, *, by_size: bool) -> bool:
        """Gone, blank, or a mere beginning of the new version: a loss in any format.

        `by_size` is for a file that is written whole, with bytes that vary: it is cut if it is far too short.
        """
        if node is None or node.content.is_blank:
            return True
        keeps_the_old = self.old and self.old.content.size and node.content.starts_with(self.old.content)
        is_short = (
            by_size
            and len(self._contents) > 1
            and all(node.content.size < each.size * 3 / 4 for each in self._contents)
        )
        return not keeps_the_old and (is_short or any(each.starts_with(node.content) for each in self._contents))

    def differs(self, rule: Rule, node: Node, words: str) -> Problem:
        new, start = self._versions[0], 0
        if blocks := node.content.differing_blocks(new.content):
            ours, theirs = (each.content.read(blocks[0] * BLOCK, BLOCK).ljust(BLOCK, b"\0") for each in (node, new))
            start = blocks[0] * BLOCK + next(index for index in range(BLOCK) if ours[index] != theirs[index])
            self.suspects_the_clock |= _DIGITS.sub(b"0", ours) == _DIGITS.sub(b"0", theirs)
        sides = {"on disk": node, "before": self.old, "after": new}
        details = tuple(f"{side + ':':8} {node_in_words(each, start)}" for side, each in sides.items())
        return Problem(rule, self._path, f"{self._path} {words}", details)
