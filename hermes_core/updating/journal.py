"""What an update has begun and not finished. It is saved before each such step, so the next run can finish it."""

from pathlib import Path
from typing import Any

from hermes_core import documents, files
from hermes_core.errors import Failure
from hermes_core.system import syncing

FORMAT = 1
NAME = ".unfinished-update.json"


class Journal:
    def __init__(self, root: Path) -> None:
        self._path = root / NAME
        saved = documents.read_json(self._path)
        if saved is not None and saved.get("format") != FORMAT:
            raise Failure(f"{self._path} has format {saved.get('format')}; this version reads format {FORMAT}")
        self.interrupted = saved is not None
        """Whether an earlier update did not get to its end."""
        self.pulling_from: str | None = (saved or {}).get("pulling_from")
        """The commit to roll back to, while the working tree may be half written."""
        self.installing: bool = (saved or {}).get("installing", False)
        """Whether the environment may not match the code."""
        self.stopped: dict[str, Any] = (saved or {}).get("stopped", {})
        """For each profile whose gateway must still be restarted, how to start it."""
        self.changed_code = False
        """Whether this run has changed the code, so that a gateway which started meanwhile may have the old code."""

    def save(self) -> None:
        state = {"pulling_from": self.pulling_from, "installing": self.installing, "stopped": self.stopped}
        documents.save_json(self._path, {"format": FORMAT} | state)

    def close(self) -> None:
        """Removes the file, unless something is still to be done."""
        if self.pulling_from or self.installing or self.stopped:
            self.save()
        else:
            files.remove(self._path)
            syncing.sync_folder(self._path.parent)
