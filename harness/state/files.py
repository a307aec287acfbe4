"""Judges a plain file that exists before and after the command.

At every moment, it must be the old version, the new one, or an intermediate version that was written whole.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain

from harness.rows.records import NO_RECORDS
from harness.state.content import BLOCK, Content
from harness.state.moves import CopyFinder, MovedData
from harness.state.problems import Problem, Rule, undecided, unreadable
from harness.state.records import BYTES_MAX, OPAQUE, WHOLE, is_binary, read_records, words_in
from harness.state.references import References
from harness.state.tree import Node, Tree
from harness.state.variants import Variants
from harness.state.wording import describe_node

_STEPS_SOUGHT = 8


@lru_cache(maxsize=256)
def _variants(samples: tuple[Content, ...]) -> Variants:
    return Variants([bytes(sample) for sample in samples])


def is_like(content: Content, samples: Sequence[Content]) -> bool:
    """Whether the content is one of the samples, or differs from them only as they differ from each other."""
    distinct = tuple(dict.fromkeys(samples))
    if content in distinct or len(distinct) < 2:
        return content in distinct
    if max(each.size for each in (content, *distinct)) <= BYTES_MAX:
        return _variants(distinct).matches(bytes(content))
    return content.size == distinct[0].size and all(
        Variants([each.read(block * BLOCK, BLOCK) for each in distinct]).matches(content.read(block * BLOCK, BLOCK))
        for block in content.differing_blocks(distinct[0])
    )


def _stops_early(content: Content, samples: Sequence[Content]) -> bool:
    """Whether it is the start of the samples' text. Where they vary, it must end with a whole line."""
    if is_binary(content):
        return False
    if samples[0].starts_with(content):
        return True
    if len(samples) < 2 or max(each.size for each in (content, *samples)) > BYTES_MAX:
        return False
    lines = bytes(content).splitlines(keepends=True)
    starts = [b"".join(bytes(each).splitlines(keepends=True)[: len(lines)]) for each in samples]
    return Variants(starts).matches(bytes(content))


