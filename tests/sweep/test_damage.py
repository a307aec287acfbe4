"""A file is damaged before the command begins."""

import json
import pickle

import pytest

from harness.sweep import replay, sweep
from harness.sweep.options import Options
from tests.sweep.recordings import causes, make_database, make_home, python, shell

ROWS = """create table notes(id integer primary key, body);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 90)
insert into notes select i, printf('note %d %.300c', i, 'x') from n"""
WITH_JSON = """import json
try: c = json.load(open('settings'))
except ValueError: {}
json.dump(c | {{'theme': 'light'}}, open('settings', 'w'))"""
WITH_SQLITE = """import sqlite3
def add():
    c = sqlite3.connect('db'); c.execute('create table if not exists notes(id integer primary key, body)')
    c.execute('select sum(length(body)) from notes').fetchall()
    with c: c.execute("insert into notes(body) values ('new')")
try: add()
except sqlite3.DatabaseError: {}; add()"""
WITH_PICKLE = """import pickle
try: c = pickle.load(open('scores', 'rb'))
except Exception: {}
pickle.dump(c | {{'newcomer': 1}}, open('scores', 'wb'))"""
WITH_LINES = """import json
kept = []
for line in open('events', 'rb'):
    try: kept.append(json.loads(line))
    except ValueError: {}
open('events', 'w').write(''.join(json.dumps(each) + '\\n' for each in [*kept, {{'n': 'new'}}]))"""
COLLECT = """import json
try: wanted = json.load(open('settings'))['files']
except ValueError: {}
for name in os.listdir('blobs'): name in wanted or os.remove('blobs/' + name)"""


@pytest.fixture
def home(tmp_path):
    files = {
        "settings": json.dumps({"theme": "dark", "editor": "nano", "files": ["one"], "font": "mono"}),
        "events": "".join(f'{{"n": "event {number}"}}\n' for number in range(9)),
        "blobs/one": "first text\n",
        "blobs/two": "second text\n",
    }
    make_database(home := make_home(tmp_path, files), ROWS)
    (home / "scores").write_bytes(pickle.dumps({f"player{number}": number for number in range(20)}))
    return home


@pytest.mark.parametrize(
    ("program", "careless", "cause", "careful"),
    [
        (WITH_JSON, "c = {}", "damaged-file-discarded:settings", "exit(1)"),
        (
            WITH_JSON,
            "os.remove('settings'); c = {}",
            "damaged-file-discarded:settings",
            "os.rename('settings', 'old'); c = {}",
        ),
        (WITH_SQLITE, "os.remove('db')", "damaged-file-discarded:db", "os.rename('db', 'old')"),
        (WITH_PICKLE, "c = {}", "damaged-file-discarded:scores", "raise"),
        (WITH_LINES, "break", "damaged-file-discarded:events", "continue"),
        (COLLECT, "wanted = []", "damage-spreads:settings", "raise"),
    ],
    ids=["refuse", "set aside", "database", "binary", "repair", "other files"],
)
def test_the_careless_program_fails_and_the_careful_one_passes(home, program, careless, cause, careful):
    (case,) = sweep(home, python(program.format(careless)), faults=["damage"]).cases
    assert [each.cause for each in case.violations] == [cause]
    assert "Likely cure" in case.violations[0].details[-1]
    assert causes(home, python(program.format(careful)), "damage") == set()


@pytest.mark.parametrize(
    "script",
    [
        "cmp -s events copy || cp events copy; echo more >> blobs/one",
        "sed -i '$d' events",
        "gzip events",
    ],
    ids=["a derived file", "a queue", "packed"],
)
def test_these_lose_nothing(home, script):
    (home / "copy").write_bytes((home / "events").read_bytes())
    assert causes(home, shell(script), "damage") == set()


def test_with_nothing_to_damage_it_passes_only_beside_another_fault(home):
    command = shell("echo new > draft; mv draft events")
    assert [case.verdict for case in sweep(home, command, faults=["kill", "damage"]).cases] == ["pass", "pass"]
    assert [case.verdict for case in sweep(home, command, faults=["damage"]).cases] == ["unknown"]


def test_a_plan_shows_the_finding_again(home):
    plan = Options(str(home), tuple(python(WITH_JSON.format("c = {}"))), ("damage",)).plan()
    assert [case.verdict for case in replay(plan).cases] == ["fail"]
