"""Chooses how a trial's home is edited first: as a user, a crash, an older release or months of use might have."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from random import Random

from harness.compare.edit_drawing import Mutation
from harness.compare.file_drawing import FileEditDrawer
from harness.compare.footprint import Footprint
from harness.compare.record_drawing import RecordEditDrawer
from harness.compare.trials import Trial


class EditChooser:
    def __init__(self, used: Footprint, random: Random) -> None:
        self._used, self.files, self.records = used, FileEditDrawer(used, random), RecordEditDrawer(used, random)

    @property
    def has_files_of_its_own(self) -> bool:
        return not all(map(self._used.is_background, self._used.files))

    def mutations(self) -> list[Mutation]:
        return [*self.files.mutations(), *self.records.mutations()] if self._used.files else []

    def openings(self) -> Iterator[Trial]:
        """Those that each try many things at once. Records and files take turns."""
        if not self._used.files:
            return
        if self._used.focus.is_about_numbers:
            yield self.files.with_many()
        yield from filter(None, chain.from_iterable(zip_longest(self.records.openings(), self.files.openings())))
