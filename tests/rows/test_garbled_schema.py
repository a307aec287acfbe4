"""SQLite quotes a damaged schema in its error, byte for byte, and Python expects UTF-8 there."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from harness.rows import compare_rows, examine
from harness.state.images import Image


def test_a_schema_with_stray_bytes_is_damage(tmp_path):
    sound, garbled = tmp_path / "sound", tmp_path / "garbled"
    with closing(sqlite3.connect(sound)) as connection:
        connection.executescript("CREATE TABLE notes (x); INSERT INTO notes VALUES (1)")
    garbled.write_bytes(sound.read_bytes().replace(b"CREATE TABLE", b"CREATE \xffABLE"))
    assert examine(garbled).state == "table-damaged"
    with pytest.raises(sqlite3.DatabaseError, match="malformed"):
        compare_rows(sound, garbled)
    image = Image(shutil.copy(garbled, tmp_path / "image"))
    assert image.value("SELECT x FROM notes") is None
    assert [loss.missing for loss in image.lacks(Image(sound), ())] == [1]