class FileRules:
    def __init__(self, references: References, moves: MovedData) -> None:
        self._references, self._moves = references, moves

    def harm(self, tree: Tree, path: str, copies: CopyFinder, *, another_run: bool) -> Problem | None:
        """Judges a file whose bytes are neither the old ones nor the new ones."""
        references = self._references
        node, old = tree.get(path), references.before[path]
        news = [after[path] for after in references.afters]
        if node and any(map(node.same, news)):
            return None
        if node is None or node.kind != old.kind:
            return self._lost(tree, self.differs("damaged" if node else "missing", tree, path), copies)
        # A state of the recorded run is compared with that run alone, since any leeway could hide a torn write.
        runs = references.runs if another_run and not self._is_opaque_store(path) else references.runs[:1]
        if is_like(node.content, [run.tree[path].content for run in runs]):
            return None
        problem = self.differs("damaged", tree, path)
        steps = list(zip(*(run.usage.steps.get(path, []) for run in runs), strict=False))
        if any(is_like(node.content, samples) for samples in steps):
            is_plain = self._keeps_what_both_have(node.content, old.content, news[0].content)
            return None if is_plain else problem._replace(rule="step", doubt=undecided(path), is_recoverable=True)
        wholes = (old.content, *(samples[0] for samples in steps)) if node.kind == "file" else ()
        if any(map(node.content.starts_with, wholes)):
            if path in references.logs or _stops_early(node.content, [run.tree[path].content for run in runs]):
                return None
            problem = problem._replace(message=f"{path} with a torn end", is_recoverable=True)
            return problem._replace(doubt=unreadable(path) if self._is_binary(path) else "")
        return self._lost(tree, problem, copies)

    def _keeps_what_both_have(self, content: Content, old: Content, new: Content) -> bool:
        ours, before, after = map(read_records, (content, old, new))
        return OPAQUE not in ours and all(
            set(table.rows).intersection(after[name].rows) <= set(ours.get(name, NO_RECORDS).rows)
            for name, table in before.items()
            if name in after and name != WHOLE
        )

    def _lost(self, tree: Tree, problem: Problem, copies: CopyFinder) -> Problem:
        """Marks the problem as recoverable if a clean run moves the data away too, or if a whole copy is elsewhere."""
        references, path = self._references, problem.path
        old, node = references.before[path], tree.get(path)
        if not old.content.size or self._moves.is_source(path) or old.content in self._copied:
            return problem._replace(is_recoverable=True, doubt=undecided(path))
        ends = (references.reader.tables(end, path) for end in (references.before, references.after))
        for tables in chain(ends, map(read_records, references.usage.steps.get(path, [])[:_STEPS_SOUGHT])):
            parts = [table for name, table in tables.items() if name != WHOLE and table.rows] or [tables[WHOLE]]
            words = words_in(value for table in parts for row in table.rows for value in row)
            left = words_in([bytes(node.content)]) if node and node.content.size <= BYTES_MAX else set()
            if holders := tuple(each for each in copies.holding(words - left or words) if each != path):
                return problem._replace(is_recoverable=True, copies=holders, doubt=self.doubt(tree, path))
        return problem._replace(doubt=self.doubt(tree, path))

    @cached_property
    def _copied(self) -> set[Content]:
        """The contents that a clean run leaves in the files that it writes."""
        references = self._references
        return {references.after[path].content for path in references.work if path in references.after}

    def doubt(self, tree: Tree, path: str, *, is_complete: bool = False) -> str:
        """Returns a reason why a file that looks wrong may yet be right for its own program, or an empty string."""
        references, node = self._references, tree.get(path)
        if node and path in references.usage.read_back:
            words = "is rewritten in place and read back, as a scratch file is"
            return f"{path} {words}; --ignore it if it is one, or judge the state with --view or --check"
        is_cut = self._is_cut(node, path, is_complete)
        if self._is_binary(path) and not is_cut and not (node and node.same(references.before.get(path))):
            return unreadable(path)
        # A binary store may have moved the data to another of its files, or have renumbered its files.
        if self._is_binary(path) or (is_complete and not is_cut and path in references.usage.read):
            return next((unreadable(other) for other in self.unknown_binaries(tree) if other != path), "")
        return ""

    def _is_binary(self, path: str) -> bool:
        nodes = (tree.get(path) for tree in (self._references.before, self._references.after))
        return path not in self._references.databases and any(node and is_binary(node.content) for node in nodes)

    def _is_opaque_store(self, path: str) -> bool:
        """Whether it is a binary file that is updated in place.

        Allowing for varying values there could hide anything.
        """
        return path in self._references.usage.paged and self._is_binary(path)

    def _is_cut(self, node: Node | None, path: str, is_complete: bool) -> bool:
        """Whether the file is gone, blank, or only a prefix of the new version. That is a loss in any format."""
        if node is None or node.content.is_blank:
            return True
        references = self._references
        old, news = references.before.get(path), [after[path].content for after in references.afters if path in after]
        if old and old.content.size and node.content.starts_with(old.content):
            return False
        # If the bytes vary between runs, only the size can tell. It must reach three quarters of a varying size.
        share = 1 if len(set(news)) == 1 else 3 / 4
        is_short = is_complete and len(news) > 1 and all(node.content.size < each.size * share for each in news)
        return (is_short and path not in references.usage.paged) or any(e.starts_with(node.content) for e in news)

    def unknown_binaries(self, tree: Tree) -> list[str]:
        """Returns the binary files whose bytes no clean run explains. Temporary files and torn text do not count."""
        references = self._references
        known = [references.before[path].content for path in references.work if path in references.before]
        return [
            path
            for path in references.changed(tree)
            if path in tree and path not in references.usage.drafts and path not in references.databases
            if is_binary(content := tree[path].content) and not content.is_blank
            if self._is_binary(path) or not references.is_known(path)
            if not any(each.starts_with(content) for each in (*known, *self._copied))
        ]

    def differs(self, rule: Rule, tree: Tree, path: str, model: str = "") -> Problem:
        """Describes how the file differs.

        `model` is its name in the first clean run, if the name varies between runs.
        """
        references = self._references
        node, old, new = tree.get(path), references.before.get(path), references.after.get(model or path)
        if node is None:
            return Problem(rule, path, f"{path or 'the home'} missing")
        start = 0
        if new and (blocks := node.content.differing_blocks(new.content)):
            ours, theirs = (each.content.read(blocks[0] * BLOCK, BLOCK).ljust(BLOCK, b"\0") for each in (node, new))
            start = blocks[0] * BLOCK + next(index for index in range(BLOCK) if ours[index] != theirs[index])
        sides = {"on disk": node, "before": old, "after": new}
        details = tuple(f"{side + ':':8} {describe_node(each, start)}" for side, each in sides.items())
        return Problem(rule, path, f"{path} {_condition(node, old, new)}", details)


def _condition(node: Node, old: Node | None, new: Node | None) -> str:
    if new is None:
        return "in place, though a clean run removes it"
    if node.same(old):
        return "as it was"
    if node.kind != new.kind:
        return f"a {node.kind}"
    if node.content.is_blank:
        return "full of zeros" if node.content.size else "empty"
    return "cut short" if new.content.starts_with(node.content) else "neither old nor new"
