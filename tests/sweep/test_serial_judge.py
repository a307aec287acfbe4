"""What every serial order leaves must be there, and what none leaves must not."""

import pytest

from harness.state.changes import RecordReader
from harness.state.databases import Databases
from harness.state.references import CleanRun, FileUsage
from harness.state.serial import SerialJudge
from harness.state.tree import scan
from tests.sweep.recordings import make_database

TABLES = """
create table parent(id integer primary key, name); create table child(id integer primary key, parent, name);
create table setting(key primary key, value); insert into setting values ('theme', 'old'), ('count', 0);
"""


def parents(*names):
    return "".join(f"insert into parent(name) values ('{name}');" for name in names)


def child(name, parent):
    return f"insert into child(parent, name) values ({parent}, '{name}');"


def setting(key, value):
    return f"replace into setting values ('{key}', {value!r});"


def verdict(tmp_path, *scripts, is_new=False):
    trees = []
    for number, script in enumerate(["", *scripts]):
        (home := tmp_path / str(number)).mkdir()
        if isinstance(scripts[0], dict):
            for name, text in (script or {"log": "old\n"}).items():
                (home / name).write_text(text)
        elif number or not is_new:
            make_database(home, TABLES + script)
        trees.append(scan(home))
    before, *orders, state = trees
    reader = RecordReader(before, Databases(tmp_path, print, before))
    judge = SerialJudge(reader, [[CleanRun(each, FileUsage())] for each in orders], lambda path: False)
    return "fail" if judge.problems(state) else "pass"


TURNS = parents("a1", "a2", "b1", "b2"), parents("b1", "b2", "a1", "a2")
LINKS = parents("a", "b") + child("of a", 1) + child("of b", 2), parents("b", "a") + child("of b", 1) + child("of a", 2)
LAST = setting("theme", "a") + setting("font", "a"), setting("theme", "b") + setting("font", "b")
TICKETS = {"log": "old\na 1\na 2\nb 3\nb 4\n"}, {"log": "old\nb 1\nb 2\na 3\na 4\n"}
FILES = {"1": "ann", "2": "bob"}, {"1": "bob", "2": "ann"}
CASES = {
    "new rows take turns": (TURNS, parents("a1", "b1", "a2", "b2"), "pass"),
    "one is lost": (TURNS, parents("a1", "b1", "a2"), "fail"),
    "one is there twice": (TURNS, parents("a1", "b1", "a2", "b2", "b2"), "fail"),
    "children follow their parents' ids": (LINKS, parents("a", "b") + child("of b", 2) + child("of a", 1), "pass"),
    "a child has the other's parent": (LINKS, parents("a", "b") + child("of a", 2) + child("of b", 2), "fail"),
    "children have swapped parents": (LINKS, parents("a", "b") + child("of b", 1) + child("of a", 2), "fail"),
    "each value has another last writer": (LAST, setting("theme", "a") + setting("font", "b"), "pass"),
    "no writer's value": (LAST, setting("font", "b"), "fail"),
    "a count falls short": ([setting("count", 2)] * 2, setting("count", 1), "fail"),
    "both add what only one should": ((parents("a"), parents("b")), parents("a", "b"), "fail"),
    "numbered lines take turns": (TICKETS, {"log": "old\na 1\nb 2\na 3\nb 4\n"}, "pass"),
    "a number is given twice": (TICKETS, {"log": "old\na 1\nb 1\na 2\nb 3\n"}, "fail"),
    "a line is torn": (TICKETS, {"log": "old\na 1\na b 2\n3\nb 4\n"}, "fail"),
    "an old line is lost": (TICKETS, {"log": "a 1\na 2\nb 3\nb 4\n"}, "fail"),
    "each file is some order's, but one text is in neither": (FILES, {"1": "ann", "2": "ann"}, "fail"),
}


@pytest.mark.parametrize(("orders", "state", "right"), CASES.values(), ids=CASES)
def test_a_state_that_is_no_serial_orders(tmp_path, orders, state, right):
    assert verdict(tmp_path, *orders, state) == right


@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize(("state", "right"), [(parents("a"), "pass"), ("insert into item values (1, 1);", "fail")])
def test_a_mix_of_orders_keeps_its_foreign_keys_in_a_new_database_too(tmp_path, is_new, state, right):
    items = "create table item(id integer primary key, parent references parent);"
    both = items + parents("a") + "insert into item values (1, 1);"
    assert verdict(tmp_path, items, both, items + state, is_new=is_new) == right
