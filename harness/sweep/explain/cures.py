"""Suggests cures. One is printed only if the finding goes away when it is applied to the recording or the rerun."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from posixpath import split

from harness.state.sidecars import all_parts
from harness.sweep.disk.recording import Mark, NameChange, Recording, Rename, Resize, Step, Sync, Write, nodes_of
from harness.sweep.disk.replay import Replay, tree_at
from harness.sweep.promises import Promise

Edit = Callable[[Recording, str], Recording]


def _own_nodes(recording: Recording, path: str) -> set[int]:
    """Returns the nodes that ever have this path, a journal's path, or a path below it."""

    def is_own(name: str) -> bool:
        return name in all_parts(path) or name.startswith(f"{path}/")

    ends = tree_at(recording, 0), tree_at(recording)
    nodes = {node.number for tree in ends for name, node in tree.items() if is_own(name)}
    return nodes.union(*(nodes_of(step) for step in recording.steps if is_own(getattr(step, "path", ""))))


def _syncing(recording: Recording, syncs: Callable[[Step], Iterable[int]], *, first: bool) -> Recording:
    steps: list[Step] = []
    for step in recording.steps:
        added = [Sync(node, "") for node in syncs(step)]
        steps += [*added, step] if first else [step, *added]
    return replace(recording, steps=steps)


def _sync_before_renames(recording: Recording, path: str) -> Recording:
    own = _own_nodes(recording, path)

    def syncs(step: Step) -> Iterable[int]:
        if not isinstance(step, Rename) or step.verb == "create" or not f"{path}/".startswith(f"{step.path}/"):
            return ()
        return own if step.path != path else [entry.new for entry in step.entries if entry.new is not None]

    return _syncing(recording, syncs, first=True)


def _sync_data(recording: Recording, path: str) -> Recording:
    """Adds a sync after each run of writes to the file."""
    own, steps = _own_nodes(recording, path), list[Step]()
    for step, following in zip(recording.steps, [*recording.steps[1:], None], strict=True):
        steps.append(step)
        next_written = following.node if isinstance(following, Write) else None
        if isinstance(step, Write | Resize) and step.node in own and step.node != next_written:
            steps.append(Sync(step.node, ""))
    return replace(recording, steps=steps)


def _sync_names(recording: Recording, path: str) -> Recording:
    own = _own_nodes(recording, path)

    def syncs(step: Step) -> Iterable[int]:
        if isinstance(step, Rename) and (own.intersection(nodes_of(step)) or path.startswith(f"{step.path}/")):
            return {entry.folder for entry in step.entries}
        return ()

    return _syncing(recording, syncs, first=False)


def _sync_all_before_removal(recording: Recording, path: str) -> Recording:
    steps: list[Step] = []
    for step in recording.steps:
        if _removes(step, path):
            steps.append(Sync(None, ""))
        steps.append(step)
    return replace(recording, steps=steps)


def _removes(step: Step, path: str) -> bool:
    return isinstance(step, Rename) and step.verb in ("unlink", "rmdir") and f"{path}/".startswith(f"{step.path}/")


def _remove_last(recording: Recording, path: str) -> Recording:
    steps = sorted(recording.steps, key=lambda step: (isinstance(step, Mark), _removes(step, path)))
    return replace(recording, steps=steps)


def _promise_later(recording: Recording, path: str) -> Recording:
    def is_promise(step: Step) -> bool:
        return isinstance(step, Mark) and isinstance(step.label, Promise)

    return replace(recording, steps=sorted(recording.steps, key=is_promise))


def _replace_each_time(recording: Recording, path: str) -> Recording:
    return _replace_once(recording, path, each_time=True)


def _replace_once(recording: Recording, path: str, *, each_time: bool = False) -> Recording:
    """Edits the recording so that all changes to a file and its journals take effect in one step, like a rename."""
    first, names, own = tree_at(recording, 0), all_parts(path), _own_nodes(recording, path)
    last = tree_at(recording)
    touches = [index for index, step in enumerate(recording.steps) if own.intersection(nodes_of(step))]
    if not touches or split(path)[0] not in last:
        return recording
    folder, nodes = last[split(path)[0]].number, dict(recording.nodes)
    entries = {number: dict(listing) for number, listing in recording.entries.items()}
    ends = {touches[-1]}
    if each_time:
        ends |= {one for one, other in pairwise(touches) if _starts_anew(recording.steps[other], path)}

    def copy_of(tree_name: str, position: int) -> int | None:
        replay.advance(position)
        if (node := replay.tree().get(tree_name)) is None or node.kind == "folder":
            return node and node.number
        nodes[len(nodes)] = node._replace(number=len(nodes))
        return len(nodes) - 1

    def publish(position: int) -> Iterator[NameChange]:
        for name in names:
            old, shown[name] = shown[name], copy_of(name, position)
            if old != shown[name]:
                yield NameChange(folder, split(name)[1], old, shown[name])

    replay, steps = Replay(recording), list[Step]()
    shown = {name: copy_of(name, 0) for name in names}
    if first.get(split(path)[0], last[split(path)[0]]).number == folder:
        entries[folder] |= {split(name)[1]: node for name, node in shown.items() if node is not None}
    hidden = {(folder, split(name)[1]) for name in names}
    for index, step in enumerate(recording.steps):
        if isinstance(step, Rename):
            if kept := tuple(entry for entry in step.entries if entry[:2] not in hidden):
                steps.append(step._replace(entries=kept))
        elif getattr(step, "path", "") not in names:
            steps.append(step)
        if index in ends and (changes := tuple(publish(index + 1))):
            if path in last and last[path].kind == "folder":
                steps.append(Sync(None, ""))
            steps.append(Rename(changes, path, "rename"))
    return replace(recording, nodes=nodes, entries=entries, steps=steps, derived={})


