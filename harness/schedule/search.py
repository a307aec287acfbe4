"""Goes through the orders of some commands, those with the fewest switches first.

A switch before a step that conflicts with no other thread has the same result as a switch after it, so only the latter
is tried. What each thread does is learnt from every run, and a new conflict brings back the orders left out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from harness.schedule.conflicts import conflicts_with
from harness.schedule.orders import Order, Preemption, RaceStep, Use

# One level gets this share of the remaining orders, if orders with more switches are still to come.
_FOR_THIS_LEVEL = 0.8
_TRIED_WITHOUT_A_CONFLICT = 4


class Search:
    def __init__(self, bound: int, limit: int, seed: int, *, is_reduced: bool = True) -> None:
        self.whole_up_to = bound
        """Every order with at most this many switches has been tried, or an equivalent one has."""
        self.has_conflicts = False
        self._bound, self._left, self._random, self._is_reduced = bound, limit, Random(seed), is_reduced
        self._uses: dict[str, set[Use]] = defaultdict(set)
        self._tails: dict[Order, Sequence[RaceStep]] = {}
        """For each order that has been run, its steps from its last switch on."""
        self._given: set[Order] = set()

    def learn(self, order: Order, steps: Sequence[RaceStep], *, saw_everything: bool) -> None:
        for step in steps:
            self._uses[step.place.thread] |= step.uses
        if len(order.switches) < self._bound:
            last = max((index + 1 for index, step in enumerate(steps) if step.is_after_a_switch), default=0)
            self._tails[order] = [step for step in steps[last:] if step.others]
            if not saw_everything:
                self.whole_up_to = min(self.whole_up_to, len(order.switches))

    def rounds(self) -> Iterator[list[Order]]:
        """Yields rounds of orders.

        Call `learn` for the orders with no switch first, and for each round before the next.
        """
        cut: set[int] = set()
        while level := next((n for n in range(1, self._bound + 1) if n not in cut and self._untried(n)), 0):
            orders, self.has_conflicts = self._untried(level), True
            room = self._left if level == self._bound else int(self._left * _FOR_THIS_LEVEL)
            if len(orders) > max(room, 1):
                cut.add(level)
                orders = self._untried(level, is_a_sample=True)
                self.whole_up_to = min(self.whole_up_to, level - 1)
            yield self._give(orders[: max(room, min(self._left, 1))])
        if not self.has_conflicts:
            self._is_reduced = False
            yield self._give(self._untried(1)[:_TRIED_WITHOUT_A_CONFLICT])

    def _give(self, orders: list[Order]) -> list[Order]:
        self._given.update(orders)
        self._left -= len(orders)
        return orders

    def _untried(self, level: int, *, is_a_sample: bool = False) -> list[Order]:
        """Returns the untried orders with this many switches. Each call site gets one before any gets a second."""
        others = {
            name: set[Use]().union(*(uses for each, uses in self._uses.items() if each != name)) for name in self._uses
        }
        sites: dict[tuple[Order, str, object], list[RaceStep]] = defaultdict(list)
        for parent, steps in self._tails.items():
            for step in steps if len(parent.switches) == level - 1 else ():
                if not self._is_reduced or conflicts_with(step.uses, others[step.place.thread]):
                    # Each kind of lock is a site, or the lock that ends a long run of queries would be tried last.
                    sites[parent, step.place.thread, step.words if step.op == "lock" else step.site].append(step)
        found = []
        for (parent, _, _), (first, *later) in sites.items():
            if is_a_sample:
                self._random.shuffle(later)
            for rank, step in enumerate([first, *later]):
                orders = (parent.then(Preemption(step.place, other)) for other in step.others)
                found += [(rank, bool(step.place.access), order) for order in orders if order not in self._given]
        if is_a_sample:
            self._random.shuffle(found)
        return [order for *_, order in sorted(found, key=lambda each: each[:2])]
