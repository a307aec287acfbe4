"""The principles of the default judgement, each on a careless program and a careful one."""

import json
import shlex
from random import Random

import pytest

from harness.sweep import sweep
from harness.sweep.printing import lines_of
from tests.playing import play
from tests.sweep.recordings import causes, make_database, make_home, python, seeds, shell, sql

SAVE = """
import json
def save(path, text):
    with open(path + '.new', 'w') as f: f.write(text)
    os.replace(path + '.new', path)
"""
TASKS = "lines = open('todo').readlines()\n"
UNLIST = "save('todo', ''.join(each for each in lines if each[0] != 'x'))\n"
FILE_AWAY = "save('done', ''.join(dict.fromkeys([*open('done'), *(each for each in lines if each[0] == 'x')])))\n"
SHOP = """
create table orders(id integer primary key, status, note); create table items(order_id references orders(id));
insert into orders values (1, 'open', 'fragile'), (2, 'open', ''); insert into items values (1), (2);
"""


@pytest.fixture
def home(tmp_path):
    home = make_home(tmp_path, {"todo": "buy milk\nx pay rent\n", "done": "x old task\n", "keys": "token=old\n"})
    (home / "keys").chmod(0o600)
    make_database(home, SHOP)
    return home


@pytest.mark.parametrize(
    ("careless", "kind", "careful"),
    [
        pytest.param(
            shell("test -e id || od -An -N16 -tx1 /dev/urandom > id"),
            "stuck",
            shell("test -e id || { od -An -N16 -tx1 /dev/urandom > t; mv t id; }"),
            id="a first run",
        ),
        pytest.param(
            shell("mkdir busy; echo new > t; mv t todo; rmdir busy"),
            "stuck",
            shell("flock busy sh -c 'echo new > t; mv t todo'"),
            id="a lock",
        ),
        pytest.param(
            sql(
                "create temp table due as select id from orders where status = 'open';"
                "update orders set status = 'packing' where id in due;"
                "update orders set status = 'sent' where id in due"
            ),
            "stuck",
            sql(
                "update orders set status = 'packing' where status = 'open';"
                "update orders set status = 'sent' where status = 'packing'"
            ),
            id="a step on the way",
        ),
        pytest.param(
            python(SAVE + TASKS + UNLIST + FILE_AWAY),
            "data-loss",
            python(SAVE + TASKS + FILE_AWAY + UNLIST),
            id="a line that moves",
        ),
        pytest.param(
            sql("delete from orders where id = 1; delete from items where order_id = 1"),
            "corruption",
            sql("delete from items where order_id = 1; delete from orders where id = 1"),
            id="a foreign key",
        ),
        pytest.param(
            shell("umask 22; echo token=new > t; mv t keys; chmod 600 keys"),
            "unexplained-change",
            shell("umask 77; echo token=new > t; mv t keys"),
            id="who may read",
        ),
    ],
)
def test_the_careless_program_fails_and_the_careful_one_passes(home, careless, kind, careful):
    (case,) = sweep(home, careless, faults=["kill"]).cases
    assert kind in {violation.kind for violation in case.violations}
    assert causes(home, careful, "kill") == set()


def test_without_the_next_run_a_step_on_the_way_is_unknown(home):
    command = sql("update orders set note = null where id = 1; update orders set note = 'fragile', status = 'sent'")
    assert causes(home, command, "kill") == set()
    assert "leave out --no-rerun" in causes(home, command, "kill", rerun=False).pop()


def test_a_finding_gives_the_values_of_a_row_but_no_secret(home):
    make_database(
        home, "create table settings(name primary key, value); insert into settings values ('api_key', 'hush')"
    )
    script = "delete from {0}; insert into {0} select * from kept"
    for table, shown in (("orders", "note='fragile'"), ("settings", "value=<hidden>")):
        command = sql(f"create temp table kept as select * from {table}; delete from items; {script.format(table)}")
        text = "\n".join(lines_of(sweep(home, command, faults=["kill"])))
        assert shown in text
        assert "hush" not in text
    text = "\n".join(lines_of(sweep(home, shell("echo token=new > keys"), faults=["kill"])))
    assert "'token=<hidden>\\n'" in text


def test_a_check_that_reads_the_original_home_proves_nothing(home):
    check = f"grep -q . {shlex.quote(str(home))}/todo"
    assert "looked only in" in causes(home, shell("echo new > todo"), "kill", check=check).pop()


STEPS = [
    "echo new > {a}",
    "echo new > {draft}; mv {draft} {a}",
    "date +%s.%N > {b}",
    "date +%s.%N > {draft}; mv {draft} {b}",
    "echo more >> {b}",
    "cp {a} {draft}; mv {draft} {c}",
    "test ! -e {c} || mv {c} {draft}; echo third > {c}",
    "mkdir {d}/{lock}; rmdir {d}/{lock}",
]
PLAIN = {"d": "shelf", "a": "shelf/apple", "b": "shelf/berry", "c": "cherry", "draft": "damson", "lock": "elder"}


def drawn_script(random):
    return "; ".join(random.sample(STEPS, 2))


def files_named(names):
    return {names["a"]: "first\n", names["b"]: "12:00:00 second\n", names["c"]: "old third\n"}


def suggestive_names(random):
    folder = random.choice(["logs", "tmp", "cache", ".temp"])
    a, b, c, draft, lock = random.sample(["app.log", "x.tmp", "db.lock", "run.pid", "LOG", "f.1", "a.json", "b.bak"], 5)
    return {"d": folder, "a": f"{folder}/{a}", "b": f"{folder}/{b}", "c": c, "draft": draft, "lock": lock}


@pytest.mark.parametrize("seed", seeds(4, 60))
def test_no_verdict_depends_on_a_name(tmp_path_factory, seed):
    random, verdicts = Random(seed), []
    script = drawn_script(random)
    for names in (PLAIN, suggestive_names(random)):
        home = make_home(tmp_path_factory.mktemp("names"), files_named(names))
        cases = sweep(home, shell(script.format(**names)), faults=["kill", "power"]).cases
        verdicts.append([(case.verdict, {violation.kind for violation in case.violations}) for case in cases])
    assert verdicts[0] == verdicts[1], script


@pytest.mark.parametrize("seed", seeds(4, 40))
def test_the_command_and_the_step_reach_the_same_verdict(tmp_path, seed):
    random = Random(seed)
    script, fault = drawn_script(random).format(**PLAIN), random.choice(["kill", "power"])
    (case,) = sweep(make_home(tmp_path, files_named(PLAIN)), shell(script), faults=[fault]).cases
    (tmp_path / "go.sh").write_text(f'cd "$HERMES_HOME"; {script}')
    target = {"format": 2, "name": "drawn", "program": "drawn", "command": "sh -e {here}/go.sh", "world": "empty"}
    (tmp_path / "drawn.target.yaml").write_text(json.dumps(target | {"verbs": {"go": {"changes": "*"}}}))
    scenario = f"given: {json.dumps({'files': files_named(PLAIN)})}\nsteps: [{{sweep: go, faults: {fault}}}]"
    result = play(tmp_path, scenario, target=str(tmp_path / "drawn.target.yaml"))
    assert result.verdict == case.verdict, (script, result.reasons, result.violations)
