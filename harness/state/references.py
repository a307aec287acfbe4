"""The clean runs that serve as references for the judge, and what was observed in them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from harness.state.changes import RecordReader
from harness.state.content import Content
from harness.state.databases import files_of, is_database, starts_as_a_database
from harness.state.records import BYTES_MAX, is_binary
from harness.state.sidecars import SIDECARS
from harness.state.tree import Tree, changed_paths

_NAME_PART = re.compile(r"(\w+)")
_PID_BYTES_MAX = 32


@dataclass
class FileUsage:
    """What one run was seen to do with each path."""

    read: set[str] = field(default_factory=set)
    """Paths that it opened to read their old content, or moved."""
    appended: set[str] = field(default_factory=set)
    """Paths that it opened only to append to."""
    read_back: set[str] = field(default_factory=set)
    """Paths that it truncated without reading, and then read back before further work, like git's COMMIT_EDITMSG."""
    locked: set[str] = field(default_factory=set)
    paged: set[str] = field(default_factory=set)
    """Paths that it wrote at offsets or in the middle, as a database's pages are written."""
    drafts: set[str] = field(default_factory=set)
    """Temporary files, which it created and then renamed."""
    scratch_folders: set[str] = field(default_factory=set)
    """Folders in which it removed something that it had created."""
    steps: dict[str, list[Content]] = field(default_factory=dict)
    """For each path, the versions that were put there whole, by a rename or by a single write."""
    pids: set[int] = field(default_factory=set)
    clock_texts: set[bytes] = field(default_factory=set)
    """The time of the run, in the forms in which a program might write it."""


class CleanRun(NamedTuple):
    tree: Tree
    usage: FileUsage


