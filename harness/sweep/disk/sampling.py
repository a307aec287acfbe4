"""Picks a fair sample from groups of very different sizes."""

from collections.abc import Iterable, Sequence
from random import Random


def fair_sample(sizes: Sequence[int], limit: int, random: Random) -> Iterable[tuple[int, int]]:
    """Yields at most `limit` pairs of a group and an index in it.

    Groups get equal shares, so that one careless save is not drowned by a thousand careful commits.
    """
    order = list(range(len(sizes)))
    random.shuffle(order)
    order.sort(key=sizes.__getitem__)
    if len(order) > limit:
        order = sorted(random.sample(order, limit), key=sizes.__getitem__)
    for done, group in enumerate(order):
        share = min(sizes[group], limit // (len(order) - done))
        limit -= share
        for index in random.sample(range(sizes[group]), share):
            yield group, index
