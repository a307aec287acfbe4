"""Commands that run at once are held to their serial orders."""

import shlex
import sqlite3
import sys
from functools import partial

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from harness.backends.linux import kernel
from harness.errors import UsageError
from harness.schedule.search import Search
from harness.sweep import replay, sweep
from harness.sweep.faults.race import Race
from harness.sweep.options import from_keywords
from tests.playing import any_program, play
from tests.sweep.recordings import make_database, make_home, python, shell, sql

ADD = "old=$(cat list); printf '%s\\n{0}\\n' \"$old\" > new.{0}; mv new.{0} list"
LOCK = "exec 9> lock; flock 9; "
on_x86 = pytest.mark.skipif(kernel.MACHINE != "x86_64", reason="accesses to memory are seen only there")


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path, {"list": "first\n"})


def raced(home, command, *beside, **options):
    command = shell(command) if isinstance(command, str) else command
    beside = [each if isinstance(each, str) else shlex.join(each) for each in beside]
    (case,) = sweep(home, command, faults=["race"], beside=beside, **{"switches": 1, **options}).cases
    return case


def causes_of(case):
    return {violation.cause for violation in case.violations} | set(case.reasons)


def test_a_lost_update_is_shown_step_by_step_and_its_plan_starts_from_its_order(home):
    case = raced(home, ADD.format("a"), ADD.format("b"), switches=2, limit=40)
    (found,) = case.violations
    story = "\n".join(found.details)
    assert (found.kind, found.cause) == ("data-loss", "race:list")
    assert "list   <- goes stale" in story and "with 1 switch" in story and "Likely cure: have command 1" in story
    bad = [state for state in case.data["states"] if state[2] == 0]
    assert len(bad) > 2 and f"Same cause in {len(bad)} of {case.states} states." in found.details
    options = from_keywords(str(home), shell(ADD.format("a")), {"beside": [ADD.format("b")]})
    (again,) = replay(options.checked().for_case("race", case.data["order"]).plan()).cases
    assert (again.verdict, again.states, again.data["order"]) == ("fail", 1, case.data["order"])


def test_a_pass_says_what_it_tried(home):
    case = raced(home, LOCK + ADD.format("a"), LOCK + ADD.format("b"))
    assert case.verdict == "pass" and f"{case.states} orders, which is all with up to 1 switch" in case.notes[-1]
    assert "(--limit)" in raced(home, LOCK + ADD.format("a"), LOCK + ADD.format("b"), limit=2).notes[-1]


def test_with_no_switch_there_is_no_pass(home):
    assert "no switch happened" in raced(home, ADD.format("a"), "true").reasons[0]


def test_a_command_races_itself(tmp_path):
    home = make_home(tmp_path, {"count": "0\n"})
    assert causes_of(raced(home, "echo $(($(cat count) + 1)) > $$; mv $$ count")) == {"race:count"}


def test_a_command_that_is_refused_passes_unless_it_must_succeed(home):
    first, second = (f"exec 9> lock; flock -n 9 || exit 1; {ADD.format(name)}" for name in "ab")
    case = raced(home, first, second)
    assert case.verdict == "pass" and any("command 2 failed in" in note for note in case.notes)
    assert causes_of(raced(home, first, second, must_succeed=True)) == {"fails-beside-another"}


@pytest.mark.parametrize("wait", ["sleep 0.5", ":"], ids=["sleeps", "spins"])
def test_a_command_that_waits_gives_up_its_turn_and_never_times_out(home, wait):
    lock = f"n=0; until set -C && true 2> /dev/null > lock; do n=$((n + 1)); test $n -lt 99; {wait}; done; "
    first, second = (f"set -e; {lock}{ADD.format(name)}; rm lock" for name in "ab")
    assert raced(home, first, second, must_succeed=True, limit=6).verdict == "pass"


def test_a_command_that_only_reads_for_long_is_not_taken_to_be_waiting(home):
    reads = "for n in $(seq 130); do test -e other || :; done; "
    assert causes_of(raced(home, reads + ADD.format("a"), "echo b >> list")) == {"race:list"}


def test_a_deadlock(home):
    both = "exec 8> {} 9> {}; flock 8; flock 9; echo more >> list"
    assert causes_of(raced(home, both.format("x", "y"), both.format("y", "x"))) == {"deadlock"}


def test_two_may_not_both_win_what_only_one_can(home):
    book = "test ! -e seat && echo {} > seat"
    assert causes_of(raced(home, book.format("ann"), book.format("bob"))) == {"both-succeed"}


def test_threads_are_scheduled(home):
    code = """
import threading
def add(name):
    old = open('list').read()
    with open(name, 'w') as new: new.write(old + name + '\\n')
    os.rename(name, 'list')
threads = [threading.Thread(target=add, args=[name]) for name in 'ab']
[each.start() for each in threads]
"""
    assert causes_of(raced(home, python(code), "cat list > copy")) & {"race:list", "race:copy"}


