"""Short descriptions of what is on disk."""

from collections.abc import Sequence

from harness.state.tree import Node

_SHOWN = 40


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: Sequence[str], limit: int = 3) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def _quoted(data: bytes) -> str:
    text = data[:_SHOWN].decode(errors="replace")
    # Escapes take room, so data that needs many shows fewer bytes.
    fitting = max(length for length in range(len(text) + 1) if len(repr(text[:length])) <= _SHOWN * 3 // 2)
    return repr(text[:fitting]) + "..." * (len(data) > _SHOWN or fitting < len(text))


def node_in_words(node: Node | None, start: int = 0) -> str:
    if node is None:
        return "missing"
    if node.kind == "link":
        return f"a link to {_quoted(bytes(node.content))}"
    if node.kind != "file":
        return f"a {node.kind}"
    if not node.content.size:
        return "empty"
    if node.content.is_blank:
        return f"{counted(node.content.size, 'byte')}, all zeros"
    start = max(min(start, node.content.size) - _SHOWN // 4, 0)
    return f"{counted(node.content.size, 'byte')}, {'...' * bool(start)}{_quoted(node.content.read(start, _SHOWN + 1))}"
