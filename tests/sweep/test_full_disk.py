"""A disk that fills stays full, until the program frees room."""

import pytest

from harness.errors import UsageError
from harness.sweep import sweep
from tests.sweep.recordings import causes, make_home, python, shell

SAVE = """
def write(path, data):
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    while data: data = data[os.write(file, data):]
try:
    write('draft', b'new text, which is longer')
    os.replace('draft', 'notes')
except OSError:
    {}
"""


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path, {"notes": "old text"})


def bad_variants(home, fallback):
    (case,) = sweep(home, python(SAVE.format(fallback)), faults=["errno:ENOSPC"]).cases
    assert {variant for _, variant, _ in case.data["states"]} == {"ENOSPC", "short", "full"}
    return {variant for _, variant, violation in case.data["states"] if violation >= 0}


def test_a_second_try_fails_too(home):
    assert bad_variants(home, "write('notes', b'new text, which is longer'); raise") == {"full"}


def test_what_the_program_frees_can_be_used(home):
    assert bad_variants(home, "write('notes', b'old text'); raise") == set()


def test_one_error_can_be_named(home):
    command = shell("cp notes draft 2> /dev/null || : > draft; echo more >> draft; mv draft notes")
    (case,) = sweep(home, command, faults=["errno:EMFILE"]).cases
    assert (case.id, {variant for _, variant, _ in case.data["states"]}) == ("sweep-errno:EMFILE", {"EMFILE"})
    with pytest.raises(UsageError, match="errno:ENOSPC"):
        causes(home, command, "errno:EPIPE")


def test_the_smallest_sample_tries_each_kind_of_error(home):
    (case,) = sweep(home, shell("cat notes > draft && mv draft notes.copy"), faults=["errno"], limit=1).cases
    assert {variant for _, variant, _ in case.data["states"]} >= {"ENOSPC", "EIO", "EACCES", "EMFILE", "short", "full"}