@pytest.mark.parametrize(("lock", "verdict"), [("", "fail"), ("fcntl.flock(lock, fcntl.LOCK_EX)", "pass")])
@pytest.mark.nightly
def test_a_command_beside_a_server(home, tmp_path, lock, verdict):
    (tmp_path / "server.py").write_text(f"""
import fcntl, os, socket
server = socket.create_server(("127.0.0.1", 8123))
while True:
    with server.accept()[0] as client, open("lock", "w") as lock:
        if client.recv(9):
            {lock}
            old = open("list").read()
            with open("new", "w") as new: new.write(old + "served\\n")
            os.rename("new", "list")
""")
    connect = "import socket; s = socket.create_connection(('127.0.0.1', 8123)); "
    serving = {"serve": f"exec {sys.executable} -S {tmp_path}/server.py", "ready": shlex.join(python(connect))}
    case = raced(home, python(f"{connect}s.send(b'go'); s.recv(1)"), LOCK + ADD.format("b"), limit=8, **serving)
    assert case.verdict == verdict, case.reasons


@on_x86
def test_a_switch_between_a_load_and_a_store(tmp_path):
    home = make_home(tmp_path, {"count": "0\n"})
    case = raced(home, python("import mmap; m = mmap.mmap(os.open('count', os.O_RDWR), 0); m[0] += 1"))
    assert "load from count at 0   <- goes stale" in "\n".join(case.violations[0].details)


@on_x86
def test_memory_that_the_kernel_must_read_is_not_guarded_and_does_not_pass(tmp_path):
    code = "import mmap; m = mmap.mmap(os.open('text', os.O_RDWR), 0); os.write(os.open('copy', os.O_CREAT | 1), m)"
    assert "accesses to it cannot be seen" in raced(make_home(tmp_path, {"text": "kept\n"}), python(code)).reasons[0]


@on_x86
@pytest.mark.nightly
@pytest.mark.skipif(sqlite3.sqlite_version_info >= (3, 51, 3), reason="this SQLite has the fix")
def test_the_wal_reset_bug(home):
    make_database(home, "pragma journal_mode=wal; create table t(id integer primary key, body)")
    add, checkpoint = "insert into t(body) values (zeroblob(3000));", "pragma wal_checkpoint;"
    first, second = (
        sql(f"pragma busy_timeout=30000; {each}", then="db.close()") for each in (add * 4 + checkpoint * 2, add)
    )
    case = raced(home, first, second)
    assert case.verdict == "fail" and "." in case.data["order"]


@pytest.mark.parametrize(
    "options",
    [{"must_succeed": True}, {"beside": ["true"], "order": "13"}, {"beside": ["true"] * 4}, {"beside": [" "]}],
)
def test_bad_usage(home, options):
    with pytest.raises(UsageError):
        sweep(home, ["true"], **options)


@pytest.mark.parametrize(("lock", "verdict"), [("", "fail"), (LOCK, "pass")], ids=["careless", "locked"])
def test_a_scenarios_step(tmp_path, lock, verdict):
    program = any_program(tmp_path, f'cd "$HERMES_HOME"; {lock}{ADD.format("$$")}')
    steps = "steps: [{sweep: go, faults: race, beside: go, states: 8, changes: [list, lock]}]"
    result = play(tmp_path, f'given: {{files: {{list: "first\\n"}}}}\n{steps}', **program)
    assert result.verdict == verdict, (result.reasons, result.violations)


def test_a_raced_verb_starts_where_any_verb_does(tmp_path):
    program = any_program(tmp_path, f'test . -ef "$HOME" || exit; cd "$HERMES_HOME"; {LOCK}{ADD.format("$$")}')
    steps = "steps: [{sweep: go, faults: race, beside: go, states: 2, changes: [list, lock]}]"
    result = play(tmp_path, f'given: {{files: {{list: "first\\n"}}}}\n{steps}', **program)
    assert result.verdict == "pass", (result.reasons, result.violations)


def test_a_race_with_a_verb_that_the_target_lacks_is_not_applicable(tmp_path):
    result = play(tmp_path, "steps: [{sweep: go, faults: race, beside: doctor}]", **any_program(tmp_path, "true"))
    assert (result.verdict, *result.reasons) == ("not-applicable", "any has no verb `doctor`")


STATEMENTS = [
    "read -r x < a || :", "read -r x < b || :", "echo $x{0} > a", "echo $x{0} >> b", "test -e c || echo {0} > c",
    "test -e c && echo {0} > d", "echo {0} > own{0}", "x=$(echo ?)", "mv c b 2> /dev/null || :",
]  # fmt: skip


