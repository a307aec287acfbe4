"""Lists what was on disk in a failing state, beside what the command began and ended with."""

from harness.state.content import Content
from harness.state.tree import Node, Tree
from harness.state.wording import counted

_FILES_LISTED = 12


def on_disk(path: str, state: Tree, before: Tree, after: Tree) -> tuple[str, ...]:
    """Describes `path` and the files named after it, then each other changed file. It shows no content."""

    def differs(name: str) -> bool:
        return not (node.same(before.get(name)) if (node := state.get(name)) else name not in before)

    names = {name for name in (*state, *before) if name and (name == path or differs(name))} | {path} - {""}
    ordered = sorted(names, key=lambda name: (not name.startswith(path), name))
    lines = [f"{name}: {_words(state.get(name), before.get(name), after.get(name))}" for name in ordered]
    if (more := len(lines) - _FILES_LISTED) > 0:
        lines[_FILES_LISTED:] = [f"and {counted(more, 'other changed path')}"]
    return tuple(lines)


def _words(node: Node | None, before: Node | None, after: Node | None) -> str:
    if node is None:
        return f"absent (before: {_size(before)})" if before else "absent"
    if node.same(before) or node.same(after):
        return f"{_size(node)}, as {'before the command' if node.same(before) else 'after a clean run'}"
    others = [f"before: {_size(before) if before else 'absent'}"]
    others += [f"after a clean run: {_size(after)}"] if after else []
    is_zeros = node.content.size > 0 and node.content == Content(node.content.size)
    has_the_old_size = before and _size(before) == _size(node)
    content = ", all zeros" if is_zeros else ", changed" if has_the_old_size else ""
    return f"{_size(node)}{content} ({'; '.join(others)})"


def _size(node: Node) -> str:
    return counted(node.content.size, "byte") if node.kind == "file" else f"a {node.kind}"
