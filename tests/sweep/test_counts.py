"""A printed count of records is a promise."""

import pytest

from harness.sweep import sweep
from tests.sweep.recordings import causes, make_database, make_home, python, shell, sql

ADDED, REMOVED = r"Saved (?P<added>[\d,]+)", r"Removed (?P<removed>\d+)"
SAVE = """import json
c = json.load(open('people')); c.update({{name: {{'age': 1, 'town': 'x'}} for name in {!r}}})
json.dump(c, open('new', 'w')); os.rename('new', 'people'); print('Saved 2')"""


@pytest.fixture
def home(tmp_path):
    home = make_home(tmp_path, {"people": '{"ann": {"age": 3}}', "inbox/a": "1", "inbox/b": "2", "list": "first\n"})
    make_database(
        home, "create table orders(id integer primary key); create table items(n); insert into orders values (3)"
    )
    return home


def saying(script, line):
    command = sql(script)
    return [*command[:-1], f"{command[-1]}\nprint({line!r})"]


@pytest.mark.parametrize(
    ("ack", "honest", "liar"),
    [
        pytest.param(
            ADDED,
            saying("insert into orders values (7), (8)", "Saved 2 orders"),
            saying("insert into orders values (7); insert into items values (1), (2)", "Saved 2 orders"),
            id="rows",
        ),
        pytest.param(ADDED, python(SAVE.format(["bob", "cy"])), python(SAVE.format(["bob", "cy", "di"])), id="keys"),
        pytest.param(REMOVED, shell("rm inbox/*; echo Removed 2"), shell("echo Removed 2; rm inbox/*"), id="too early"),
        pytest.param(
            ADDED,
            shell("for n in 1 2 3; do echo line $n >> list; echo Saved $n; done"),
            shell("for n in 1 2 3; do echo Saved $n; echo line $n >> list; done"),
            id="a running total",
        ),
        pytest.param(
            ADDED, shell("seq 1000 >> list; echo Saved 1,000"), shell("seq 9 >> list; echo Saved 0"), id="lines"
        ),
    ],
)
def test_a_count_must_be_the_true_one(home, ack, honest, liar):
    assert causes(home, honest, "kill", ack=ack, rerun=False) == set()
    (case,) = sweep(home, liar, faults=["kill"], ack=ack, rerun=False).cases
    assert {each.kind for each in case.violations} == {"false-claim"}


def test_a_plain_group_of_small_numbers_is_ambiguous(home):
    command = saying("insert into orders values (7)", "Saved 7")
    assert "ambiguous" in causes(home, command, "kill", ack=r"Saved (\d+)").pop()
    assert causes(home, command, "kill", ack=r"Saved (?P<id>\d+)") == set()


def test_a_count_that_is_no_number_is_named(home):
    assert (
        "whole number"
        in causes(home, shell("echo x >> list; echo Saved all"), "kill", ack=r"Saved (?P<added>\w+)").pop()
    )