@pytest.mark.parametrize(("examples", "bound"), [(2, 1), pytest.param(25, 2, marks=pytest.mark.nightly)])
def test_the_reduced_search_reaches_every_end_that_a_plain_one_does(tmp_path, monkeypatch, examples, bound):
    home, script = (
        make_home(tmp_path, {"a": "a\n", "b": "b\n"}),
        st.lists(st.sampled_from(STATEMENTS), min_size=2, max_size=3),
    )

    def note(self, state, story):
        with (tmp_path / "ends").open("a") as file:
            print(sorted((path, bytes(node.content)) for path, node in state.tree.items()), file=file)
        return []

    monkeypatch.setattr(Race, "problems", note)

    @seed(24)
    @settings(
        max_examples=examples, deadline=None, database=None, phases=[Phase.generate], suppress_health_check=HealthCheck
    )
    @given(script, script)
    def agree(first, second):
        ends, commands = (
            [],
            [f"{'; '.join(each).format(n)}; echo $x > end{n}" for n, each in enumerate((first, second))],
        )
        for is_reduced in (True, False):
            monkeypatch.setattr("harness.sweep.faults.race.Search", partial(Search, is_reduced=is_reduced))
            (tmp_path / "ends").write_text("")
            case = raced(home, *commands, switches=bound, limit=10**6)
            assert f"all with up to {bound} switch" in case.notes[-1], case.reasons
            ends.append(set((tmp_path / "ends").read_text().splitlines()))
        assert ends[0] == ends[1]

    agree()


@pytest.mark.nightly
def test_a_plan_gives_the_same_verdict_every_time(home):
    order = raced(home, ADD.format("a"), ADD.format("b")).data["order"]
    cases = (raced(home, ADD.format("a"), ADD.format("b"), order=order) for _ in range(100))
    assert {(case.verdict, case.states) for case in cases} == {("fail", 1)}


def test_the_line_to_blame_changes_the_harmed_file_and_not_another_that_is_shared(home, tmp_path):
    code = ["import os, sys", "old = open('list').read()", "open('other', 'w').close()"]
    code += [
        "with open(sys.argv[1], 'w') as new: new.write(f'{old}{sys.argv[1]}\\n')",
        "os.rename(sys.argv[1], 'list')",
    ]
    (app := tmp_path / "app.py").write_text("\n".join(code))
    (found,) = raced(
        home, *([sys.executable, "-I", "-S", str(app), word] for word in ("tea", "jam")), limit=8
    ).violations
    assert found.location.line == 5


MOVE = "begin immediate; update a set n = n - 1; update b set n = n + 1; commit;"
DUMP = """
lines = [f'{table} {n}' for table in 'ab' for n, in db.execute(f'select n from {table}')]
import time; open(NAME, 'w').write('\\n'.join([f'made at {time.time()}', *lines]))
"""


@pytest.mark.parametrize(
    ("first", "moves", "mode", "name", "is_torn"),
    [
        ("", 1, "delete", "'dump'", True),
        pytest.param("", 1, "wal", "'dump'", True, marks=pytest.mark.nightly),
        pytest.param("begin", 2, "wal", "'dump'", False, marks=pytest.mark.nightly),
        pytest.param("begin", 2, "delete", "f'dump-{time.time()}'", False, marks=pytest.mark.nightly),
        pytest.param("", 2, "delete", "f'dump-{time.time()}'", True, marks=pytest.mark.nightly),
    ],
)
def test_a_dump_may_show_any_commit_but_may_not_mix_two(tmp_path, first, moves, mode, name, is_torn):
    home = make_home(tmp_path, {})
    make_database(home, f"pragma journal_mode={mode}; create table a as select 10 n; create table b as select 20 n")
    case = raced(home, sql(first, then=DUMP.replace("NAME", name)), sql(MOVE * moves))
    assert case.verdict == ("fail" if is_torn else "pass"), (case.violations, case.reasons)
    assert all("as no single commit of db gives it" in each.message for each in case.violations), case.violations


@pytest.mark.nightly
def test_a_thread_that_watches_the_clock_until_a_sleeper_wakes_is_no_hang(home):
    """Go's runtime waits for its own threads in this way."""
    waits = python(
        "import threading, time\n"
        "(sleeper := threading.Thread(target=time.sleep, args=[0.01])).start()\n"
        "while sleeper.is_alive(): time.monotonic()\n"
        "with open('list', 'a') as file: file.write('a\\n')"
    )
    case = raced(home, waits, "echo b >> list", limit=2, timeout=10)
    assert case.verdict == "pass", causes_of(case)


@pytest.mark.nightly
def test_a_copy_with_another_schema_may_not_mix_two_commits(tmp_path):
    home = make_home(tmp_path, {})
    make_database(home, "create table a as select 10 n; create table b as select 20 n")
    copy = "attach 'copy' as copy; create table copy.x as select * from a; create table copy.y as select * from b"
    assert causes_of(raced(home, sql(copy), sql(MOVE))) == {"race:copy"}