class References:
    """What the clean runs show about each path. Every run began with the reader's first state."""

    def __init__(self, reader: RecordReader, runs: Sequence[CleanRun], ignores: Callable[[str], bool]) -> None:
        self.reader, self.runs, self._ignores = reader, runs, ignores
        self.before, self.afters = reader.before, [run.tree for run in runs]
        self.after, self.usage = runs[0]
        written = ((after, path) for after in self.afters for path in changed_paths(self.before, after))
        self.databases = {path for path, node in self.before.items() if starts_as_a_database(node)}
        self.databases.update(path for after, path in written if is_database(after, path))
        changed = {path for after in self.afters for path in self.changed(after)}
        self._steady = {path for path in changed if len({path in after for after in self.afters}) == 1}
        self.work = sorted(self._steady)
        """The paths that every run changes, creates or removes. It leaves out those that hold no data."""
        dataless, logs = set(filter(self._holds_no_data, self.work)), set(filter(self._is_log, self.work))
        has_other_work = any(self.is_file(path) for path in self._steady - dataless - logs)
        self.dataless, self.logs = (dataless, logs) if has_other_work else (set(), set())
        self.work = [path for path in self.work if path not in self.dataless and path not in self.logs]

    def is_judged(self, path: str) -> bool:
        return not self.is_sidecar(path) and not self._ignores(path)

    def is_sidecar(self, path: str) -> bool:
        """Whether the path is a database's WAL, journal or `-shm` file. These are judged as part of the database."""
        return path.endswith(SIDECARS) and path.rpartition("-")[0] in self.databases

    def database_bytes(self) -> int:
        """Returns roughly how many bytes must be read to recover one state."""
        ends = ([each for path in self.databases for each in files_of(end, path)] for end in (self.before, self.after))
        return max(sum(each.size for each in files if each) for files in ends)

    def is_file(self, path: str) -> bool:
        node = self.after.get(path) or self.before.get(path)
        return not node or node.kind != "folder"

    def is_known(self, path: str) -> bool:
        """Whether the name is the same in every run, unlike that of a dated backup."""
        return path in self.before or path in self._steady

    def is_lasting(self, path: str) -> bool:
        return self.is_known(path) and self.is_judged(path) and path not in self.dataless

    def holds_data(self, path: str) -> bool:
        """Whether data in this file counts as saved. Data in a temporary file does not."""
        if self.is_known(path):
            return self.is_lasting(path)
        return self.is_judged(path) and not any(is_named_like(path, [draft]) for draft in self.usage.drafts)

    def has_a_varying_name(self, path: str) -> bool:
        return any(is_named_like(path, names) for names in self.varying_names.values())

    def is_same(self, one: Tree, other: Tree, path: str) -> bool:
        """Whether the path has the same bytes in both trees. For a database, its WAL and journal must agree too."""
        if path in self.databases:
            return files_of(one, path) == files_of(other, path)
        return one[path].same(other.get(path)) if path in one else path not in other

    def owners(self, paths: set[str]) -> set[str]:
        """Returns the paths, with each WAL or journal replaced by its database."""
        return {path.rpartition("-")[0] if self.is_sidecar(path) else path for path in paths}

    def changed(self, tree: Tree) -> list[str]:
        # A journal may be there before its database is.
        paths = (path for path in self.owners(changed_paths(self.before, tree)) if path in tree or path in self.before)
        return sorted(path for path in paths if self.is_judged(path) and not self.is_same(tree, self.before, path))

    @cached_property
    def varies(self) -> bool:
        return any(
            not self.is_same(after, self.after, path)
            for after in self.afters[1:]
            for path in changed_paths(self.after, after)
            if self.is_judged(path)
        )

    @cached_property
    def varying_names(self) -> Mapping[str, list[str]]:
        """For each file of the first run whose name varies, its name in every run."""
        fresh = [[path for path in self.changed(after) if self._is_fresh(after, path)] for after in self.afters]
        found = {}
        for path in fresh[0]:
            names = [path]
            for after, candidates in zip(self.afters[1:], fresh[1:], strict=True):
                alike = sorted(candidates, key=lambda name: _distance(self.after, path, after, name))[:1]
                names += [candidates.pop(candidates.index(name)) for name in alike]
            if len(names) == len(self.afters):
                found[path] = names
        return found

    def _is_fresh(self, tree: Tree, path: str) -> bool:
        return not self.is_known(path) and path in tree and tree[path].kind != "folder"

    def _holds_no_data(self, path: str) -> bool:
        """Whether the path is an empty lock file, a pid file, or a folder that is used only for temporary files."""
        nodes = [after.get(path) for after in self.afters]
        if path in self.usage.scratch_folders and path not in self.before:
            inside = (name for name in self._steady if name.startswith(f"{path}/"))
            return not any(self.is_file(name) and not self._holds_no_data(name) for name in inside)
        if not all(node and node.kind == "file" and node.content.size <= _PID_BYTES_MAX for node in nodes):
            return False
        texts = [bytes(node.content).strip() for node in nodes if node]
        if not any(texts):
            old = self.before.get(path)
            return not (old and old.content.size) and any(path in run.usage.locked for run in self.runs)
        # A counter can equal a process id by chance, but not two different ones in two runs.
        return len(set(texts)) > 1 and all(
            text.isdigit() and int(text) in run.usage.pids for text, run in zip(texts, self.runs, strict=True)
        )

    def _is_log(self, path: str) -> bool:
        """Whether the file is a log: the command never reads it, and appends lines that hold the time of the run."""
        old, new = self.before.get(path), self.after.get(path)
        if path not in self.usage.appended or not new or is_binary(new.content):
            return False
        if old and not new.content.starts_with(old.content):
            return False
        added = new.content.read(old.content.size if old else 0, BYTES_MAX)
        return any(text in added for text in self.usage.clock_texts)


def is_named_like(name: str, samples: Sequence[str]) -> bool:
    """Whether the name fits the samples: only the words that have digits, or that vary among them, may differ."""
    parts, *others = (_NAME_PART.split(each) for each in (name, *samples))
    others = [other for other in others if len(other) == len(parts)]
    return bool(others) and all(
        part in theirs or len(set(theirs)) > 1 or any(map(str.isdigit, theirs[0]))
        for part, *theirs in zip(parts, *others, strict=True)
    )


def _distance(first: Tree, path: str, other: Tree, name: str) -> tuple[bool, bool, int]:
    sizes = first[path].content.size - other[name].content.size
    return not is_named_like(name, [path]), not first[path].same(other[name]), abs(sizes)
