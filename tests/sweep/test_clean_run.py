"""The run with no fault is judged against the home as it was."""

import json

import pytest

from harness.sweep import sweep
from tests.sweep.recordings import make_database, make_home, python, shell, sql

SHOP = """
create table orders(id integer primary key, customer, total, status, placed);
create table meta(name primary key, value);
insert into orders values (1, 'ann', 10, 'open', 1700000000), (2, 'ann', 20.5, 'paid', 1700000500),
    (3, 'bob jones', -30, 'open', 1700000900);
insert into meta values ('step', 1);
"""
SETTINGS = {"layout": 1, "colour": "dark", "beep": True, "ran": "2001-01-01", "tabs": [{"title": "one", "at": 7}]}
EDIT = "import json, time\nc = json.load(open('settings'))\n{}\njson.dump(c, open('settings', 'w'))"
REBUILD = "create table sales(number, {}); insert into sales select id, {} from orders {}; drop table orders"
NORMALISE = """create table people(id integer primary key, name);
insert into people(name) select distinct customer from orders {};
alter table orders add person; update orders set person = (select id from people where name = customer);
alter table orders drop customer"""
TO_JSON = "import json\nrows = [l.strip().split(' = ') for l in open('app.ini') if '=' in l]\n{}\nos.remove('app.ini')"


@pytest.fixture
def home(tmp_path):
    files = {"settings": json.dumps(SETTINGS), "app.ini": "[main]\nfont = mono\nsize = 12\n", "todo": "b\na\nb\nc c\n"}
    make_database(home := make_home(tmp_path, files), SHOP)
    return home


def judged(home, command, **options):
    """No crash matters here, so one state will do."""
    (case,) = sweep(home, command, faults=["kill"], check="true", limit=1, **options).cases
    return case


def edit(code):
    return python(EDIT.format(code))


@pytest.mark.parametrize(
    ("keeps", "loses"),
    [
        pytest.param(
            sql(REBUILD.format("who, sum, state, at", "customer, total, status, placed", "")),
            sql(REBUILD.format("who, sum, state, at", "customer, total, status, placed", "group by customer")),
            id="a table is renamed",
        ),
        pytest.param(
            sql("alter table orders rename total to amount"),
            sql("alter table orders drop total"),
            id="a column is renamed",
        ),
        pytest.param(sql(NORMALISE.format("")), sql(NORMALISE.format("where id < 3")), id="a table is normalised"),
        pytest.param(
            sql("update orders set placed = datetime(placed, 'unixepoch'), total = cast(total as text)"),
            sql("update orders set total = abs(total)"),
            id="values change their form",
        ),
        pytest.param(
            edit("c['color'] = c.pop('colour'); c['tabs'] = [{'name': 'one', 'at': '7'}]; c['beep'] = 'yes'"),
            edit("c['color'] = 'light'; del c['colour']"),
            id="keys are renamed",
        ),
        pytest.param(
            python(TO_JSON.format("json.dump({'main': dict(rows)}, open('app.json', 'w'))")),
            python(TO_JSON.format("json.dump({'main': dict(rows[:1])}, open('app.json', 'w'))")),
            id="a file changes its format",
        ),
        pytest.param(shell("sort -u todo | gzip > done; rm todo"), shell("sed -i /c/d todo"), id="lines are packed"),
        pytest.param(
            edit("c['ran'] = time.strftime('%Y-%m-%d')"),
            edit("c['ran'] = '2002-02-02'"),
            id="the time is noted",
        ),
        pytest.param(
            edit("if c['layout'] < 2: c.update(layout=2, color=c.pop('colour'))"),
            edit("c.update(layout=2, color=c.pop('colour'))"),
            id="a key marks the program's progress",
        ),
        pytest.param(
            sql(
                "update orders set status = status || ' now' where (select value from meta) = 1;"
                "update meta set value = 2"
            ),
            sql("update orders set status = status || ' now'; update meta set value = 2"),
            id="a row marks the program's progress",
        ),
    ],
)
def test_data_may_change_its_name_or_format_but_not_go(home, keeps, loses):
    case = judged(home, keeps, keeps_data=True)
    assert (case.verdict, case.reasons, case.violations) == ("pass", [], [])
    assert [each.kind for each in judged(home, loses, keeps_data=True).violations] == ["data-loss"]


@pytest.mark.parametrize(
    ("command", "glob"),
    [
        (sql("update orders set status = status = 'paid'"), "*:orders.status"),
        (shell("sed -i s/version=1/version=2/ about"), "about:version"),
    ],
)
def test_a_guess_is_unknown_until_the_user_settles_it(home, command, glob):
    (home / "about").write_text("version=1\n")
    case = judged(home, command, keeps_data=True)
    assert case.verdict == "unknown"
    assert glob.lstrip("*") in case.reasons[0]
    assert judged(home, command, keeps_data=True, ignore=[glob]).verdict == "pass"


def test_every_result_says_what_the_clean_run_took_away(home):
    case = judged(home, shell("rm app.ini; sed -i /a/d todo; sed -i s/dark/pale/ settings"))
    assert case.verdict == "pass"
    assert "the clean run removed 1 file (app.ini), 1 line in todo, and overwrote 1 key in settings" in case.notes
    assert "the clean run removed and overwrote nothing" in judged(home, shell("mv todo list")).notes


@pytest.mark.parametrize(
    ("script", "verdict"),
    [(": > settings", "fail"), ("mv settings old", "unknown"), ("sed -i s/dark/failed/ settings", "unknown")],
)
def test_a_command_that_fails_must_not_have_destroyed_data(home, script, verdict):
    assert judged(home, shell(f"{script}; exit 1")).verdict == verdict
