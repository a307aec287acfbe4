"""Tells whether a database's state is a whole transaction. Half of one can pass `integrity_check`."""

from collections.abc import Iterator
from functools import cached_property

from harness.state.databases import Databases
from harness.sweep.disk.recording import Recording, Rename, Resize, Sync, Write
from harness.sweep.disk.replay import Replay, tree_at
from harness.sweep.disk.states import CrashState


class Commits:
    def __init__(self, recording: Recording, path: str, reader: Databases) -> None:
        self._recording, self.path, self._reader = recording, path, reader
        self._digests: set[int] = set()
        self._unread = self._committed()

    @cached_property
    def unjournaled_writes(self) -> list[tuple[int, int]]:
        """The first and last step of each run of writes that no journal protects.

        SQLite writes pages in ascending order.
        """
        journals = [f"{self.path}-journal", f"{self.path}-wal"]
        first = tree_at(self._recording, 0)
        guards = {name for name in journals if name in first and first[name].content.size}
        runs: list[tuple[int, int]] = []
        offset = None
        for index, step in enumerate(self._recording.steps):
            path = getattr(step, "path", "")
            if path in journals and not isinstance(step, Sync):
                if isinstance(step, Write):
                    guards.add(path)
                else:
                    guards.discard(path)
            elif path == self.path and isinstance(step, Write) and not guards:
                goes_on = offset is not None and step.offset > offset
                runs.append((runs.pop()[0] if goes_on else index, index))
                offset = step.offset
            elif path == self.path:
                offset = None
        return runs

    @cached_property
    def _midway(self) -> set[int]:
        return {position for first, last in self.unjournaled_writes for position in range(first + 1, last + 1)}

    def is_torn(self, state: CrashState) -> bool:
        if not state.lost and state.position not in self._midway:
            return False
        digest = self._reader.digest(state.tree, self.path)
        while digest not in self._digests and (another := next(self._unread, None)) is not None:
            self._digests.add(another)
        return digest not in self._digests

    @cached_property
    def ends(self) -> list[int]:
        """The positions at which a commit may just have ended."""
        steps, path = self._recording.steps, self.path
        positions = {0, len(steps), *(last + 1 for _, last in self.unjournaled_writes)}
        for index, step in enumerate(steps):
            if (isinstance(step, Rename | Resize) and step.path.startswith(path)) or (
                isinstance(step, Write)
                and (step.path == f"{path}-wal" or (step.path, step.offset) == (f"{path}-journal", 0))
            ):
                positions.add(index + 1)
        return sorted(positions - self._midway)

    def _committed(self) -> Iterator[int]:
        """Yields the digest of the database at each position where a commit may have ended."""
        replay, path = Replay(self._recording), self.path
        for position in self.ends:
            replay.advance(position)
            if path in (tree := replay.tree()):
                yield self._reader.digest(tree, path)
