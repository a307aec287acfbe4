"""Which edits count as changes, and which of them can write."""

import pytest

from harness.compare.diff import diff_of
from harness.compare.source import SourceIndex
from harness.programs.files import write_files

OLD = """\
from json import dumps


def chosen(items):
    return items[0]


def shown(items):
    return items[1]


def save(path, items):
    '''Saves one.'''
    if not items:
        items = [1]
    if path:
        path.write_text(dumps(chosen(items)))  # In place.
"""


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("In place.", "Carelessly.", []),
        ("Saves one.", "Saves the first.", []),
        ("[1]\n    if", "[ 1 ]\n\n    if", []),
        ("    if path", "    elif path", [(16, True)]),
        ("from json", "from yaml", [(1, False)]),
        ("items[0]", "items[-1]", [(5, True)]),
        ("items[1]", "items[-1]", [(9, False)]),
    ],
)
def test_an_edit(tmp_path, old, new, changes):
    write_files(tmp_path, {"base/app.py": OLD, "new/app.py": OLD.replace(old, new)})
    diff = diff_of(tmp_path / "base", tmp_path / "new", SourceIndex(tmp_path / "new", tmp_path / "cache.json"))
    assert [(each.line, each.may_write) for each in diff.changes] == changes
