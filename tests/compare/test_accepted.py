"""The lines that accept a change."""

from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness.compare.accepted import FILE, Accepted
from harness.compare.wording import accepting


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.text(" #\n\r\t\u2028\udcff*?[]aΣ", min_size=1))
@example("a long note " * 80)
def test_the_printed_line_accepts_its_finding_whatever_the_key_is(tmp_path_factory, key):
    base, new = tmp_path_factory.mktemp("base"), tmp_path_factory.mktemp("new")
    (printed,) = accepting(line := f"omits settings.json:k{key}").splitlines()
    assert len(printed) < 200
    (new / FILE).write_text(printed.partition(":  ")[2], "utf-8")
    accepted = Accepted(base, new)
    assert accepted.covers(line)
    assert not accepted.covers("omits settings.json:other")
