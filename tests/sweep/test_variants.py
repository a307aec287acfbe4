import json
import uuid
from base64 import b64encode
from random import Random

import pytest

from harness.state.variants import Variants

VALUES = {
    "float": lambda random: repr(1.7e9 + random.random() * 99),
    "pid": lambda random: str(random.randrange(2, 40000)),
    "uuid": lambda random: str(uuid.UUID(int=random.getrandbits(128))),
    "base64": lambda random: b64encode(random.randbytes(20)).decode(),
    "time": lambda random: f"Fri Dec 25 15:{random.randrange(60):02}:{random.randrange(60):02} UTC 2026",
}


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("seed", range(10))
def test_a_varying_value_is_free_and_the_rest_is_not(kind, seed):
    random = Random(seed)
    *samples, fresh = (
        json.dumps({"user": "ada", "value": VALUES[kind](random), "notes": [1, 2]}).encode() for _ in range(4)
    )
    variants = Variants(samples)
    assert variants.matches(fresh)
    assert not variants.matches(fresh.replace(b"ada", b"bob"))
    assert not variants.matches(fresh + b"more")
    for size in range(len(fresh)):
        assert not variants.matches(fresh[:size])
        assert not variants.matches(fresh[:size] + b"\0")


def test_a_file_that_is_only_a_varying_value_may_not_be_empty_or_zeros():
    random = Random(1)
    for make in (lambda: random.randbytes(32), lambda: random.randbytes(16).hex().encode()):
        variants = Variants([make(), make()])
        assert variants.matches(make())
        assert not any(map(variants.matches, [b"", bytes(32), make()[:4]]))


def test_lines_whose_order_varies_may_come_in_any_order_but_must_all_be_there():
    variants = Variants([b"a\nb\nc\nd\n", b"b\na\nc\nd\n"])
    assert variants.matches(b"d\nc\nb\na\n")
    assert not variants.matches(b"d\nc\nb\n")
