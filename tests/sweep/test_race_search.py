"""Which orders a race tries when it has few to spare."""

import shlex

import pytest

from harness.schedule.orders import Order, Position, RaceStep, Use
from harness.schedule.search import Search
from harness.sweep import sweep
from tests.sweep.recordings import make_database, make_home, sql


@pytest.mark.nightly
def test_a_small_limit_reaches_the_write_after_many_queries(tmp_path):
    home = make_home(tmp_path, {})
    make_database(home, "create table t(n); insert into t values (1)")
    write = "(n,), = db.execute('select n from t'); db.execute('update t set n = ?', [n + 1])"
    command = sql("select * from t;" * 6, then=write)
    (case,) = sweep(home, command, faults=["race"], beside=[shlex.join(command)], switches=1, limit=20).cases
    assert [violation.cause for violation in case.violations] == ["race:db"]


def test_some_seed_reaches_each_late_step_of_one_site():
    uses = frozenset([Use("f", "writes")])
    steps = [RaceStep(Position("1", n), "write", "f", "write f", uses, ("2",), "site") for n in range(6)]
    steps.append(RaceStep(Position("2", 0), "write", "f", "write f", uses, (), "site"))

    def tried(seed):
        search = Search(1, 2, seed)
        search.learn(Order((1, 2)), steps, saw_everything=True)
        return tuple(order.switches[0].at.calls for order in next(search.rounds()))

    assert set(map(tried, range(40))) == {(0, late) for late in range(1, 6)}
