import pytest

from harness.state.values import words_of


@pytest.mark.parametrize(
    ("value", "words"),
    [("1,000 rows", [b"1", b"000", b"rows"]), (1_800_000_000_000, [b"1800000000"]), (5000, [b"5000"])],
)
def test_only_a_time_in_milliseconds_loses_its_zeros(value, words):
    assert words_of(value) == words
