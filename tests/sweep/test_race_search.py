"""Which orders a race tries when it has few to spare."""

import shlex

import pytest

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
