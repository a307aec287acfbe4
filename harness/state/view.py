"""A store that only its own program can read, as a command prints it."""

from harness.rows.contents import RecordStore
from harness.rows.records import Records

VIEW = "view"


def view_contents(output: bytes) -> RecordStore:
    """A record a line, with the key before the first tab. Their order means nothing."""
    lines = output.removeprefix(b"\xef\xbb\xbf").splitlines()
    rows = [(key, value) for key, _, value in (line.partition(b"\t") for line in lines if line.strip())]
    return RecordStore({VIEW: Records(("key", "value"), ("key",), sorted(rows))})