def _starts_anew(step: Step, path: str) -> bool:
    emptied = isinstance(step, Resize) and step.path == path and not step.size
    return emptied or (isinstance(step, Rename) and (step.source == path or _removes(step, path)))


_ASIDE = "write the new content to a temporary file, sync it, and rename it over {path}", _replace_each_time
_ONCE = "save {path} once, when its content is final, by a rename of a synced temporary file", _replace_once
_TRANSACTION = "make the changes to {path} in one transaction", _replace_once
_ONE_STEP = "make the changes to {path} take effect in one rename or one transaction", _replace_once
_LEFT_OVER = (
    "let a run go on if it finds {path} left behind; for a lock, use flock, which a crash releases",
    _replace_once,
)
_DATA = "fsync {path} after writing to it", _sync_data
_NAMES = "fsync the folder that holds {path} after the name changes", _sync_names
_BOTH = "fsync {path} after writing to it, and its folder after the name changes", _sync_data, _sync_names
_COMMITS = "use synchronous=FULL with a WAL, or synchronous=EXTRA with a rollback journal", _sync_data, _sync_names

_FOR_CRASHES: dict[str, list[tuple[str, *tuple[Edit, ...]]]] = {
    "rewritten-in-place": [_ASIDE, _ONCE],
    "name-removed": [
        (
            "rename the replacement over {path} in one step; to keep the old one, link or copy it first",
            _replace_each_time,
        ),
        _ONCE,
    ],
    "renamed-before-sync": [("fsync the new file before renaming it to {path}", _sync_before_renames), _BOTH, _ONCE],
    "names-reordered": [_NAMES, _BOTH, _ASIDE],
    "saved-in-stages": [_ONCE],
    "torn-append": [_ASIDE],
    "data-not-synced": [_DATA, _BOTH],
    "name-not-synced": [_NAMES, _BOTH],
    "commit-not-synced": [_COMMITS],
    "database-not-synced": [
        ("do not set synchronous=OFF, and keep the journal or WAL beside {path}", _sync_data, _sync_names)
    ],
    "database-unprotected": [
        (
            "change {path} only through SQLite, in one transaction, with journal_mode neither OFF nor MEMORY",
            _replace_once,
        )
    ],
    "split-transaction": [_TRANSACTION],
    "index-left-behind": [("change the table and its search index in one transaction, or by triggers", _replace_once)],
    "removed-before-copied": [
        ("remove {path} last", _remove_last),
        ("remove {path} last, once the copy and its folder are synced", _remove_last, _sync_all_before_removal),
    ],
    "promised-too-early": [
        ("print the line only once the work is saved", _promise_later),
        ("print the line only once {path} and its folder are synced", _promise_later, _sync_data, _sync_names),
    ],
    "steps-not-atomic": [_ONE_STEP],
    "cannot-run-again": [_ONE_STEP],
    "steps-reordered": [_DATA, _BOTH, _ONE_STEP],
}
_IF_STOPPED = {
    "signal-leaves-damage": "on the way out, save and publish nothing that is unfinished",
    "error-ignored": "check the result of this call, and exit with a failure if it has failed",
    "short-write-ignored": "check how many bytes the call took: write the rest, or exit with a failure",
    "sync-error-ignored": "treat a failed fsync as lost data, and exit with a failure; a second fsync saves nothing",
    "unreadable-taken-for-empty": "a file that cannot be read is neither absent nor empty: stop, and change nothing",
    "hangs-after-error": "give up, with a failure, when this call fails",
}


def cure_for_crash(cause: str, path: str, recording: Recording, shows_in: Callable[[Recording], bool]) -> str:
    is_left_over = cause == "cannot-run-again" and path not in tree_at(recording, 0) and path not in tree_at(recording)
    for words, *edits in [_LEFT_OVER] if is_left_over else _FOR_CRASHES.get(cause, ()):
        cured = reduce(lambda edited, edit: edit(edited, path), edits, recording)
        if cured.steps != recording.steps and not shows_in(cured):
            return words.format(path=path or "the file")
    return ""


def cure_for_error(
    cause: str,
    path: str,
    recording: Recording,
    is_a_database: bool,
    shows_if_stopped: Callable[[], bool],
    shows_if_undone: Callable[[], bool],
) -> str:
    if not shows_if_stopped():
        if is_a_database and cause == "sync-error-ignored":
            return (
                "SQLite hides a failed fsync of its own checkpoint: use synchronous=FULL, or checkpoint and check that"
            )
        return _IF_STOPPED.get(cause, "when this call fails, stop, and change nothing more")
    if not shows_if_undone():
        if is_a_database:
            return _TRANSACTION[0].format(path=path)
        if _is_only_appended_to(recording, path):
            return f"when an append to {path} fails, cut the file back to its old length"
        return f"build the new {path} aside, and put it in place only if every call has succeeded in full"
    return ""


def _is_only_appended_to(recording: Recording, path: str) -> bool:
    if not (old := tree_at(recording, 0).get(path)):
        return False
    own = [step for step in recording.steps if old.number in nodes_of(step)]
    return bool(own) and all(isinstance(step, Write) and step.offset >= old.content.size for step in own)
